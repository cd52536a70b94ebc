// ECB and CBC. Between calls an operation holds back up to one block of its input.
#include "mechanism/parameter.hpp"
#include "mechanism/raw_cipher.hpp"
#include "mechanism/schemes.hpp"
#include "mechanism/unpadding.hpp"

namespace qhsm {
namespace {

class BlockOperation final : public Operation {
 public:
  BlockOperation(const Request& request, CipherMode mode, bool padded)
      : key_(request.key),
        mode_(mode),
        encrypts_(request.encrypts()),
        padded_(padded),
        block_(cipher_block_size(key_->type)),
        chain_size_(mode == CipherMode::cbc ? block_ : 0) {
    require_parameter(request.parameter.size() == chain_size_,
                      "CBC takes an IV of one block, and ECB takes no parameter");
    std::ranges::copy(request.parameter, chain_.begin());
  }

  void update(ByteView part, Output& out) override {
    const std::size_t pending = held_size_ + part.size();
    // The last block may hold padding, so it waits for the end.
    const std::size_t ready = padded_ && !encrypts_ && pending != 0 ? pending - 1 : pending;
    if (const auto room = out.reserve(whole_blocks(ready))) consume(part, *room);
  }

  void finish(ByteView last, Output& out) override {
    const std::size_t pending = held_size_ + last.size();
    if (padded_ && encrypts_) return pad_and_finish(last, pending, out);
    require(pending % block_ == 0 && (!padded_ || pending != 0), length_code(encrypts_),
            "the input is not a whole number of blocks");
    if (padded_) return unpad_and_finish(last, pending, out);
    update(last, out);
  }

 private:
  std::size_t whole_blocks(std::size_t size) const { return size - size % block_; }
  ByteView chain() const { return ByteView(chain_).first(chain_size_); }

  // The key is opened when there is a first block.
  RawCipher& cipher() {
    if (cipher_) return *cipher_;
    return cipher_.emplace(key_->type, mode_, direction_of(encrypts_),
                           Unshielded(key_->secret).expose(), chain());
  }

  // Fills `out` from the held bytes and then `part`, and holds what is left.
  void consume(ByteView part, MutableBytes out) {
    if (out.empty()) {
      std::ranges::copy(part, held_.expose_for_write().subspan(held_size_).begin());
      held_size_ += part.size();
      return;
    }
    // Everything that is needed later is copied first, since `out` may overwrite `part`.
    ByteView in = part.first(out.size() - held_size_);
    const std::size_t rest_size = part.size() - in.size();
    SecretArray<kMaxCipherBlock> rest;
    std::ranges::copy(part.last(rest_size), rest.expose_for_write().begin());
    if (held_size_ != 0) {
      if (!in.empty()) std::memmove(&out[held_size_], in.data(), in.size());
      std::ranges::copy(held_.expose().first(held_size_), out.begin());
      in = out;
    }
    RawCipher& started = cipher();
    if (!encrypts_) std::ranges::copy(in.last(chain_size_), chain_.begin());
    started.process(in, out);
    held_ = std::move(rest);
    held_size_ = rest_size;
  }

  void pad_and_finish(ByteView last, std::size_t pending, Output& out) {
    const auto room = out.reserve(whole_blocks(pending) + block_);
    if (!room) return;
    consume(last, room->first(whole_blocks(pending)));
    const MutableBytes block = held_.expose_for_write().first(block_);
    std::ranges::fill(block.subspan(held_size_), static_cast<std::uint8_t>(block_ - held_size_));
    cipher().process(block, room->last(block_));
  }

  // The last block is decrypted first, to know the length before anything changes.
  void unpad_and_finish(ByteView last, std::size_t pending, Output& out) {
    SecretBytes tail(chain());
    tail.append(held_.expose().first(held_size_));
    tail.append(last.last(std::min(last.size(), 2 * block_)));
    const MutableBytes block = tail.expose_for_write().last(block_);
    cipher().restart(tail.expose().last(2 * block_).first(block_));
    cipher().process(block, block);
    cipher().restart(chain());
    const std::size_t kept = checked_size(remove_pkcs7(block));

    const auto room = out.reserve(pending - block_ + kept);
    if (!room) return;
    consume(last, room->first(pending - block_));
    std::ranges::copy(block.first(kept), room->last(kept).begin());
  }

  std::shared_ptr<const Key> key_;
  CipherMode mode_;
  bool encrypts_;
  bool padded_;
  std::size_t block_;
  std::size_t chain_size_;
  // The IV; when decrypting, the last block that went in.
  std::array<std::uint8_t, kMaxCipherBlock> chain_{};
  std::optional<RawCipher> cipher_;
  SecretArray<kMaxCipherBlock> held_;
  std::size_t held_size_ = 0;
};

template <CipherMode kMode, bool kPadded>
std::unique_ptr<Operation> begin_blocks(const Request& request) {
  return std::make_unique<BlockOperation>(request, kMode, kPadded);
}

}  // namespace

constinit const Scheme kEcb{.uses = kEncrypts, .begin = begin_blocks<CipherMode::ecb, false>};
constinit const Scheme kCbc{.uses = kEncrypts | kWraps,
                            .begin = begin_blocks<CipherMode::cbc, false>,
                            .wrap_unit = cipher_block_size};
constinit const Scheme kCbcPad{.uses = kEncrypts | kWraps,
                               .begin = begin_blocks<CipherMode::cbc, true>};

}  // namespace qhsm
