// Checking and generating DSA and DH keys and their groups.
#include <openssl/dh.h>
#include <openssl/obj_mac.h>

#include "crypto/key_family.hpp"
#include "crypto/modexp.hpp"
#include "crypto/openssl.hpp"
#include "crypto/random_number.hpp"

namespace qhsm {
namespace {

constexpr unsigned kMinOrderBits = 160;
constexpr unsigned kMaxOrderBits = 512;
// Finding a larger safe prime can take hours.
constexpr unsigned kMaxSafePrimeBits = 2048;

// The safe primes of RFC 3526 and RFC 7919. A key in one needs only twice its strength in bits
// (NIST SP 800-56A, 5.6.1.1).
struct NamedGroups {
  unsigned bits;
  unsigned key_bits;
  int rfc3526;
  int rfc7919;
};
constexpr NamedGroups kNamedGroups[] = {
    {2048, 256, NID_modp_2048, NID_ffdhe2048}, {3072, 288, NID_modp_3072, NID_ffdhe3072},
    {4096, 328, NID_modp_4096, NID_ffdhe4096}, {6144, 376, NID_modp_6144, NID_ffdhe6144},
    {8192, 400, NID_modp_8192, NID_ffdhe8192},
};

Bytes prime_named(int nid) {
  const Owned<DH, DH_free> group(check(DH_new_by_nid(nid), "loading a DH group"));
  return to_bytes(*DH_get0_p(group.get()));
}

// Empty unless `p` is one of the named primes.
std::optional<unsigned> short_key_bits(const Modulus& p) {
  const auto is = [&](int nid) { return p.value() == Number::from_bytes(prime_named(nid)); };
  for (const NamedGroups& row : kNamedGroups) {
    if (row.bits == p.bits() && (is(row.rfc3526) || is(row.rfc7919))) return row.key_bits;
  }
  return std::nullopt;
}

// Not 0, 1 or -1, and for DSA in the subgroup of order q.
bool is_element(const PublicKey& domain, const Modulus& p, ByteView value) {
  const Number one = Number::of(1), element = Number::from_bytes(value);
  if (element.fits(1) || !(element < p.value() - one)) return false;
  return domain.type == KeyType::dh ||
         public_power(p, element, Number::from_bytes(domain.order)) == one;
}

Modulus checked_group(const PublicKey& domain, CK_RV if_invalid) {
  require_modulus_bits(domain.bits(), if_invalid);
  require(domain.modulus.back() % 2 == 1, if_invalid, "the prime is even");
  if (domain.type == KeyType::dsa) {
    const std::size_t bits = bit_length(domain.order);
    require(bits >= kMinOrderBits && bits <= kMaxOrderBits && domain.order.back() % 2 == 1 &&
                looks_prime(Modulus(domain.order)),
            if_invalid, "the subprime must be a prime of 160 to 512 bits");
  }
  Modulus p(domain.modulus);
  require(is_element(domain, p, domain.base), if_invalid, "the base does not generate the group");
  return p;
}

void check_public(PublicKey& key) {
  require_valid(is_element(key, checked_group(key, CKR_ATTRIBUTE_VALUE_INVALID), key.value),
                "the public value is not in the group");
}

// A peer of small order r learns x mod r (Lim and Lee, 1997), and PKCS#3 has no subgroup order to
// check a peer against. That can give away a short key, unless the only small order is 2.
bool is_safe_for_dh(const Number& x, const Modulus& p) {
  if (!x.fits(p.bits() - 128) || short_key_bits(p)) return true;
  const Number half = divide(p.value(), Number::of(2)).quotient;
  return half.is_odd() && looks_prime(Modulus(half));
}

void derive_value(KeyPair& pair, const Modulus& p) {
  PublicKey& key = pair.public_key;
  const Number x = Number::from_bytes(pair.secret.expose());
  require_valid(!x.is_zero() && x < Number::from_bytes(key.order.empty() ? key.modulus : key.order),
                "the private value is out of range");
  require_valid(key.type != KeyType::dh || is_safe_for_dh(x, p),
                "a short DH key needs a safe prime, or peers could recover it");
  const Number y = power(p, Number::from_bytes(key.base), x, 8 * pair.secret.size());
  require_valid(!y.fits(1), "the private value is a multiple of the group's order");
  settle_value(key, y.to_public_bytes());
}

void complete(KeyPair& pair) {
  derive_value(pair, checked_group(pair.public_key, CKR_ATTRIBUTE_VALUE_INVALID));
}

// A short DH key is safe only in some groups, so in an unknown one the default is the longest.
Number random_dh_key(std::size_t bits, const Modulus& p) {
  require(bits == 0 || (bits >= kMinOrderBits && bits <= p.bits()), CKR_KEY_SIZE_RANGE,
          "a DH private value must have at least 160 bits, and no more than the prime");
  if (bits == 0) bits = short_key_bits(p).value_or(p.bits());
  bits = std::min(bits, p.bits() - 1);
  Number x = random_bits(bits);
  x.limbs().back() |= Limb{1} << ((bits - 1) % kLimbBits);
  return x;
}

KeyPair generate(const KeySpec& spec) {
  const PublicKey& domain = spec.domain;
  require_modulus_bits(domain.bits(), CKR_KEY_SIZE_RANGE);
  const Modulus p = checked_group(domain, CKR_DOMAIN_PARAMS_INVALID);
  KeyPair pair{domain, to_key_part(domain.type == KeyType::dsa ? random_below(Modulus(domain.order))
                                                               : random_dh_key(spec.bits, p))};
  derive_value(pair, p);
  return pair;
}

Bytes dh_prime(unsigned bits) {
  for (const NamedGroups& row : kNamedGroups) {
    if (row.bits == bits) return prime_named(row.rfc3526);
  }
  require(bits <= kMaxSafePrimeBits, CKR_KEY_SIZE_RANGE,
          "a DH group above 2048 bits must have 3072, 4096, 6144 or 8192");
  return random_safe_prime(bits).to_public_bytes();
}

}  // namespace

const KeyFamily kFiniteFieldKeys{check_public, complete, generate};

PublicKey generate_domain(KeyType type, unsigned modulus_bits, unsigned order_bits) {
  const ErrorMark mark;
  require_modulus_bits(modulus_bits, CKR_KEY_SIZE_RANGE);
  if (type == KeyType::dh) return {.type = type, .modulus = dh_prime(modulus_bits), .base = {2}};

  require(type == KeyType::dsa, CKR_KEY_TYPE_INCONSISTENT, "only DSA and DH have such parameters");
  if (order_bits == 0) order_bits = modulus_bits < 2048 ? 160 : 256;
  require(order_bits >= kMinOrderBits && order_bits <= kMaxOrderBits, CKR_KEY_SIZE_RANGE,
          "the subprime must have 160 to 512 bits");
  const Number q = random_prime(order_bits);
  const Modulus p(random_prime_with_factor(modulus_bits, q));
  const Number cofactor = divide(p.value(), q).quotient;
  Number g;
  for (std::uint64_t h = 2; g.fits(1); ++h) g = public_power(p, Number::of(h), cofactor);
  return {.type = type,
          .modulus = p.value().to_public_bytes(),
          .order = q.to_public_bytes(),
          .base = g.to_public_bytes()};
}

}  // namespace qhsm
