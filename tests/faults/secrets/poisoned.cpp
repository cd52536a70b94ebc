// Runs one piece of code on secrets that Valgrind takes for uninitialised memory, so that it
// reports each branch or address that depends on them. Usage: valgrind poisoned NAME <RSA_PKCS8
#include <sched.h>
#include <valgrind/memcheck.h>

#include <map>

#include "crypto/declassify.hpp"
#include "crypto/modexp/engine.hpp"
#include "crypto/random_number.hpp"
#include "crypto/rsa.hpp"
#include "crypto/weierstrass.hpp"
#include "mechanism/rsa_padding.hpp"
#include "mechanism/unpadding.hpp"
#include "support/temp_dir.hpp"
#include "unit/crypto/emulated_ifma.hpp"

void qhsm::mark_public(void* memory, std::size_t size) { VALGRIND_MAKE_MEM_DEFINED(memory, size); }

namespace qhsm::test {
namespace {

template <class T>
void poison(std::span<T> secret) {
  VALGRIND_MAKE_MEM_UNDEFINED(secret.data(), secret.size_bytes());
}

Number poisoned(Number number) {
  poison(number.limbs());
  return number;
}

Bytes poisoned_bytes(std::size_t size) {
  Bytes bytes(size, 1);
  poison(MutableBytes(bytes));
  return bytes;
}

// The result of CRT on a secret key and a secret block.
Bytes crt() {
  const KeyPair pair = from_pkcs8(bytes_of(read_file("/dev/stdin")));
  const SecretBytes packed = RsaCrt::pack(pair);
  poison(packed.expose());
  const Bytes block = poisoned_bytes(pair.public_key.modulus.size());
  Bytes result(block.size());
  RsaCrt(pair).apply(packed.expose(), block, result);
  return result;
}

void emulated_ifma() {
#ifdef __x86_64__
  const Modulus open(Bytes(128, 0xfd));
  const Modulus m(poisoned(open.value()), poisoned(open.r_squared()), open.bits());
  const Number base = poisoned(random_bits(1000)), exponent = poisoned(random_bits(40));
  Number result;
  const Power job{m, base, exponent, 40, result};
  modexp::run_on_kernel(kEmulatedIfma, std::array{job, job, job}, modexp::Exponent::secret);
  const Number known = random_bits(1000);
  const Comb comb = modexp::comb_of(open, known, 40);
  const Power combed{open, known, exponent, 40, result, &comb};
  modexp::run_on_kernel(kEmulatedIfma, std::array{combed, combed, combed},
                        modexp::Exponent::secret);
#endif
}

// What ECDSA and the threshold protocols do with a nonce, a key and a share.
Number scalars() {
  const Modulus& q = WeierstrassCurve::of(Curve::p256).order();
  const Number x = q.reduce(poisoned(random_bits(512)));
  const Number k = candidate_below(q, poisoned_bytes(32)).value();
  const Number inverse = q.blinded_inverse(k, x).value();
  return q.subtract(q.multiply(inverse, q.add(x, k)), q.reduce(x * k + x - k));
}

std::size_t padding() {
  const Bytes key = poisoned_bytes(32), ciphertext(256, 2);
  Bytes block = poisoned_bytes(256);
  remove_pkcs7(ByteView(block).first(16));
  remove_oaep({Hash::sha256, Bytes(32)}, block);
  remove_pkcs1_of_size(key, ciphertext, block, 32);
  return remove_pkcs1(key, ciphertext, block);
}

// The planted leaks use the results, which also shows that the poison reaches them.
void branch_on(std::size_t secret) {
  if (secret % 2 == 1) sched_yield();
}

void index_with(std::size_t secret) {
  [[maybe_unused]] static volatile char table[256];
  table[secret % 256] = 1;
}

const std::map<std::string_view, void (*)()> kRuns = {
    {"crt", [] { crt(); }},
    {"emulated_ifma", emulated_ifma},
    {"scalars", [] { scalars(); }},
    {"padding", [] { padding(); }},
    {"crt_and_a_branch", [] { branch_on(crt().back()); }},
    {"scalars_and_an_index", [] { index_with(scalars().limbs()[0]); }},
    {"padding_and_a_branch", [] { branch_on(padding()); }},
};

}  // namespace
}  // namespace qhsm::test

int main(int count, char** arguments) {
  if (count != 2 || !RUNNING_ON_VALGRIND) return 2;
  qhsm::test::kRuns.at(arguments[1])();
}
