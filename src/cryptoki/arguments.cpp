#include "cryptoki/arguments.hpp"

#include <cstring>

#include "object/schema.hpp"

namespace qhsm::cryptoki {
namespace {

constexpr CK_ULONG kMaxTemplateSize = 256;
constexpr CK_ULONG kMaxValueSize = CK_ULONG{15} << 20;
constexpr CK_ULONG kMaxMechanisms = 4096;

// Callers' values need not be aligned.
template <class T>
std::vector<T> elements_of(const CK_ATTRIBUTE& given, std::size_t at_least, std::size_t at_most) {
  const std::size_t count = given.ulValueLen / sizeof(T);
  if (given.ulValueLen % sizeof(T) != 0 || count < at_least || count > at_most) {
    refuse_attribute(CKR_ATTRIBUTE_VALUE_INVALID, given.type, "has the wrong length");
  }
  std::vector<T> elements(count);
  if (count != 0) std::memcpy(elements.data(), given.pValue, given.ulValueLen);
  return elements;
}

Attributes read_template(std::span<const CK_ATTRIBUTE> given, bool is_nested);

Attribute read_attribute(const CK_ATTRIBUTE& given, bool is_nested) {
  if ((given.pValue == nullptr && given.ulValueLen != 0) || given.ulValueLen > kMaxValueSize) {
    refuse_attribute(CKR_ATTRIBUTE_VALUE_INVALID, given.type, "is null, or larger than 15 MiB");
  }
  // One that no object has is kept as bytes: it matches no search and fails every validation.
  const std::optional<Kind> kind = kind_of(given.type);
  switch (kind.value_or(Kind::bytes)) {
    case Kind::boolean:
      return Attribute::of_flag(given.type, elements_of<CK_BBOOL>(given, 1, 1)[0] != CK_FALSE);
    case Kind::number:
      return Attribute::of_number(given.type, elements_of<CK_ULONG>(given, 1, 1)[0]);
    case Kind::mechanisms:
      return Attribute::of_mechanisms(given.type,
                                      elements_of<CK_MECHANISM_TYPE>(given, 0, kMaxMechanisms));
    case Kind::attributes:
      if (is_nested) refuse_attribute(CKR_ATTRIBUTE_VALUE_INVALID, given.type, "nests too deep");
      return Attribute::of_attributes(
          given.type, read_template(elements_of<CK_ATTRIBUTE>(given, 0, kMaxTemplateSize), true));
    default:
      return Attribute::of_bytes(given.type, bytes_at(given.pValue, given.ulValueLen));
  }
}

Attributes read_template(std::span<const CK_ATTRIBUTE> given, bool is_nested) {
  Attributes attributes;
  for (const CK_ATTRIBUTE& attribute : given) {
    attributes.agree(read_attribute(attribute, is_nested));
  }
  return attributes;
}

// Sets the length; true if the value is to be written too.
bool make_room(CK_ATTRIBUTE& out, std::size_t size, CK_RV& rv) {
  const bool is_short = out.pValue != nullptr && out.ulValueLen < size;
  out.ulValueLen = is_short ? CK_UNAVAILABLE_INFORMATION : size;
  if (is_short) rv = CKR_BUFFER_TOO_SMALL;
  return out.pValue != nullptr && !is_short;
}

template <class T>
CK_RV write_value(std::span<const T> value, CK_ATTRIBUTE& out) {
  CK_RV rv = CKR_OK;
  if (make_room(out, value.size_bytes(), rv) && !value.empty()) {
    std::memcpy(out.pValue, value.data(), value.size_bytes());
  }
  return rv;
}

CK_RV write_template(const Attributes& nested, CK_ATTRIBUTE& out) {
  CK_RV rv = CKR_OK;
  if (!make_room(out, nested.size() * sizeof(CK_ATTRIBUTE), rv)) return rv;
  auto* element = static_cast<CK_ATTRIBUTE*>(out.pValue);
  for (const Attribute& attribute : nested) {
    element->type = attribute.type();
    rv = std::max(rv, write_attribute(attribute, *element++));
  }
  return rv;
}

}  // namespace

void write_text(std::string_view text, MutableBytes field) {
  std::ranges::fill(field, ' ');
  std::ranges::copy(bytes_of(text.substr(0, field.size())), field.begin());
}

Attributes template_at(CK_ATTRIBUTE* first, CK_ULONG count) {
  require(count <= kMaxTemplateSize, CKR_ARGUMENTS_BAD, "a template has over 256 attributes");
  return read_template(array_at(first, count), false);
}

CK_RV write_attribute(const Attribute& attribute, CK_ATTRIBUTE& out) {
  switch (attribute.kind()) {
    case Kind::boolean:
      return write_value<CK_BBOOL>(std::array{static_cast<CK_BBOOL>(attribute.flag())}, out);
    case Kind::number:
      return write_value<CK_ULONG>(std::array{attribute.number()}, out);
    case Kind::mechanisms:
      return write_value<CK_MECHANISM_TYPE>(attribute.mechanisms(), out);
    case Kind::attributes:
      return write_template(attribute.attributes(), out);
    default:
      return write_value(attribute.bytes(), out);
  }
}

}  // namespace qhsm::cryptoki
