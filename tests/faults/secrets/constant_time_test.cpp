// Secrets steer no branch, no address and no running time.
#include <chrono>
#include <cmath>
#include <random>

#include "crypto/keys.hpp"
#include "crypto/modexp/engine.hpp"
#include "crypto/modexp/kernel.hpp"
#include "crypto/random_number.hpp"
#include "support/module.hpp"
#include "support/process.hpp"

namespace qhsm::test {
namespace {

constexpr int kLeakFound = 9;

Finished run_poisoned(const std::string& name) {
  static const SecretBytes key = to_pkcs8(generate_key_pair({{}, long_mode() ? 4096U : 2048U}));
  return run({"valgrind", "--quiet", "--error-exitcode=" + std::to_string(kLeakFound),
              required_env("QHSM_TEST_POISONED"), name},
             std::string(text_of(key.expose())));
}

TEST(Poisoned, SecretsSteerNothing) {
  for (const char* name : {"crt", "emulated_ifma", "scalars", "padding"}) {
    const Finished result = run_poisoned(name);
    EXPECT_EQ(result.status, 0) << name << "\n" << result.err;
  }
}

TEST(Poisoned, PlantedLeaksAreFound) {
  for (const char* name : {"crt_and_a_branch", "scalars_and_an_index", "padding_and_a_branch"}) {
    const Finished result = run_poisoned(name);
    EXPECT_EQ(result.status, kLeakFound) << name << "\n" << result.err;
  }
}

// An operation on two kinds of input. `prepare` is not timed, and puts either kind in one place.
struct Experiment {
  std::function<void(bool special)> prepare;
  std::function<void()> operation;
};

// The two kinds are timed back to back, in random order. With no leak, which was slower is a coin
// toss whatever else the machine is doing; this gives the excess in standard deviations.
double sign_test(const Experiment& experiment, int pairs, std::mt19937& random) {
  const auto time = [&](bool special) {
    experiment.prepare(special);
    const auto start = std::chrono::steady_clock::now();
    experiment.operation();
    return std::chrono::steady_clock::now() - start;
  };
  int excess = 0;
  for (int i = 0; i < pairs; ++i) {
    const bool special_first = random() % 2 == 0;
    const auto first = time(special_first), second = time(!special_first);
    if (first != second) excess += (first > second) == special_first ? 1 : -1;
  }
  return excess / std::sqrt(pairs);
}

// A leak must show twice, in the same direction.
bool leaks(const Experiment& experiment, int pairs) {
  std::mt19937 random(7);
  if (long_mode()) pairs *= 20;
  const double first = sign_test(experiment, pairs, random);
  return std::abs(first) > 5 && std::copysign(1, first) * sign_test(experiment, pairs, random) > 5;
}

// Work that takes about as long as `count` products of two 1024-bit numbers.
void planted_delay(int count) {
  static const Number factor = random_bits(1024);
  for (int i = 0; i < count; ++i) (void)(factor * factor);
}

class ModexpTiming : public testing::TestWithParam<const modexp::Kernel*> {
 protected:
  static constexpr std::size_t kBits = 128;

  // Sets `target` to `special`, or to a random value. Both kinds take the same steps to get there.
  Experiment varying(Number& target, std::size_t bits, const Number& special) {
    return {[&target, bits, special](bool is_special) {
              const Number choices[] = {random_bits(bits), special.resized(target.width())};
              std::ranges::copy(choices[is_special].limbs(), target.limbs().begin());
            },
            [this] { exponentiate(); }};
  }

  void exponentiate() {
    const Power job{modulus, base, exponent, kBits, result};
#ifdef __x86_64__
    if (GetParam() != nullptr) {
      return modexp::run_on_kernel(*GetParam(), std::array{job, job}, modexp::Exponent::secret);
    }
#endif
    modexp::run_on_openssl(std::array{job, job}, modexp::Exponent::secret);
  }

