// The little of DER that key files need. Unlike OpenSSL's templates, it leaves no unwiped copies.
#pragma once

#include "base/secret.hpp"

namespace qhsm::der {

enum class Tag : std::uint8_t {
  integer = 0x02,
  bit_string = 0x03,
  octet_string = 0x04,
  null = 0x05,
  oid = 0x06,
  printable_string = 0x13,
  sequence = 0x30,
  field0 = 0xa0,
  field1 = 0xa1,
};

// Views point into the input. Every call throws CKR_DATA_INVALID if the input does not match.
class Reader {
 public:
  explicit Reader(ByteView input) : rest_(input) {}

  ByteView rest() const { return rest_; }
  bool at(Tag tag) const { return !rest_.empty() && Tag{rest_.front()} == tag; }
  ByteView read(Tag tag);
  Reader enter(Tag tag = Tag::sequence) { return Reader(read(tag)); }
  // With no leading zeros. A missing sign byte, which some tokens omit, is forgiven.
  ByteView integer();
  ByteView bit_string();
  void finish() const;

 private:
  ByteView rest_;
};

// An encoded element, which may hold secrets.
class Element {
 public:
  Element(Tag tag, std::initializer_list<ByteView> content);
  operator ByteView() const { return bytes_.expose(); }
  SecretBytes take() { return std::move(bytes_); }

 private:
  SecretBytes bytes_;
};

inline Element sequence(std::initializer_list<ByteView> items) { return {Tag::sequence, items}; }
inline Element octet_string(ByteView bytes) { return {Tag::octet_string, {bytes}}; }
Element bit_string(ByteView bytes);
Element integer(ByteView unsigned_big_endian);

// The content of the object identifier with this number in OpenSSL's list.
ByteView oid_of(int nid);

}  // namespace qhsm::der
