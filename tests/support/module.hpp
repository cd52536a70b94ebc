// The built module, as a consumer meets it: through dlopen.
#pragma once

#include <gtest/gtest.h>

#include "base/bytes.hpp"
#include "cryptoki/functions_v3.hpp"
#include "support/temp_dir.hpp"

#define EXPECT_OK(call) EXPECT_EQ((call), CK_RV{CKR_OK})
#define ASSERT_OK(call) ASSERT_EQ((call), CK_RV{CKR_OK})

namespace qhsm::test {

inline const std::string kUserPin = "123456";
inline const std::string kSoPin = "12345678";

// The function list of QHSM_TEST_MODULE, which is loaded once.
const FunctionListV3& p11();

// Throws unless `rv` is CKR_OK.
void must(CK_RV rv, const char* what);

// PKCS#11 takes even its inputs without const.
inline CK_BYTE* in(ByteView bytes) { return const_cast<CK_BYTE*>(bytes.data()); }
inline CK_BYTE* in(const std::string& text) { return in(bytes_of(text)); }

// {CKA_TOKEN, true}, {CKA_CLASS, CKO_DATA}, {CKA_VALUE_LEN, 32}, {CKA_ID, bytes}, {CKA_LABEL, "a"}.
struct Field {
  Field(CK_ATTRIBUTE_TYPE of, bool flag) : type(of), value{flag} {}
  Field(CK_ATTRIBUTE_TYPE of, CK_ULONG number);
  Field(CK_ATTRIBUTE_TYPE of, int number) : Field(of, static_cast<CK_ULONG>(number)) {}
  Field(CK_ATTRIBUTE_TYPE of, Bytes bytes) : type(of), value(std::move(bytes)) {}
  Field(CK_ATTRIBUTE_TYPE of, const std::string& text) : Field(of, to_bytes(bytes_of(text))) {}
  Field(CK_ATTRIBUTE_TYPE of, const char* text) : Field(of, std::string(text)) {}

  CK_ATTRIBUTE_TYPE type;
  Bytes value;
};

class Template {
 public:
  Template(std::initializer_list<Field> fields = {}) : fields_(fields) {}
  // A field of `more` replaces one of the same type.
  Template operator+(const Template& more) const;
  // Valid until the next call.
  CK_ATTRIBUTE* data() const;
  CK_ULONG size() const { return fields_.size(); }

 private:
  std::vector<Field> fields_;
  mutable std::vector<CK_ATTRIBUTE> native_;
};

inline CK_MECHANISM mechanism(CK_MECHANISM_TYPE type) { return {type, nullptr, 0}; }
template <class Parameter>
CK_MECHANISM mechanism(CK_MECHANISM_TYPE type, Parameter& parameter) {
  return {type, &parameter, sizeof parameter};
}

// CKA_EC_PARAMS for an OpenSSL short name, such as "prime256v1", "secp384r1" or "ED25519".
Bytes curve_oid(const char* name);

struct KeyHandles {
  CK_OBJECT_HANDLE public_key = 0;
  CK_OBJECT_HANDLE private_key = 0;
};

// A session, left open until C_Finalize. The calls that return no CK_RV throw on failure.
class Session {
 public:
  Session() = default;
  explicit Session(CK_SLOT_ID slot, CK_FLAGS flags = CKF_RW_SESSION);
  operator CK_SESSION_HANDLE() const { return handle_; }

  CK_RV login(CK_USER_TYPE user = CKU_USER, const std::string& pin = kUserPin) const;
  CK_RV try_create(const Template& object, CK_OBJECT_HANDLE* handle = nullptr) const;
  CK_OBJECT_HANDLE create(const Template& object) const;
  CK_OBJECT_HANDLE copy(CK_OBJECT_HANDLE object, const Template& changes) const;
  CK_RV set(CK_OBJECT_HANDLE object, const Template& changes) const;
  std::vector<CK_OBJECT_HANDLE> find(const Template& wanted) const;
  Bytes get(CK_OBJECT_HANDLE object, CK_ATTRIBUTE_TYPE type) const;
  bool flag(CK_OBJECT_HANDLE object, CK_ATTRIBUTE_TYPE type) const;
  CK_ULONG number(CK_OBJECT_HANDLE object, CK_ATTRIBUTE_TYPE type) const;

  CK_OBJECT_HANDLE generate(CK_MECHANISM how, const Template& key) const;
  KeyHandles generate_pair(CK_MECHANISM how, const Template& public_key,
                           const Template& private_key) const;
  // `both` goes into both templates.
  KeyHandles generate_rsa(CK_ULONG bits, const Template& both = {}) const;
  KeyHandles generate_on_curve(const char* name, const Template& both = {}) const;

  // Init, a length query, then the call.
  Bytes digest(CK_MECHANISM how, ByteView data) const;
  Bytes sign(CK_MECHANISM how, CK_OBJECT_HANDLE key, ByteView data) const;
  Bytes encrypt(CK_MECHANISM how, CK_OBJECT_HANDLE key, ByteView data) const;
  Bytes decrypt(CK_MECHANISM how, CK_OBJECT_HANDLE key, ByteView data) const;
  CK_RV verify(CK_MECHANISM how, CK_OBJECT_HANDLE key, ByteView data, ByteView signature) const;

 private:
  CK_SESSION_HANDLE handle_ = CK_INVALID_HANDLE;
};

// A new QHSM_HOME, with QHSM_LOG inside it and the two PINs in the environment for the CLI.
class Home : public TempDir {
 public:
  Home();
  ~Home();
  // `qhsm token init LABEL OPTIONS...`, with a cheap PIN hash. Returns what it printed.
  std::string init_token(const std::string& label, std::vector<std::string> options = {}) const;
  std::string log() const;
};

// Of an initialised module.
CK_SLOT_ID slot_of(const std::string& label);

// A hedged token named "test", the module initialised, and a user's read/write session.
class ModuleTest : public ::testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override;
  // C_Finalize, then what SetUp does after making the token.
  void restart();
  virtual std::vector<std::string> init_options() { return {}; }

  Home home;
  CK_SLOT_ID slot = 0;
  Session session;
};

}  // namespace qhsm::test
