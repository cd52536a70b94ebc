// Every implementation of modexp that this CPU can run or emulate, against OpenSSL's plainest.
#include <gtest/gtest.h>

#include "crypto/modexp/engine.hpp"
#include "emulated_ifma.hpp"
#include "support.hpp"
#include "support/expect_rv.hpp"
#include "support/process.hpp"

namespace qhsm::test {
namespace {

using modexp::Exponent;
using modexp::Kernel;

struct Case {
  Modulus modulus;
  Number base, exponent;
  std::size_t bits;
  std::optional<Comb> comb = std::nullopt;

  Case combed() const {
    return {modulus, base, exponent, bits, modexp::comb_of(modulus, base, bits)};
  }
};

// The parameter is null for the OpenSSL path.
class Modexp : public testing::TestWithParam<const Kernel*> {
 protected:
  static void expect_right(const std::vector<Case>& cases, Exponent exponent = Exponent::secret) {
    std::vector<Number> results(cases.size());
    std::vector<Power> jobs;
    jobs.reserve(cases.size());
    for (const Case& c : cases) {
      jobs.push_back({c.modulus, c.base, c.exponent, c.bits, results[jobs.size()],
                      c.comb ? &*c.comb : nullptr});
    }
#ifdef __x86_64__
    if (GetParam() != nullptr) modexp::run_on_kernel(*GetParam(), jobs, exponent);
#endif
    if (GetParam() == nullptr) modexp::run_on_openssl(jobs, exponent);
    for (const Power& job : jobs) {
      const Number& m = job.modulus.value();
      ASSERT_EQ(hex_of(job.result), by_openssl(BN_mod_exp_simple, job.base, job.exponent, m))
          << job.modulus.bits() << " bits, stream " << &job - jobs.data();
      ASSERT_EQ(job.result.width(), m.width());
    }
  }

  Case seeded(std::size_t modulus_bits, std::size_t exponent_bits) {
    Modulus modulus = seeded_modulus(random_, modulus_bits);
    Number base = modulus.reduce(seeded_number(random_, modulus_bits));
    return {std::move(modulus), std::move(base), seeded_number(random_, exponent_bits),
            exponent_bits};
  }

  std::mt19937_64 random_{6};
};

// Three at a time make one pass of two streams and one of a single stream.
TEST_P(Modexp, IsRightAtEveryWidth) {
  for (int round = 0; round < (long_mode() ? 30 : 1); ++round) {
    for (std::size_t bits = 64; bits <= 8192 + 256; bits += 64) {
      expect_right({seeded(bits, 20), seeded(bits - random_() % 63, 19), seeded(bits, 13)});
    }
  }
}

TEST_P(Modexp, IsRightWhereCarriesRunFarthest) {
  const Number one = Number::of(1);
  // The last sizes are the greatest for each length of digit in the AVX2 kernel.
  for (const std::size_t bits : {512, 1024, 1536, 2048, 3072, 4096, 8192, 3456, 3520, 6784, 6848}) {
    const Modulus full(Number::power_of_two(bits) - one),
        sparse(Number::power_of_two(bits - 1) + one);
    const Modulus short_top(Number::power_of_two(bits - 63) - one);
    std::vector<Case> cases;
    for (const Modulus* m : {&full, &sparse, &short_top}) {
      for (const Number& base : {Number::of(0), one, m->value() - one, m->value() - Number::of(2),
                                 Number::power_of_two(bits - 64) - one}) {
        cases.push_back({*m, base, Number::of(0xf3), 8});
      }
    }
    expect_right(cases);
    for (const Case& alone : cases) expect_right({alone}, Exponent::known);
  }
}

TEST_P(Modexp, TakesAnyExponentBelowItsWidth) {
  for (const std::size_t bits : {0, 1, 4, 5, 6, 63, 64, 65, 500, 501, 1024, 2227}) {
    std::vector cases(5, seeded(1024, bits));
    cases[0].exponent = Number::of(0);
    cases[1].exponent = Number::power_of_two(bits) - Number::of(1);
    cases[2].exponent = Number::of(bits == 0 ? 0 : 1);
    cases[3].base = Number::of(0);
    expect_right(cases);
    for (Case& c : cases) c = c.combed();
    expect_right(cases);
  }
  expect_right({seeded(512, kMaxExponentBits)});
}

TEST_P(Modexp, IsRightAtTheSizesOfRealKeys) {
  for (const std::size_t bits : {512, 1024, 1536, 2048}) {
    expect_right({seeded(bits, bits), seeded(bits, bits)});
  }
  expect_right({seeded(2048, 2227)});
  if (long_mode()) expect_right({seeded(4096, 4096), seeded(4096, 4096), seeded(8192, 8192)});
}

TEST_P(Modexp, KeepsUnlikeNeighboursApart) {
  std::vector cases = {seeded(1024, 17), seeded(2048, 17), seeded(2048, 17), seeded(2048, 300),
                       seeded(3, 17)};
  expect_right(cases);
  for (Case& c : cases) c.exponent.limbs().back() |= Limb{1} << ((c.bits - 1) % kLimbBits);
  expect_right(cases, Exponent::known);
  cases[2].exponent = cases[1].exponent;
  expect_right(cases, Exponent::known);
}

TEST_P(Modexp, PairsOnlyCombsOfOneSpacing) {
  expect_right({seeded(2048, 300).combed(), seeded(2048, 301).combed(), seeded(2048, 300).combed(),
                seeded(2048, 310).combed(), seeded(2048, 310), seeded(2048, 310).combed(),
                seeded(4096, 300).combed(), seeded(4096, 300).combed(), seeded(64, 9).combed()});
}

std::vector<const Kernel*> all_paths() {
  std::vector<const Kernel*> paths = {nullptr};
  for (const Kernel* kernel : modexp::usable_kernels()) paths.push_back(kernel);
#ifdef __x86_64__
  paths.push_back(&kEmulatedIfma);
#endif
  return paths;
}

INSTANTIATE_TEST_SUITE_P(, Modexp, testing::ValuesIn(all_paths()), [](const auto& path) {
  return std::string(path.param != nullptr ? path.param->name : "openssl");
});

TEST(ModexpLimits, OperandsOutOfRangeAreRefused) {
  const Modulus modulus(Number::of(101));
  const Number two = Number::of(2);
  EXPECT_EQ(hex_of(power(modulus, two, Number::of(7), 3)), "1b");
  EXPECT_EQ(hex_of(public_power(modulus, two, Number::of(0))), "01");
  EXPECT_EQ(rv_of([&] { power(modulus, modulus.value(), two, 8); }), CKR_ARGUMENTS_BAD);
  EXPECT_EQ(rv_of([&] { power(modulus, two, Number::of(8), 3); }), CKR_ARGUMENTS_BAD);
  EXPECT_EQ(rv_of([&] { power(modulus, two, two, kMaxExponentBits + 1); }), CKR_ARGUMENTS_BAD);
  const Comb narrow = modexp::comb_of(modulus, two, 8);
  Number result;
  EXPECT_EQ(rv_of([&] { power(std::array{Power{modulus, two, two, 11, result, &narrow}}); }),
            CKR_ARGUMENTS_BAD);
}

}  // namespace
}  // namespace qhsm::test
