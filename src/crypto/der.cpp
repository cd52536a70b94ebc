#include "crypto/der.hpp"

#include <openssl/asn1.h>
#include <openssl/objects.h>

#include "crypto/openssl.hpp"

namespace qhsm::der {
namespace {

constexpr std::uint8_t kZero[] = {0};

void expect(bool holds) { require(holds, CKR_DATA_INVALID, "the key is not well-formed DER"); }

}  // namespace

ByteView Reader::read(Tag tag) {
  expect(at(tag));
  const ErrorMark mark;
  const std::uint8_t* content = rest_.data();
  long size = 0;
  int number = 0, tag_class = 0;
  const int form = ASN1_get_object(&content, &size, &number, &tag_class, std::ssize(rest_));
  expect(form == 0 || form == V_ASN1_CONSTRUCTED);  // Else an error or an indefinite length.
  const ByteView found(content, static_cast<std::size_t>(size));
  rest_ = rest_.subspan(static_cast<std::size_t>(content - rest_.data()) + found.size());
  return found;
}

ByteView Reader::integer() { return without_leading_zeros(read(Tag::integer)); }

ByteView Reader::bit_string() {
  const ByteView content = read(Tag::bit_string);
  expect(!content.empty() && content.front() == 0);
  return content.subspan(1);
}

void Reader::finish() const { expect(rest_.empty()); }

Element::Element(Tag tag, std::initializer_list<ByteView> content) {
  std::size_t size = 0;
  for (const ByteView part : content) size += part.size();
  std::array<std::uint8_t, 8> head;
  std::uint8_t* end = head.data();
  const int bits = static_cast<int>(tag);
  ASN1_put_object(&end, (bits & V_ASN1_CONSTRUCTED) != 0, static_cast<int>(size),
                  bits & V_ASN1_PRIMITIVE_TAG, bits & V_ASN1_PRIVATE);
  bytes_.append({head.data(), end});
  for (const ByteView part : content) bytes_.append(part);
}

Element bit_string(ByteView bytes) { return {Tag::bit_string, {kZero, bytes}}; }

Element integer(ByteView unsigned_big_endian) {
  const ByteView digits = without_leading_zeros(unsigned_big_endian);
  const bool needs_sign = digits.empty() || digits.front() >= 0x80;
  return {Tag::integer, {ByteView(kZero).first(needs_sign ? 1 : 0), digits}};
}

ByteView oid_of(int nid) {
  const ASN1_OBJECT* object = check(OBJ_nid2obj(nid), "OBJ_nid2obj");
  return {OBJ_get0_data(object), OBJ_length(object)};
}

}  // namespace qhsm::der
