#include "base/secret.hpp"

#include <sodium/utils.h>

#include <cstring>

namespace qhsm {

void wipe(void* memory, std::size_t size) noexcept {
  if (size != 0) explicit_bzero(memory, size);
}

bool same_secret(ByteView a, ByteView b) {
  return a.size() == b.size() && sodium_memcmp(a.data(), b.data(), a.size()) == 0;
}

void SecretBytes::append(ByteView more) {
  // Most appends are a few bytes, and each regrowth costs a wipe as well as a copy.
  if (bytes_.capacity() == 0 && !more.empty())
    bytes_.reserve(std::max<std::size_t>(256, more.size()));
  bytes_.insert(bytes_.end(), more.begin(), more.end());
}

void SecretBytes::resize(std::size_t size) {
  if (size < bytes_.size()) wipe(expose_for_write().subspan(size));
  bytes_.resize(size);
}

}  // namespace qhsm
