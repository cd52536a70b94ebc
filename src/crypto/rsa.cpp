#include "crypto/rsa.hpp"

#include <cstring>

#include "crypto/hedge.hpp"
#include "crypto/modexp.hpp"
#include "crypto/random_number.hpp"

namespace qhsm {
namespace {

// The packed form is native limbs: for each prime its value, its R^2 and its exponent less one, and
// last R / q mod p.
void put(SecretBytes& packed, const Number& number, std::size_t width) {
  const Number sized = number.resized(width);
  packed.append(
      {reinterpret_cast<const std::uint8_t*>(sized.limbs().data()), sized.limbs().size_bytes()});
}

Number take(ByteView& packed, std::size_t width) {
  Number number = Number::zero(width);
  const std::size_t size = number.limbs().size_bytes();
  std::memcpy(number.limbs().data(), packed.first(size).data(), size);
  packed = packed.subspan(size);
  return number;
}

struct Half {
  Half(ByteView& packed, std::size_t bits)
      : prime{take(packed, limbs_for(bits)), take(packed, limbs_for(bits)), bits},
        exponent(take(packed, limbs_for(bits))) {}

  Modulus prime;
  Number exponent;
  Number blind, factor, base, result;
};

}  // namespace

RsaCrt::RsaCrt(const KeyPair& pair)
    : n_(pair.public_key.modulus),
      e_(Number::from_bytes(pair.public_key.exponent)),
      prime_bits_{bit_length(pair.p.expose()), bit_length(pair.q.expose())} {}

SecretBytes RsaCrt::pack(const KeyPair& pair) {
  const Modulus p(pair.p.expose()), q(pair.q.expose());
  SecretBytes packed;
  for (const auto& [prime, exponent] : {std::pair{&p, &pair.dp}, {&q, &pair.dq}}) {
    put(packed, prime->value(), prime->width());
    put(packed, prime->r_squared(), prime->width());
    put(packed, Number::from_bytes(exponent->expose()) - Number::of(1), prime->width());
  }
  put(packed, p.montgomery_multiply(Number::from_bytes(pair.qinv.expose()), p.r_squared()),
      p.width());
  return packed;
}

// Blinding needs no inverse here. For a fresh r and u = x r^(e-1), the exponentiation sees only
// u r = x r^e, and (u r)^(d-1) u = x^d r^(ed-1) = x^d.
void RsaCrt::apply(ByteView packed, ByteView block, MutableBytes result) const {
  require(block.size() == n_.size() && result.size() == n_.size(), CKR_ARGUMENTS_BAD,
          "an RSA block must be as long as the modulus");
  const Number input = Number::from_bytes(block);
  require(input < n_.value(), CKR_DATA_INVALID, "the RSA block is not below the modulus");

  SecretBytes random(n_.size() + 2);
  hedge("rsa blinding", packed.first(32), {block}, random.expose_for_write());
  Half p(packed, prime_bits_[0]), q(packed, prime_bits_[1]);
  const Number q_inverse = take(packed, p.prime.width());
  p.blind = low_bits(random.expose().first(p.prime.size()), p.prime.bits() - 1);
  q.blind = low_bits(random.expose().last(q.prime.size()), q.prime.bits() - 1);

  const Number e_less_one = e_ - Number::of(1);
  const std::size_t e_bits = e_less_one.public_bit_length();
  public_power(std::array{Power{p.prime, p.blind, e_less_one, e_bits, p.factor},
                          Power{q.prime, q.blind, e_less_one, e_bits, q.factor}});
  for (Half* half : {&p, &q}) {
    const Modulus& prime = half->prime;
    // u R, so that each later product with it takes one step.
    half->factor = prime.montgomery_multiply(prime.multiply(prime.reduce(input), half->factor),
                                             prime.r_squared());
    half->base = prime.montgomery_multiply(half->factor, half->blind);
  }
  power(std::array{Power{p.prime, p.base, p.exponent, p.prime.bits(), p.result},
                   Power{q.prime, q.base, q.exponent, q.prime.bits(), q.result}});
  for (Half* half : {&p, &q}) {
    half->result = half->prime.montgomery_multiply(half->result, half->factor);
  }

  // Garner's recombination.
  const Number lift =
      p.prime.montgomery_multiply(p.prime.subtract(p.result, p.prime.reduce(q.result)), q_inverse);
  const Number output = (lift * q.prime.value() + q.result).resized(n_.width());

  // One wrong result, from a fault or a bug, would reveal a prime.
  require(output < n_.value() && public_power(n_, output, e_) == input, CKR_DEVICE_ERROR,
          "an RSA result failed its check and was withheld; suspect this machine's hardware");
  output.write(result);
}

}  // namespace qhsm
