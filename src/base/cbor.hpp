// Deterministic CBOR (RFC 8949, 4.2.1) for records and messages: integers, strings, booleans and
// arrays whose fields go by position. Nothing builds a tree, so a declared size never allocates and
// nesting is only as deep as the code that reads it.
#pragma once

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "base/secret.hpp"

namespace qhsm {

// Its buffer is wiped, so it may be given secrets.
class CborWriter {
 public:
  // The next `count` items are the array's.
  CborWriter& array(std::size_t count);
  CborWriter& uint(std::uint64_t number);
  CborWriter& boolean(bool flag);
  CborWriter& bytes(ByteView view);
  CborWriter& text(std::string_view view);

  ByteView view() const { return buffer_.expose(); }
  Bytes to_bytes() const { return qhsm::to_bytes(view()); }
  SecretBytes take_secret() { return std::move(buffer_); }

 private:
  SecretBytes buffer_;
};

struct MalformedCbor : Error {
  explicit MalformedCbor(const char* why) : Error(CKR_DEVICE_ERROR, why) {}
};

// Reads items in order; views point into the input. Every call throws MalformedCbor if the next
// item has another type, is cut short, is out of range or is not in its shortest form.
class CborReader {
 public:
  explicit CborReader(ByteView input) : rest_(input) {}

  // The number of items, which is never more than the bytes that remain.
  std::size_t array();
  void array_of(std::size_t count);
  std::uint64_t uint(std::uint64_t at_most = UINT64_MAX);
  bool boolean();
  ByteView bytes();
  ByteView bytes_of_size(std::size_t size);
  std::string_view text();
  // Requires that nothing is left.
  void finish() const;

 private:
  ByteView rest_;
};

}  // namespace qhsm
