#pragma once

#include "base/owned.hpp"
#include "dumps.hpp"
#include "support/module.hpp"
#include "support/process.hpp"

namespace qhsm::test {

// A child that makes calls into the module for the test. Their arguments are in memory that the two
// share, and that is wiped before each dump. So if it is made before any secret is, every secret
// found in it was left there by the module.
class Host {
 public:
  explicit Host(const std::string& modexp);
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;
  ~Host();

  pid_t pid() const { return child_.pid(); }

  // Copies that the host can reach, until the next dump.
  CK_BYTE* put(ByteView bytes);
  CK_ATTRIBUTE* put(const Template& attributes);
  CK_MECHANISM* put(CK_MECHANISM how);
  template <class Plain>
  Plain* put_value(const Plain& value) {
    return reinterpret_cast<Plain*>(put({reinterpret_cast<const CK_BYTE*>(&value), sizeof value}));
  }

  // Every argument is a word: a number or a pointer from put().
  template <class Result, class... Parameters>
  CK_RV call(Result (*function)(Parameters...), std::type_identity_t<Parameters>... arguments) {
    return call_with(reinterpret_cast<Function>(reinterpret_cast<void (*)()>(function)),
                     {CK_ULONG(arguments)...});
  }

  void dump_to(Dumps& dumps, const std::string& step);

 private:
  using Function = CK_RV (*)(CK_ULONG, CK_ULONG, CK_ULONG, CK_ULONG, CK_ULONG, CK_ULONG, CK_ULONG,
                             CK_ULONG);
  struct Shared;

  CK_RV call_with(Function function, std::array<CK_ULONG, 8> arguments);
  int serve(const std::string& modexp);

  Shared* shared_;
  std::array<FileDescriptor, 2> line_;  // The test's end, then the host's.
  Child child_;
  std::size_t used_ = 0;
};

}  // namespace qhsm::test
