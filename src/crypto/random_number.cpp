#include "crypto/random_number.hpp"

#include "crypto/hedge.hpp"
#include "crypto/modexp.hpp"
#include "crypto/openssl_number.hpp"

namespace qhsm {
namespace {

Number generate_prime(std::size_t bits, bool safe, const BIGNUM* step, const BIGNUM* remainder) {
  const OnExit clean_up(wipe_freed_moduli);
  const Bignum prime = new_bignum();
  BN_set_flags(prime.get(), BN_FLG_CONSTTIME);
  check(BN_generate_prime_ex2(prime.get(), static_cast<int>(bits), safe, step, remainder, nullptr,
                              new_bignum_context().get()),
        "generating a prime");
  return to_number(*prime, bits);
}

}  // namespace

Number low_bits(ByteView random, std::size_t bits) {
  Number number = Number::from_bytes(random.last((bits + 7) / 8));
  if (bits % kLimbBits != 0) number.limbs().back() &= (Limb{1} << (bits % kLimbBits)) - 1;
  return number;
}

std::optional<Number> candidate_below(const Modulus& bound, ByteView random) {
  Number number = low_bits(random, bound.bits());
  if (number.is_zero() || !(number < bound.value())) return std::nullopt;
  return number;
}

Number random_bits(std::size_t bits) {
  SecretBytes random((bits + 7) / 8);
  random_bytes("private key", random.expose_for_write());
  return low_bits(random.expose(), bits);
}

// With 128 spare bits the bias cannot be seen, and unlike retrying it ends even if entropy is
// stuck.
Number random_below(const Modulus& bound) {
  const Number one = Number::of(1);
  const Number rest = divide(random_bits(bound.bits() + 128), bound.value() - one).remainder;
  return (rest + one).resized(bound.width());
}

Number random_prime(std::size_t bits) { return generate_prime(bits, false, nullptr, nullptr); }

Number random_prime_with_factor(std::size_t bits, const Number& factor) {
  return generate_prime(bits, false, to_bignum((factor + factor).to_public_bytes()).get(), nullptr);
}

Number random_safe_prime(std::size_t bits) {
  constexpr std::uint8_t kStep[] = {24}, kRemainder[] = {23};
  return generate_prime(bits, true, to_bignum(kStep).get(), to_bignum(kRemainder).get());
}

bool looks_prime(const Modulus& candidate) {
  const Number one = Number::of(1);
  return power(candidate, Number::of(2), candidate.value() - one, candidate.bits()) == one;
}

}  // namespace qhsm
