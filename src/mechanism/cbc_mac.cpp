#include "mechanism/cbc_mac.hpp"

#include <algorithm>

namespace qhsm {
namespace {

constexpr std::array<std::uint8_t, kMaxCipherBlock> kZeros{};

ByteView zero_block(CK_KEY_TYPE type) { return ByteView(kZeros).first(cipher_block_size(type)); }

// Multiplies by x in the field of the block's size.
void double_block(MutableBytes block) {
  const unsigned polynomial = block.size() == 16 ? 0x87 : 0x1b;
  const unsigned reduction = polynomial & (0U - (block[0] >> 7U));
  for (std::size_t i = 0; i + 1 < block.size(); ++i) {
    block[i] = static_cast<std::uint8_t>(block[i] << 1U | block[i + 1] >> 7U);
  }
  block.back() = static_cast<std::uint8_t>(unsigned{block.back()} << 1U ^ reduction);
}

}  // namespace

CbcMac::CbcMac(CK_KEY_TYPE type, ByteView key)
    : cipher_(type, CipherMode::cbc, Direction::encrypt, key, zero_block(type)),
      block_size_(cipher_block_size(type)) {}

void CbcMac::encrypt_zeros(MutableBytes block) {
  const ByteView zeros = ByteView(kZeros).first(block_size_);
  cipher_.process(zeros, block);
  cipher_.restart(zeros);
}

void CbcMac::update(ByteView data) {
  const MutableBytes held = held_.expose_for_write().first(block_size_);
  const std::size_t taken = std::min(data.size(), block_size_ - held_size_);
  std::ranges::copy(data.first(taken), held.subspan(held_size_).begin());
  held_size_ += taken;
  data = data.subspan(taken);
  if (data.empty()) return;

  cipher_.process(held, held);
  SecretArray<1024> discarded;
  while (data.size() > block_size_) {
    const std::size_t size =
        std::min(discarded.size(), (data.size() - 1) / block_size_ * block_size_);
    cipher_.process(data.first(size), discarded.expose_for_write().first(size));
    data = data.subspan(size);
  }
  std::ranges::copy(data, held.begin());
  held_size_ = data.size();
}

void CbcMac::fill_block() {
  if (held_size_ != 0) update(ByteView(kZeros).first(block_size_ - held_size_));
}

void CbcMac::finish(MutableBytes out) {
  fill_block();
  cipher_.process(last_block(), last_block());
  std::ranges::copy(last_block().first(out.size()), out.begin());
}

Cmac::Cmac(CK_KEY_TYPE type, ByteView key)
    : chain_(type, key), block_size_(cipher_block_size(type)) {
  const MutableBytes subkey = subkey_.expose_for_write().first(block_size_);
  chain_.encrypt_zeros(subkey);
  double_block(subkey);
}

void Cmac::finish(MutableBytes out) {
  const MutableBytes subkey = subkey_.expose_for_write().first(block_size_);
  if (chain_.last_block().size() != block_size_) {
    chain_.update(std::array<std::uint8_t, 1>{0x80});
    chain_.fill_block();
    double_block(subkey);
  }
  const MutableBytes last = chain_.last_block();
  for (std::size_t i = 0; i < last.size(); ++i) last[i] ^= subkey[i];
  chain_.finish(out);
}

}  // namespace qhsm
