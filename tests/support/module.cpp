#include "support/module.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <openssl/objects.h>

#include <cstring>

#include "support/process.hpp"

namespace qhsm::test {
namespace {

Bytes output_of(auto call, CK_SESSION_HANDLE session, ByteView data) {
  CK_ULONG size = 0;
  must(call(session, in(data), data.size(), nullptr, &size), "the length query");
  Bytes result(size + 1);  // Never empty, or the second call would be a query too.
  must(call(session, in(data), data.size(), result.data(), &size), "the operation");
  result.resize(size);
  return result;
}

}  // namespace

const FunctionListV3& p11() {
  static const FunctionListV3* const list = [] {
    void* library = dlopen(required_env("QHSM_TEST_MODULE").c_str(), RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr) throw std::runtime_error(dlerror());
    const auto get = reinterpret_cast<decltype(&C_GetInterface)>(dlsym(library, "C_GetInterface"));
    CK_INTERFACE* interface = nullptr;
    must(get(nullptr, nullptr, &interface, 0), "C_GetInterface");
    return static_cast<const FunctionListV3*>(interface->pFunctionList);
  }();
  return *list;
}

void must(CK_RV rv, const char* what) {
  if (rv != CKR_OK) throw std::runtime_error(fmt::format("{} returned {:#x}", what, rv));
}

Field::Field(CK_ATTRIBUTE_TYPE of, CK_ULONG number) : type(of), value(sizeof number) {
  std::memcpy(value.data(), &number, sizeof number);
}

Template Template::operator+(const Template& more) const {
  Template sum = *this;
  for (const Field& field : more.fields_) {
    std::erase_if(sum.fields_, [&](const Field& old) { return old.type == field.type; });
    sum.fields_.push_back(field);
  }
  return sum;
}

CK_ATTRIBUTE* Template::data() const {
  native_.clear();
  for (const Field& field : fields_) {
    native_.push_back({field.type, in(field.value), field.value.size()});
  }
  return native_.data();
}

Bytes curve_oid(const char* name) {
  const ASN1_OBJECT* oid = OBJ_nid2obj(OBJ_sn2nid(name));
  Bytes der(i2d_ASN1_OBJECT(oid, nullptr));
  std::uint8_t* end = der.data();
  i2d_ASN1_OBJECT(oid, &end);
  return der;
}

Session::Session(CK_SLOT_ID slot, CK_FLAGS flags) {
  must(p11().C_OpenSession(slot, CKF_SERIAL_SESSION | flags, nullptr, nullptr, &handle_),
       "C_OpenSession");
}

CK_RV Session::login(CK_USER_TYPE user, const std::string& pin) const {
  return p11().C_Login(handle_, user, in(pin), pin.size());
}

CK_RV Session::try_create(const Template& object, CK_OBJECT_HANDLE* handle) const {
  CK_OBJECT_HANDLE unused = 0;
  return p11().C_CreateObject(handle_, object.data(), object.size(),
                              handle != nullptr ? handle : &unused);
}

CK_OBJECT_HANDLE Session::create(const Template& object) const {
  CK_OBJECT_HANDLE handle = 0;
  must(try_create(object, &handle), "C_CreateObject");
  return handle;
}

CK_OBJECT_HANDLE Session::copy(CK_OBJECT_HANDLE object, const Template& changes) const {
  CK_OBJECT_HANDLE handle = 0;
  must(p11().C_CopyObject(handle_, object, changes.data(), changes.size(), &handle),
       "C_CopyObject");
  return handle;
}

CK_RV Session::set(CK_OBJECT_HANDLE object, const Template& changes) const {
  return p11().C_SetAttributeValue(handle_, object, changes.data(), changes.size());
}

std::vector<CK_OBJECT_HANDLE> Session::find(const Template& wanted) const {
  must(p11().C_FindObjectsInit(handle_, wanted.data(), wanted.size()), "C_FindObjectsInit");
  std::vector<CK_OBJECT_HANDLE> found;
  for (CK_ULONG count = 1; count != 0;) {
    CK_OBJECT_HANDLE batch[7];
    must(p11().C_FindObjects(handle_, batch, std::size(batch), &count), "C_FindObjects");
    found.insert(found.end(), batch, batch + count);
  }
  must(p11().C_FindObjectsFinal(handle_), "C_FindObjectsFinal");
  return found;
}

Bytes Session::get(CK_OBJECT_HANDLE object, CK_ATTRIBUTE_TYPE type) const {
  CK_ATTRIBUTE attribute{type, nullptr, 0};
  must(p11().C_GetAttributeValue(handle_, object, &attribute, 1), "C_GetAttributeValue");
  Bytes value(attribute.ulValueLen);
  attribute.pValue = value.data();
  must(p11().C_GetAttributeValue(handle_, object, &attribute, 1), "C_GetAttributeValue");
  return value;
}

bool Session::flag(CK_OBJECT_HANDLE object, CK_ATTRIBUTE_TYPE type) const {
  return get(object, type).at(0) != 0;
}

CK_ULONG Session::number(CK_OBJECT_HANDLE object, CK_ATTRIBUTE_TYPE type) const {
  CK_ULONG value = 0;
  CK_ATTRIBUTE attribute{type, &value, sizeof value};
  must(p11().C_GetAttributeValue(handle_, object, &attribute, 1), "C_GetAttributeValue");
  return value;
}

CK_OBJECT_HANDLE Session::generate(CK_MECHANISM how, const Template& key) const {
  CK_OBJECT_HANDLE handle = 0;
  must(p11().C_GenerateKey(handle_, &how, key.data(), key.size(), &handle), "C_GenerateKey");
  return handle;
}

KeyHandles Session::generate_pair(CK_MECHANISM how, const Template& public_key,
                                  const Template& private_key) const {
  KeyHandles pair;
  must(p11().C_GenerateKeyPair(handle_, &how, public_key.data(), public_key.size(),
                               private_key.data(), private_key.size(), &pair.public_key,
                               &pair.private_key),
       "C_GenerateKeyPair");
  return pair;
}

KeyHandles Session::generate_rsa(CK_ULONG bits, const Template& both) const {
  return generate_pair(mechanism(CKM_RSA_PKCS_KEY_PAIR_GEN),
                       both + Template{{CKA_MODULUS_BITS, bits}}, both);
}

KeyHandles Session::generate_on_curve(const char* name, const Template& both) const {
  constexpr CK_MECHANISM_TYPE kMontgomeryKeyPairGen = 0x1056;
  const CK_MECHANISM_TYPE how = name[0] == 'E'   ? CKM_EC_EDWARDS_KEY_PAIR_GEN
                                : name[0] == 'X' ? kMontgomeryKeyPairGen
                                                 : CKM_EC_KEY_PAIR_GEN;
  return generate_pair(mechanism(how), both + Template{{CKA_EC_PARAMS, curve_oid(name)}}, both);
}

Bytes Session::digest(CK_MECHANISM how, ByteView data) const {
  must(p11().C_DigestInit(handle_, &how), "C_DigestInit");
  return output_of(p11().C_Digest, handle_, data);
}

Bytes Session::sign(CK_MECHANISM how, CK_OBJECT_HANDLE key, ByteView data) const {
  must(p11().C_SignInit(handle_, &how, key), "C_SignInit");
  return output_of(p11().C_Sign, handle_, data);
}

Bytes Session::encrypt(CK_MECHANISM how, CK_OBJECT_HANDLE key, ByteView data) const {
  must(p11().C_EncryptInit(handle_, &how, key), "C_EncryptInit");
  return output_of(p11().C_Encrypt, handle_, data);
}

Bytes Session::decrypt(CK_MECHANISM how, CK_OBJECT_HANDLE key, ByteView data) const {
  must(p11().C_DecryptInit(handle_, &how, key), "C_DecryptInit");
  return output_of(p11().C_Decrypt, handle_, data);
}

CK_RV Session::verify(CK_MECHANISM how, CK_OBJECT_HANDLE key, ByteView data,
                      ByteView signature) const {
  must(p11().C_VerifyInit(handle_, &how, key), "C_VerifyInit");
  return p11().C_Verify(handle_, in(data), data.size(), in(signature), signature.size());
}

Home::Home() {
  setenv("QHSM_HOME", (*this / "tokens").c_str(), 1);
  setenv("QHSM_LOG", (*this / "log").c_str(), 1);
  setenv("QHSM_PIN", kUserPin.c_str(), 1);
  setenv("QHSM_SO_PIN", kSoPin.c_str(), 1);
  write_file(*this / "log", "");
}

Home::~Home() {
  if (::testing::Test::HasFailure()) fmt::print("The module's log:\n{}", log());
}

std::string Home::init_token(const std::string& label, std::vector<std::string> options) const {
  options.insert(options.begin(), {required_env("QHSM_TEST_CLI"), "token", "init", label,
                                   "--pin-memory", "1", "--pin-passes", "1"});
  return run_ok(options);
}

std::string Home::log() const { return read_file(*this / "log"); }

CK_SLOT_ID slot_of(const std::string& label) {
  CK_ULONG count = 0;
  must(p11().C_GetSlotList(CK_TRUE, nullptr, &count), "C_GetSlotList");
  std::vector<CK_SLOT_ID> slots(count);
  must(p11().C_GetSlotList(CK_TRUE, slots.data(), &count), "C_GetSlotList");
  for (const CK_SLOT_ID slot : slots) {
    CK_TOKEN_INFO info;
    if (p11().C_GetTokenInfo(slot, &info) == CKR_OK &&
        text_of(info.label) == fmt::format("{:32}", label)) {
      return slot;
    }
  }
  throw std::runtime_error("no token is labelled " + label);
}

void ModuleTest::SetUp() {
  home.init_token("test", init_options());
  restart();
}

void ModuleTest::TearDown() { p11().C_Finalize(nullptr); }

void ModuleTest::restart() {
  p11().C_Finalize(nullptr);
  must(p11().C_Initialize(nullptr), "C_Initialize");
  slot = slot_of("test");
  session = Session(slot);
  must(session.login(), "C_Login");
}

}  // namespace qhsm::test
