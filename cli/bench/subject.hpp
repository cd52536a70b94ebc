// Any PKCS#11 module, loaded and logged in to be timed.
#pragma once

#include <string>
#include <vector>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "base/secret.hpp"

namespace qhsm::cli::bench {

// Throws, naming `what`, unless `rv` is CKR_OK.
void must(CK_RV rv, const char* what);

// A native template that owns its values.
class Template {
 public:
  Template& flag(CK_ATTRIBUTE_TYPE type, bool value = true);
  Template& number(CK_ATTRIBUTE_TYPE type, CK_ULONG value);
  Template& bytes(CK_ATTRIBUTE_TYPE type, ByteView value);
  // Valid until the next call.
  CK_ATTRIBUTE* data();
  CK_ULONG size() const { return values_.size(); }

 private:
  std::vector<std::pair<CK_ATTRIBUTE_TYPE, Bytes>> values_;
  std::vector<CK_ATTRIBUTE> native_;
};

class Subject {
 public:
  Subject(const std::string& module, std::string token_label, SecretBytes pin);
  Subject(const Subject&) = delete;
  Subject& operator=(const Subject&) = delete;
  ~Subject();

  const CK_FUNCTION_LIST* operator->() const { return functions_; }
  CK_SESSION_HANDLE session() const { return session_; }
  CK_SESSION_HANDLE open_session() const;
  // C_Finalize, C_Initialize and a new login.
  void restart();

  std::vector<CK_OBJECT_HANDLE> find(CK_SESSION_HANDLE session, Template wanted) const;
  void destroy_labelled(std::string_view label) const;

 private:
  void start();

  CK_FUNCTION_LIST* functions_ = nullptr;
  std::string token_label_;
  SecretBytes pin_;
  CK_SLOT_ID slot_ = 0;
  CK_SESSION_HANDLE session_ = CK_INVALID_HANDLE;
};

}  // namespace qhsm::cli::bench
