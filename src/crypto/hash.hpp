// Hashes and HMAC. Nothing here allocates, except digest_of, and all state is wiped on release.
#pragma once

#include <array>

#include "base/bytes.hpp"

namespace qhsm {

// `none` is for tables; every function here throws on it.
enum class Hash : std::uint8_t {
  none,
  md5,
  sha1,
  sha224,
  sha256,
  sha384,
  sha512,
  sha512_224,
  sha512_256,
  sha3_224,
  sha3_256,
  sha3_384,
  sha3_512,
};

inline constexpr std::size_t kMaxDigestSize = 64;

std::size_t digest_size(Hash hash);
std::size_t block_size(Hash hash);

// A copy carries on from the same point.
class Hasher {
 public:
  explicit Hasher(Hash hash);
  Hasher(const Hasher&) = default;
  Hasher& operator=(const Hasher&) = default;
  ~Hasher();

  Hash hash() const { return hash_; }
  Hasher& update(ByteView data);
  // Writes the digest to the front of `out`, cut short if `out` is, and returns what it wrote.
  // The object is then spent.
  MutableBytes finish(MutableBytes out);

 private:
  Hash hash_;
  alignas(8) std::array<std::uint8_t, 360> state_;
};

// The same for HMAC. It is as secret as its key.
class Hmac {
 public:
  Hmac(Hash hash, ByteView key);

  Hash hash() const { return inner_.hash(); }
  Hmac& update(ByteView data);
  MutableBytes finish(MutableBytes out);

 private:
  Hasher inner_;
  Hasher outer_;
};

// One call each, with `out` as for finish().
MutableBytes digest(Hash hash, ByteView data, MutableBytes out);
MutableBytes hmac(Hash hash, ByteView key, ByteView data, MutableBytes out);
Bytes digest_of(Hash hash, ByteView data);

// Fills `out`.
void shake256(ByteView data, MutableBytes out);

}  // namespace qhsm
