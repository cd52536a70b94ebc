#include "formats/hashing_budget.hpp"

#include <fmt/core.h>
#include <openssl/x509.h>

#include <stdexcept>

#include "base/owned.hpp"

namespace qhsm::cli {
namespace {

template <class T, auto Free>
Owned<T, Free> parameters_of(const X509_ALGOR* algorithm, const ASN1_ITEM* type) {
  return Owned<T, Free>(static_cast<T*>(ASN1_TYPE_unpack_sequence(type, algorithm->parameter)));
}

std::uint64_t count_in(const ASN1_INTEGER* number) {
  std::uint64_t count = 1;
  return number == nullptr || ASN1_INTEGER_get_uint64(&count, number) == 1 ? count : UINT64_MAX;
}

}  // namespace

void HashingBudget::spend(const ASN1_INTEGER* iterations, std::uint64_t times) {
  const std::uint64_t count = count_in(iterations);
  if (times != 0 && count > left_ / times) {
    throw std::runtime_error(
        fmt::format("its passphrase is hashed more than the limit of {} times", kIterations));
  }
  left_ -= count * times;
}

void HashingBudget::spend_on(const X509_ALGOR* cipher) {
  if (OBJ_obj2nid(cipher->algorithm) != NID_pbes2) {
    const auto old = parameters_of<PBEPARAM, PBEPARAM_free>(cipher, PBEPARAM_it());
    if (old) spend(old->iter);
    return;
  }
  const auto scheme = parameters_of<PBE2PARAM, PBE2PARAM_free>(cipher, PBE2PARAM_it());
  if (!scheme) return;
  const X509_ALGOR* hash = scheme->keyfunc;
  if (OBJ_obj2nid(hash->algorithm) == NID_id_scrypt) {
    // OpenSSL bounds its memory, but not its lanes.
    const auto scrypt = parameters_of<SCRYPT_PARAMS, SCRYPT_PARAMS_free>(hash, SCRYPT_PARAMS_it());
    if (scrypt) spend(scrypt->costParameter, count_in(scrypt->parallelizationParameter));
  } else {
    const auto pbkdf2 = parameters_of<PBKDF2PARAM, PBKDF2PARAM_free>(hash, PBKDF2PARAM_it());
    if (pbkdf2) spend(pbkdf2->iter);
  }
}

}  // namespace qhsm::cli