  Modulus modulus{random_prime(1024)};
  Number base = random_bits(1023), exponent = random_bits(kBits), result;
};

TEST_P(ModexpTiming, DoesNotShowTheExponentOrTheBase) {
  EXPECT_FALSE(leaks(varying(exponent, kBits, Number::of(3)), 1500));
  exponent = random_bits(kBits);
  EXPECT_FALSE(leaks(varying(base, 1023, Number::of(3)), 1500));
}

TEST_P(ModexpTiming, APlantedLeakIsFound) {
  Experiment experiment = varying(exponent, kBits, Number::of(3));
  experiment.operation = [&] {
    exponentiate();
    if (!exponent.fits(64)) planted_delay(8);
  };
  EXPECT_TRUE(leaks(experiment, 1500));
}

std::vector<const modexp::Kernel*> native_paths() {
  std::vector<const modexp::Kernel*> paths = {nullptr};
  std::ranges::copy(modexp::usable_kernels(), std::back_inserter(paths));
  return paths;
}

INSTANTIATE_TEST_SUITE_P(, ModexpTiming, testing::ValuesIn(native_paths()), [](const auto& path) {
  return std::string(path.param != nullptr ? path.param->name : "openssl");
});

class DecryptionTiming : public ModuleTest {
 protected:
  // Compares ciphertexts whose plaintext starts with `special` to those that start with `usual`.
  // The rest of each is random and has no zero, but for one before a message of 0 to 117 bytes.
  // Made-up messages have those lengths too. The caller is told the length, and copying shows it.
  Experiment comparing(CK_MECHANISM how, const Bytes& usual, const Bytes& special) {
    const KeyHandles keys = session.generate_rsa(1024);
    return {[=, this](bool is_special) {
              Bytes block = to_bytes(random_bits(1024).to_secret(128).expose());
              for (std::uint8_t& byte : block) byte |= 1;
              block[127 - lengths() % 118] = 0;
              std::ranges::copy(is_special ? special : usual, block.begin());
              std::ranges::copy(session.encrypt(mechanism(CKM_RSA_X_509), keys.public_key, block),
                                ciphertext.begin());
              was_special = is_special;
            },
            [=, this]() mutable {
              CK_ULONG size = plain.size();
              must(p11().C_DecryptInit(session, &how, keys.private_key), "C_DecryptInit");
              p11().C_Decrypt(session, ciphertext.data(), ciphertext.size(), plain.data(), &size);
            }};
  }

  std::array<CK_BYTE, 128> ciphertext, plain;
  std::mt19937 lengths{11};
  bool was_special = false;
};

TEST_F(DecryptionTiming, DoesNotShowBadPkcs1Padding) {
  EXPECT_FALSE(leaks(comparing(mechanism(CKM_RSA_PKCS), {0, 2}, {1, 7}), 2000));
  EXPECT_FALSE(leaks(comparing(mechanism(CKM_RSA_PKCS), {0, 2}, Bytes(40)), 2000));
}

// Manger's attack needs to know whether the first byte is zero.
TEST_F(DecryptionTiming, DoesNotShowHowOaepFailed) {
  CK_RSA_PKCS_OAEP_PARAMS oaep{CKM_SHA256, CKG_MGF1_SHA256, CKZ_DATA_SPECIFIED};
  EXPECT_FALSE(leaks(comparing(mechanism(CKM_RSA_PKCS_OAEP, oaep), {1}, {0}), 2000));
}

TEST_F(DecryptionTiming, APlantedLeakIsFound) {
  Experiment experiment = comparing(mechanism(CKM_RSA_PKCS), {0, 2}, {1, 7});
  experiment.operation = [&, decrypt = experiment.operation] {
    decrypt();
    if (was_special) planted_delay(8);
  };
  EXPECT_TRUE(leaks(experiment, 2000));
}

}  // namespace
}  // namespace qhsm::test
