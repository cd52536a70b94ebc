#pragma once

#include <algorithm>

#include "base/error.hpp"
#include "base/secret.hpp"

namespace qhsm {

// The most that is kept of an input that comes in parts.
inline constexpr std::size_t kMaxCollected = std::size_t{1} << 30;

// Keeps the parts of an input that an algorithm needs whole. One that comes whole is not copied.
class Collector {
 public:
  // More than `limit` bytes in parts throw `too_long`.
  Collector(std::size_t limit, CK_RV too_long) : limit_(limit), too_long_(too_long) {}

  Collector(const Collector&) = delete;
  Collector& operator=(const Collector&) = delete;
  ~Collector() { wipe(bytes_.get(), written_); }

  std::size_t size() const { return size_; }

  void add(ByteView part) {
    place(part);
    size_ += part.size();
  }

  // The parts and then `last`, which is not kept, so a length query may call this too.
  ByteView with(ByteView last) {
    if (size_ == 0) return last;
    place(last);
    return {bytes_.get(), size_ + last.size()};
  }

  // The memory behind what with() gave, for work in place.
  MutableBytes room() { return {bytes_.get(), written_}; }

 private:
  void place(ByteView part) {
    require(part.size() <= limit_ - size_, too_long_, "the input is too long for the mechanism");
    const std::size_t end = size_ + part.size();
    if (end > capacity_) grow(std::min(limit_, std::max(end, 4 * capacity_)));
    std::ranges::copy(part, bytes_.get() + size_);
    written_ = std::max(written_, end);
  }

  // Unlike SecretBytes, this never touches the spare room, which therefore costs no memory.
  void grow(std::size_t capacity) {
    auto larger = std::make_unique_for_overwrite<std::uint8_t[]>(capacity);
    std::copy_n(bytes_.get(), size_, larger.get());
    wipe(bytes_.get(), std::exchange(written_, size_));
    bytes_ = std::move(larger);
    capacity_ = capacity;
  }

  std::unique_ptr<std::uint8_t[]> bytes_;
  std::size_t capacity_ = 0;
  std::size_t written_ = 0;  // The parts, and the longest `last`.
  std::size_t size_ = 0;
  std::size_t limit_;
  CK_RV too_long_;
};

}  // namespace qhsm
