#pragma once

#include <atomic>

#include "support/process.hpp"
#include "threshold/oracle.hpp"

namespace qhsm::test {

// A forked child that signs with the keys in turn, in the session that it inherits, and has OpenSSL
// check each signature.
class SigningLoad {
 public:
  SigningLoad(const Session& session, std::vector<TokenKey> keys);
  SigningLoad(const SigningLoad&) = delete;
  SigningLoad& operator=(const SigningLoad&) = delete;
  ~SigningLoad();

  // From its return, only the first `count` keys are used.
  void use_first(std::size_t count);
  // Returns once so many more signatures have been made.
  void await(unsigned signatures) const;
  unsigned failed() const { return shared_->failed; }
  unsigned wrong() const { return shared_->wrong; }

 private:
  struct Shared {
    std::atomic<std::size_t> keys_in_use;
    std::atomic<unsigned> turns, good, failed, wrong;
  };
  Shared* shared_;
  std::optional<Child> child_;
};

}  // namespace qhsm::test
