// ECDH, X25519, X448 and finite-field Diffie-Hellman.
#include "base/big_endian.hpp"
#include "mechanism/derivation.hpp"
#include "mechanism/hash_names.hpp"
#include "mechanism/parameter.hpp"
#include "mechanism/schemes.hpp"

namespace qhsm {
namespace {

// Checks the peer's value as a public key in our own key's group, then agrees.
SecretBytes agree_with(const Key& key, ByteView encoded) {
  PublicKey peer = key.public_part->key();
  try {
    peer.value = peer.type == KeyType::dh ? to_bytes(encoded) : from_ec_point(peer.curve, encoded);
    peer = checked_public_key(std::move(peer));
  } catch (const Error& error) {
    throw Error(CKR_MECHANISM_PARAM_INVALID, error.what());
  }
  return key.private_part->agree(peer.value);
}

// The specification cuts a shared secret from its leading end.
Derived without_kdf(const Request& request, const SecretBytes& shared) {
  return {SecretBytes(shared.expose().last(derived_size(request, shared.size())))};
}

// ANSI X9.63, or the one-step function of NIST SP 800-56C, which puts the counter first.
SecretBytes hash_kdf(Hash hash, bool counter_first, ByteView shared, ByteView info,
                     std::size_t size) {
  SecretBytes key(size);
  MutableBytes rest = key.expose_for_write();
  for (std::size_t i = 1; !rest.empty(); ++i) {
    const auto counter = big_endian<4>(i);
    Hasher hasher(hash);
    hasher.update(counter_first ? counter : shared).update(counter_first ? shared : counter);
    rest = rest.subspan(hasher.update(info).finish(rest).size());
  }
  return key;
}

Derived derive_ecdh(const Request& request) {
  const auto given = parameter_as<CK_ECDH1_DERIVE_PARAMS>(request.parameter);
  const ByteView peer = string_at(given.pPublicData, given.ulPublicDataLen);
  const ByteView info = kdf_info_at(given.pSharedData, given.ulSharedDataLen);
  if (given.kdf == CKD_NULL) {
    require_parameter(info.empty(), "CKD_NULL takes no shared data");
    return without_kdf(request, agree_with(*request.key, peer));
  }
  const bool is_sp800 = find_hash(&HashNames::sp800_kdf, given.kdf) != Hash::none;
  const Hash hash = hash_named(is_sp800 ? &HashNames::sp800_kdf : &HashNames::x963_kdf, given.kdf);
  const SecretBytes shared = agree_with(*request.key, peer);
  return {hash_kdf(hash, is_sp800, shared.expose(), info,
                   request.new_key_size.value_or(shared.size()))};
}

Derived derive_dh(const Request& request) {
  return without_kdf(request, agree_with(*request.key, request.parameter));
}

}  // namespace

constinit const Scheme kEcdh{.uses = CKF_DERIVE, .derive = derive_ecdh};
constinit const Scheme kDh{.uses = CKF_DERIVE, .derive = derive_dh};

}  // namespace qhsm
