// Which mechanisms a backend's tokens list, and with which uses and key sizes.
#include "base/error.hpp"
#include "mechanism/schemes.hpp"
#include "object/key_attributes.hpp"
#include "object/secret_key_types.hpp"

namespace qhsm {
namespace {

// A use and its inverse come together, since consumers pick a token by the mechanism alone.
CK_FLAGS uses_held(const Backend& backend, KeyType type) {
  CK_FLAGS uses = 0;
  if (backend.offers(type, Curve::none, KeyUse::sign)) uses |= kSigns | kRecovers;
  if (backend.offers(type, Curve::none, KeyUse::decrypt)) uses |= kEncrypts | kWraps;
  if (backend.offers(type, Curve::none, KeyUse::agree)) uses |= CKF_DERIVE;
  return uses == 0 ? 0 : uses | CKF_GENERATE | CKF_GENERATE_KEY_PAIR;
}

CK_FLAGS curve_flags(KeyType type) {
  constexpr CK_FLAGS kNamed = CKF_EC_F_P | CKF_EC_NAMEDCURVE | CKF_EC_COMPRESS;
  if (type == KeyType::ec) return kNamed | CKF_EC_UNCOMPRESS;
  return type == KeyType::edwards || type == KeyType::montgomery ? kNamed | CKF_EC_CURVENAME : 0;
}

CK_MECHANISM_INFO pair_info(const Mechanism& mechanism, KeyType own_type, const Backend& backend) {
  CK_MECHANISM_INFO info{.ulMinKeySize = CK_UNAVAILABLE_INFORMATION};
  // ECDH also takes X25519 and X448 keys.
  for (const KeyType type : {own_type, KeyType::montgomery}) {
    const CK_FLAGS uses = mechanism.scheme->uses & uses_held(backend, type);
    if (!mechanism.takes(type) || uses == 0) continue;
    const auto [least, most] = backend.key_bits(type);
    info.ulMinKeySize = std::min<CK_ULONG>(info.ulMinKeySize, least);
    info.ulMaxKeySize = std::max<CK_ULONG>(info.ulMaxKeySize, most);
    info.flags |= uses | curve_flags(type);
  }
  return info;
}

CK_MECHANISM_INFO secret_info(const Mechanism& mechanism) {
  const CK_FLAGS uses = mechanism.scheme->uses;
  if (mechanism.key == kNoKey) return {0, 0, uses};
  const SecretKeyType& type =
      secret_key_type(mechanism.key == kAnySecret ? CKK_GENERIC_SECRET : mechanism.key);
  const bool takes_des2 = mechanism.key == CKK_DES3 && uses != CKF_GENERATE;
  const std::size_t least = takes_des2 ? secret_key_type(CKK_DES2).least : type.least;
  // The specification counts bits for these, and bytes for the rest.
  const bool in_bits = mechanism.type == CKM_GENERIC_SECRET_KEY_GEN || type.type == CKK_CHACHA20;
  const std::size_t unit = in_bits ? 8 : 1;
  return {least * unit, type.most * unit, uses};
}

// With no flags if the backend does not offer it.
CK_MECHANISM_INFO info_of(const Mechanism& mechanism, const Backend& backend) {
  const std::optional<KeyType> pair_type = pair_type_of(mechanism.key);
  CK_MECHANISM_INFO info =
      pair_type ? pair_info(mechanism, *pair_type, backend) : secret_info(mechanism);
  if ((info.flags & (CKF_MESSAGE_SIGN | CKF_MESSAGE_ENCRYPT)) != 0) info.flags |= CKF_MULTI_MESSAGE;
  return info;
}

}  // namespace

std::vector<CK_MECHANISM_TYPE> offered_mechanisms(const Backend& backend) {
  std::vector<CK_MECHANISM_TYPE> types;
  for (const Mechanism& mechanism : all_mechanisms()) {
    if (info_of(mechanism, backend).flags != 0) types.push_back(mechanism.type);
  }
  return types;
}

CK_MECHANISM_INFO mechanism_info(CK_MECHANISM_TYPE type, const Backend& backend) {
  const CK_MECHANISM_INFO info = info_of(mechanism_for(type), backend);
  require(info.flags != 0, CKR_MECHANISM_INVALID, "this token's backend lacks the mechanism");
  return info;
}

}  // namespace qhsm
