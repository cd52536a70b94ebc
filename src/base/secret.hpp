// Containers for secrets that are in use. A key at rest between operations is Shielded instead.
#pragma once

#include <array>
#include <memory>
#include <utility>

#include "base/bytes.hpp"

namespace qhsm {

void wipe(void* memory, std::size_t size) noexcept;
inline void wipe(MutableBytes bytes) noexcept { wipe(bytes.data(), bytes.size()); }

// Takes the same time wherever the two differ. Their sizes are public.
bool same_secret(ByteView a, ByteView b);

template <class T>
struct WipingAllocator {
  using value_type = T;
  WipingAllocator() = default;
  template <class U>
  explicit WipingAllocator(const WipingAllocator<U>&) {}
  T* allocate(std::size_t count) { return std::allocator<T>().allocate(count); }
  void deallocate(T* memory, std::size_t count) noexcept {
    wipe(memory, count * sizeof(T));
    std::allocator<T>().deallocate(memory, count);
  }
  bool operator==(const WipingAllocator&) const = default;
};

// Move-only, wiped on release, with no `==` or `<<`. Searching for `expose` finds every use.
class SecretBytes {
 public:
  SecretBytes() = default;
  explicit SecretBytes(std::size_t size) : bytes_(size) {}
  explicit SecretBytes(ByteView bytes) : SecretBytes(bytes.size()) {
    std::copy(bytes.begin(), bytes.end(), bytes_.data());
  }
  SecretBytes(SecretBytes&&) noexcept = default;
  SecretBytes& operator=(SecretBytes&&) noexcept = default;

  SecretBytes clone() const { return SecretBytes(expose()); }
  std::size_t size() const { return bytes_.size(); }
  bool empty() const { return bytes_.empty(); }
  ByteView expose() const { return bytes_; }
  MutableBytes expose_for_write() { return bytes_; }

  void append(ByteView more);
  // Keeps the front; new bytes are zero.
  void resize(std::size_t size);

 private:
  std::vector<std::uint8_t, WipingAllocator<std::uint8_t>> bytes_;
};

// The same for a size known at compile time, with no allocation.
template <std::size_t Size>
class SecretArray {
 public:
  SecretArray() = default;
  SecretArray(SecretArray&& other) noexcept : bytes_(other.bytes_) { wipe(other.bytes_); }
  SecretArray& operator=(SecretArray&& other) noexcept {
    bytes_.swap(other.bytes_);
    return *this;
  }
  ~SecretArray() { wipe(bytes_); }

  static constexpr std::size_t size() { return Size; }
  std::span<const std::uint8_t, Size> expose() const { return bytes_; }
  std::span<std::uint8_t, Size> expose_for_write() { return bytes_; }

 private:
  alignas(16) std::array<std::uint8_t, Size> bytes_{};
};

}  // namespace qhsm
