#include "crypto/modexp/engine.hpp"
#include "crypto/openssl_number.hpp"

namespace qhsm::modexp {
namespace {

struct Operands {
  explicit Operands(const Power& job)
      : base(to_secret_bignum(job.base, job.modulus.bits())),
        exponent(to_secret_bignum(job.exponent, std::max<std::size_t>(job.exponent_bits, 1))),
        modulus(to_secret_bignum(job.modulus.value(), job.modulus.bits())) {}

  void deliver(const Power& job) const { job.result = to_number(*result, job.modulus.bits()); }

  Bignum base, exponent, modulus;
  Bignum result = new_bignum();
};

void secret_powers(std::span<const Power> powers) {
  const OnExit clean_up(wipe_freed_moduli);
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
  for (const Power& job : powers) job.result = job.modulus.raise_to_public(job.base, job.exponent);
}

}  // namespace

void run_on_openssl(std::span<const Power> powers, Exponent exponent) {
  (exponent == Exponent::secret ? secret_powers : public_powers)(powers);
}

}  // namespace qhsm::modexp
