// Checking, completing and generating RSA keys.
#include "crypto/key_family.hpp"
#include "crypto/modexp.hpp"
#include "crypto/openssl_number.hpp"
#include "crypto/random_number.hpp"

namespace qhsm {
namespace {

constexpr std::size_t kMaxExponentSize = 32;
constexpr std::size_t kMinPrimeBits = 256;

Number one() { return Number::of(1); }
Number number(const SecretBytes& part) { return Number::from_bytes(part.expose()); }
Number operator%(const Number& a, const Number& b) { return divide(a, b).remainder; }
Number operator/(const Number& a, const Number& b) { return divide(a, b).quotient; }

// With this flag OpenSSL's gcd and inversion take their branch-free forms.
Bignum flagged(const Number& value) {
  Bignum bignum = to_bignum(to_key_part(value).expose());
  BN_set_flags(bignum.get(), BN_FLG_CONSTTIME);
  return bignum;
}

Number gcd(const Number& a, const Number& b) {
  const Bignum result = new_bignum();
  check(BN_gcd(result.get(), flagged(a).get(), flagged(b).get(), new_bignum_context().get()),
        "gcd");
  return to_number(*result, std::max(a.width(), b.width()) * kLimbBits);
}

// d from e, or e from d.
Number other_exponent(const Number& exponent, const Number& p, const Number& q) {
  const Number lambda = (p - one()) * (q - one()) / gcd(p - one(), q - one());
  const Bignum result = new_bignum();
  require_consistent(BN_mod_inverse(result.get(), flagged(exponent).get(), flagged(lambda).get(),
                                    new_bignum_context().get()) != nullptr);
  return to_number(*result, lambda.width() * kLimbBits);
}

// NIST SP 800-56B, appendix C.1: for at least half of all g, repeated square roots of g^(ed - 1)
// pass a root of 1 that shares a factor with n.
Number find_factor(const Modulus& n, const Number& e, const Number& d) {
  const Number multiple = e * d - one();
  const Number minus_one = n.value() - one();
  std::size_t twos = 0;
  while (multiple.bit(twos) == 0) ++twos;
  const Number odd = multiple / Number::power_of_two(twos);

  for (int attempt = 0; attempt < 40; ++attempt) {
    Number root = power(n, random_below(n), odd, odd.width() * kLimbBits);
    for (std::size_t i = 0; root != one() && root != minus_one; ++i) {
      require_consistent(i < twos);
      Number square = n.multiply(root, root);
      if (square == one()) return gcd(root - one(), n.value());
      root = std::move(square);
    }
  }
  fail(CKR_TEMPLATE_INCONSISTENT, "the modulus is not a product of two primes");
}

void check_exponent(ByteView e) {
  require_valid(bit_length(e) > 1 && e.size() <= kMaxExponentSize && e.back() % 2 == 1,
                "the public exponent must be odd, at least 3 and at most 256 bits");
}

void check_public(PublicKey& key) {
  require_modulus_bits(key.bits(), CKR_ATTRIBUTE_VALUE_INVALID);
  require_valid(key.modulus.back() % 2 == 1, "the modulus is even");
  check_exponent(key.exponent);
}

void settle(SecretBytes& part, const Number& computed) {
  require_consistent(part.empty() || number(part) == computed);
  part = to_key_part(computed);
}

void find_factors(KeyPair& pair) {
  PublicKey& key = pair.public_key;
  if (!pair.p.empty() && !pair.q.empty()) return;
  require(!key.modulus.empty(), CKR_TEMPLATE_INCOMPLETE, "an RSA key needs its modulus or primes");
  const Number n = Number::from_bytes(key.modulus);
  if (pair.p.empty() && pair.q.empty()) {
    require(!key.exponent.empty() && !pair.secret.empty(), CKR_TEMPLATE_INCOMPLETE,
            "an RSA key without its primes needs both exponents");
    check_public(key);
    const Number factor =
        find_factor(Modulus(n), Number::from_bytes(key.exponent), number(pair.secret));
    const Number other = n / factor;
    // The larger comes first, as in OpenSSL's keys, unless a CRT value says otherwise.
    const Number& larger = factor < other ? other : factor;
    const bool swapped =
        !pair.dp.empty() && number(pair.dp) != number(pair.secret) % (larger - one());
    (swapped ? pair.q : pair.p) = to_key_part(larger);
  }
  if (pair.p.empty()) pair.p = to_key_part(n / number(pair.q));
  if (pair.q.empty()) pair.q = to_key_part(n / number(pair.p));
}

void complete(KeyPair& pair) {
  PublicKey& key = pair.public_key;
  require(!key.exponent.empty() || !pair.secret.empty(), CKR_TEMPLATE_INCOMPLETE,
          "an RSA key needs an exponent");
  find_factors(pair);
  const Number p = number(pair.p), q = number(pair.q);
  Bytes n = (p * q).to_public_bytes();
  require_consistent(key.modulus.empty() || key.modulus == n);
  key.modulus = std::move(n);
  require_modulus_bits(key.bits(), CKR_ATTRIBUTE_VALUE_INVALID);
  require_valid(
      p.is_odd() && q.is_odd() && !p.fits(kMinPrimeBits) && !q.fits(kMinPrimeBits) && p != q,
      "the primes must be odd, distinct and over 256 bits");

  if (key.exponent.empty())
    key.exponent = other_exponent(number(pair.secret), p, q).to_public_bytes();
  check_public(key);
  const Number e = Number::from_bytes(key.exponent);
  if (pair.secret.empty()) pair.secret = to_key_part(other_exponent(e, p, q));
  const Number d = number(pair.secret);
  require_consistent(d < Number::from_bytes(key.modulus));

  for (const auto& [prime, part] : {std::pair{&p, &pair.dp}, {&q, &pair.dq}}) {
    const Number order = *prime - one();
    settle(*part, d % order);
    require_consistent(number(*part) * e % order == one());
  }
  // Fermat's inverse is right only if p is prime, so it tests p as well.
  const Modulus mod_p(p);
  const Number q_mod_p = mod_p.reduce(q);
  settle(pair.qinv, power(mod_p, q_mod_p, p - Number::of(2), mod_p.bits()));
  require_consistent(mod_p.multiply(number(pair.qinv), q_mod_p) == one() &&
                     looks_prime(Modulus(q)));
}

// FIPS 186-5, A.1.3.
KeyPair generate(const KeySpec& spec) {
  require_modulus_bits(spec.bits, CKR_KEY_SIZE_RANGE);
  KeyPair pair{.public_key = {.exponent = spec.domain.exponent}};
  if (spec.domain.exponent.empty()) pair.public_key.exponent = {1, 0, 1};
  check_exponent(pair.public_key.exponent);
  const Number e = Number::from_bytes(pair.public_key.exponent);

  const auto prime_for_e = [&](std::size_t bits) {
    Number prime = random_prime(bits);
    while (gcd((prime - one()) % e, e) != one()) prime = random_prime(bits);
    return prime;
  };
  Number p = prime_for_e(spec.bits - spec.bits / 2), q = prime_for_e(spec.bits / 2);
  if (p < q) std::swap(p, q);
  require(!(p - q).fits(spec.bits / 2 - 100), CKR_FUNCTION_FAILED,
          "two random primes came out alike: this machine's randomness is broken");
  pair.p = to_key_part(p);
  pair.q = to_key_part(q);
  complete(pair);
  return pair;
}

}  // namespace

const KeyFamily kRsaKeys{check_public, complete, generate};

}  // namespace qhsm
