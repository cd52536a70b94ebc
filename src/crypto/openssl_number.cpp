#include "crypto/openssl_number.hpp"

namespace qhsm {

// OpenSSL drops leading zeros as it reads a number, and then works over the limbs that are left. So
// this reads the value under a leading 1, and swaps all but that into a number of the full width.
Bignum to_secret_bignum(const Number& value, std::size_t bits) {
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

Number to_number(const BIGNUM& value, std::size_t bits) {
  SecretBytes bytes((bits + 7) / 8);
  check(BN_bn2binpad(&value, bytes.expose_for_write().data(), static_cast<int>(bytes.size())),
        "BN_bn2binpad");
  return Number::from_bytes(bytes.expose());
}

void wipe_freed_scalars(std::size_t size) {
  std::array<Owned<void, free>, 16> blocks;
  for (auto& block : blocks) {
    block.reset(malloc(size + 1));
    if (block) wipe(block.get(), size + 1);
  }
}

void wipe_freed_moduli() {
  std::array<Owned<BN_MONT_CTX, BN_MONT_CTX_free>, 4> contexts;
  for (auto& context : contexts) context.reset(BN_MONT_CTX_new());
}

}  // namespace qhsm
