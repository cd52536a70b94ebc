#include "crypto/modexp_engine.hpp"
#include "crypto/openssl.hpp"

namespace qhsm {
namespace {

// OpenSSL drops leading zeros as it reads a number, and then works over the limbs that are left. So
// this reads the value under a leading 1, and swaps all but that into a number of the full width.
Bignum at_full_width(const Number& value, std::size_t bits) {
  const int words = static_cast<int>((bits + BN_BITS2 - 1) / BN_BITS2);
  SecretBytes bytes = value.to_secret(static_cast<std::size_t>(words) * BN_BYTES + 1);
  bytes.expose_for_write().front() = 1;
  const Bignum marked = to_bignum(bytes.expose());
  Bignum result = new_bignum();
  check(BN_set_bit(result.get(), words * BN_BITS2 - 1), "BN_set_bit");
  BN_consttime_swap(1, result.get(), marked.get(), words);
  BN_consttime_swap(1, result.get(), marked.get(), 0);  // Takes back the width alone.
  BN_set_flags(result.get(), BN_FLG_CONSTTIME);
  return result;
}

struct Operands {
  explicit Operands(const Power& job)
      : base(at_full_width(job.base, job.modulus.bits())),
        exponent(at_full_width(job.exponent, std::max<std::size_t>(job.exponent_bits, 1))),
        modulus(at_full_width(job.modulus.value(), job.modulus.bits())) {}

  void deliver(const Power& job) const {
    SecretBytes bytes(job.modulus.size());
    check(
        BN_bn2binpad(result.get(), bytes.expose_for_write().data(), static_cast<int>(bytes.size())),
        "BN_bn2binpad");
    job.result = Number::from_bytes(bytes.expose());
  }

  Bignum base, exponent, modulus;
  Bignum result = new_bignum();
};

void secret_powers(std::span<const Power> powers) {
  const BignumContext context = new_bignum_context();
  for (; powers.size() >= 2; powers = powers.subspan(2)) {
    const Operands a(powers[0]), b(powers[1]);
    check(BN_mod_exp_mont_consttime_x2(a.result.get(), a.base.get(), a.exponent.get(),
                                       a.modulus.get(), nullptr, b.result.get(), b.base.get(),
                                       b.exponent.get(), b.modulus.get(), nullptr, context.get()),
          "exponentiation");
    a.deliver(powers[0]);
    b.deliver(powers[1]);
  }
  for (const Power& last : powers) {
    const Operands a(last);
    check(BN_mod_exp_mont_consttime(a.result.get(), a.base.get(), a.exponent.get(), a.modulus.get(),
                                    context.get(), nullptr),
          "exponentiation");
    a.deliver(last);
  }
}

// OpenSSL's own short exponentiation is not constant-time in the base, so this is on GMP.
void public_powers(std::span<const Power> powers) {
  for (const Power& job : powers) {
    const Modulus& modulus = job.modulus;
    const Number base = modulus.montgomery_multiply(job.base, modulus.r_squared());
    Number result = base;
    for (std::size_t bit = job.exponent_bits - 1; bit-- > 0;) {
      result = modulus.montgomery_multiply(result, result);
      if (job.exponent.bit(bit) != 0) result = modulus.montgomery_multiply(result, base);
    }
    job.result = modulus.montgomery_multiply(result, Number::of(1));
  }
}

}  // namespace

const ModexpEngine kOpenSslModexp{"openssl", secret_powers, public_powers};

}  // namespace qhsm
