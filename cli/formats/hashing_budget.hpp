#pragma once

#include <openssl/asn1.h>

#include <cstdint>

namespace qhsm::cli {

// An encrypted file says how often its passphrase is hashed, and so how long reading it takes. Both
// calls throw once one file has asked for too much.
class HashingBudget {
 public:
  static constexpr std::uint64_t kIterations = 10'000'000;

  // Null stands for one.
  void spend(const ASN1_INTEGER* iterations, std::uint64_t times = 1);
  // For a PKCS#5 or PKCS#12 cipher. One that does not parse costs nothing: OpenSSL refuses it too.
  void spend_on(const X509_ALGOR* cipher);

 private:
  std::uint64_t left_ = kIterations;
};

}  // namespace qhsm::cli
