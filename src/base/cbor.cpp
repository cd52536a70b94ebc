#include "base/cbor.hpp"

#include <cbor.h>

namespace qhsm {
namespace {

using Head = std::array<std::uint8_t, 9>;

void append_head(SecretBytes& buffer, auto encode, auto argument) {
  Head head;
  buffer.append({head.data(), encode(argument, head.data(), head.size())});
}

enum class Kind { other, uint, bytes, text, array, boolean };

struct Item {
  Kind kind = Kind::other;
  std::uint64_t number = 0;  // The value, count or length.
  ByteView content;
};

template <Kind Found, class Number>
void on_number(void* item, Number number) {
  *static_cast<Item*>(item) = {Found, number, {}};
}

template <Kind Found, class Size>
void on_string(void* item, cbor_data data, Size size) {
  *static_cast<Item*>(item) = {Found, size, {data, size}};
}

const cbor_callbacks& callbacks() {
  static const cbor_callbacks table = [] {
    cbor_callbacks all = cbor_empty_callbacks;
    all.uint8 = on_number<Kind::uint>;
    all.uint16 = on_number<Kind::uint>;
    all.uint32 = on_number<Kind::uint>;
    all.uint64 = on_number<Kind::uint>;
    all.array_start = on_number<Kind::array>;
    all.boolean = on_number<Kind::boolean>;
    all.byte_string = on_string<Kind::bytes>;
    all.string = on_string<Kind::text>;
    return all;
  }();
  return table;
}

void expect(bool holds, const char* why) {
  if (!holds) throw MalformedCbor(why);
}

Item next(ByteView& rest, Kind kind) {
  expect(!rest.empty(), "malformed data: it ends early");
  Item item;
  const auto result = cbor_stream_decode(rest.data(), rest.size(), &callbacks(), &item);
  // libcbor's own length check can wrap around on a 64-bit length.
  expect(result.status == CBOR_DECODER_FINISHED && result.read <= rest.size() &&
             item.content.size() < rest.size(),
         "malformed data: an item is cut short or invalid");
  expect(item.kind == kind, "malformed data: an item has the wrong type");
  Head shortest;
  expect(result.read - item.content.size() ==
             cbor_encode_uint(item.number, shortest.data(), shortest.size()),
         "malformed data: an item is not in its shortest form");
  rest = rest.subspan(result.read);
  return item;
}

}  // namespace

CborWriter& CborWriter::array(std::size_t count) {
  append_head(buffer_, cbor_encode_array_start, count);
  return *this;
}

CborWriter& CborWriter::uint(std::uint64_t number) {
  append_head(buffer_, cbor_encode_uint, number);
  return *this;
}

CborWriter& CborWriter::boolean(bool flag) {
  append_head(buffer_, cbor_encode_bool, flag);
  return *this;
}

CborWriter& CborWriter::bytes(ByteView view) {
  append_head(buffer_, cbor_encode_bytestring_start, view.size());
  buffer_.append(view);
  return *this;
}

CborWriter& CborWriter::text(std::string_view view) {
  append_head(buffer_, cbor_encode_string_start, view.size());
  buffer_.append(bytes_of(view));
  return *this;
}

std::size_t CborReader::array() {
  const std::uint64_t count = next(rest_, Kind::array).number;
  expect(count <= rest_.size(), "malformed data: an array is longer than its input");
  return count;
}

void CborReader::array_of(std::size_t count) {
  expect(array() == count, "malformed data: an array has the wrong length");
}

std::uint64_t CborReader::uint(std::uint64_t at_most) {
  const std::uint64_t number = next(rest_, Kind::uint).number;
  expect(number <= at_most, "malformed data: a number is out of range");
  return number;
}

bool CborReader::boolean() { return next(rest_, Kind::boolean).number != 0; }

ByteView CborReader::bytes() { return next(rest_, Kind::bytes).content; }

ByteView CborReader::bytes_of_size(std::size_t size) {
  const ByteView content = bytes();
  expect(content.size() == size, "malformed data: a string has the wrong length");
  return content;
}

std::string_view CborReader::text() { return text_of(next(rest_, Kind::text).content); }

void CborReader::finish() const { expect(rest_.empty(), "malformed data: bytes follow its end"); }

}  // namespace qhsm
