#include "crypto/keys.hpp"

#include "crypto/hash.hpp"
#include "crypto/key_family.hpp"
#include "crypto/openssl.hpp"

namespace qhsm {
namespace {

constexpr std::array kPublicParts = {&PublicKey::modulus, &PublicKey::exponent, &PublicKey::order,
                                     &PublicKey::base, &PublicKey::value};
constexpr std::array kSecretParts = {&KeyPair::secret, &KeyPair::p,  &KeyPair::q,
                                     &KeyPair::dp,     &KeyPair::dq, &KeyPair::qinv};

bool is_on_curve(KeyType type) { return type >= KeyType::ec; }

const KeyFamily& family_of(KeyType type) {
  if (is_on_curve(type)) return kCurveKeys;
  return type == KeyType::rsa ? kRsaKeys : kFiniteFieldKeys;
}

ByteView trimmed(ByteView number) {
  const ByteView digits = without_leading_zeros(number);
  require_valid(digits.size() <= kMaxModulusBits / 8, "a part of the key has over 8192 bits");
  return digits;
}

// Keeps the members that the type uses. `if_mismatched` is for a curve of another type.
PublicKey normal_form(PublicKey key, CK_RV if_mismatched = CKR_ATTRIBUTE_VALUE_INVALID) {
  PublicKey normal{.type = key.type};
  if (is_on_curve(key.type)) {
    require(curve_info(key.curve).type == key.type, if_mismatched,
            "the curve is not one for this type of key");
    normal.curve = key.curve;
    normal.value = std::move(key.value);
    return normal;
  }
  normal.modulus = to_bytes(trimmed(key.modulus));
  if (key.type == KeyType::rsa) {
    normal.exponent = to_bytes(trimmed(key.exponent));
    return normal;
  }
  if (key.type == KeyType::dsa) normal.order = to_bytes(trimmed(key.order));
  normal.base = to_bytes(trimmed(key.base));
  normal.value = to_bytes(trimmed(key.value));
  return normal;
}

}  // namespace

unsigned PublicKey::bits() const {
  return is_on_curve(type) ? curve_info(curve).bits : static_cast<unsigned>(bit_length(modulus));
}

void write(CborWriter& out, const PublicKey& key) {
  out.array(2 + kPublicParts.size());
  out.uint(static_cast<std::uint64_t>(key.type)).uint(static_cast<std::uint64_t>(key.curve));
  for (const auto part : kPublicParts) out.bytes(key.*part);
}

PublicKey read_public_key(CborReader& in) {
  in.array_of(2 + kPublicParts.size());
  PublicKey key;
  key.type = static_cast<KeyType>(in.uint(static_cast<std::uint64_t>(KeyType::montgomery)));
  key.curve = static_cast<Curve>(in.uint(all_curves().size()));
  for (const auto part : kPublicParts) key.*part = to_bytes(in.bytes());
  return key;
}

void write(CborWriter& out, const KeyPair& pair) {
  write(out.array(1 + kSecretParts.size()), pair.public_key);
  for (const auto part : kSecretParts) out.bytes((pair.*part).expose());
}

KeyPair read_key_pair(CborReader& in) {
  in.array_of(1 + kSecretParts.size());
  KeyPair pair{.public_key = read_public_key(in)};
  for (const auto part : kSecretParts) pair.*part = SecretBytes(in.bytes());
  return pair;
}

PublicKey checked_public_key(PublicKey key) {
  const ErrorMark mark;
  key = normal_form(std::move(key));
  family_of(key.type).check_public(key);
  return key;
}

KeyPair checked_key_pair(KeyPair pair) {
  const ErrorMark mark;
  KeyPair normal{.public_key = normal_form(std::move(pair.public_key))};
  const KeyType type = normal.public_key.type;
  require(!pair.secret.empty() || type == KeyType::rsa, CKR_TEMPLATE_INCOMPLETE,
          "the private value is missing");
  if (is_on_curve(type)) {
    normal.secret = std::move(pair.secret);
  } else {
    for (const auto part : std::span(kSecretParts).first(type == KeyType::rsa ? 6 : 1)) {
      normal.*part = SecretBytes(trimmed((pair.*part).expose()));
    }
  }
  family_of(type).complete(normal);
  return normal;
}

KeyPair generate_key_pair(const KeySpec& spec) {
  const ErrorMark mark;
  KeySpec normal{normal_form(spec.domain, CKR_DOMAIN_PARAMS_INVALID), spec.bits};
  normal.domain.value.clear();
  return family_of(normal.domain.type).generate(normal);
}

SecretBytes padding_key_of(const KeyPair& pair) {
  if (pair.public_key.type != KeyType::rsa) return {};
  const SecretBytes d =
      Number::from_bytes(pair.secret.expose()).to_secret(pair.public_key.modulus.size());
  SecretBytes key(digest_size(Hash::sha256));
  digest(Hash::sha256, d.expose(), key.expose_for_write());
  return key;
}

}  // namespace qhsm
