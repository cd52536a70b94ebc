#include "object/attributes.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace qhsm {
namespace {

// The compiler inlines this, as it does not a pointer to the member.
constexpr auto kType = [](const Attribute& attribute) { return attribute.type(); };

}  // namespace

Attribute::Attribute(CK_ATTRIBUTE_TYPE type, Kind kind, std::uint64_t number, ByteView bytes)
    : type_(type), kind_(kind), number_(number), bytes_(bytes.begin(), bytes.end()) {}

Attribute Attribute::of_flag(CK_ATTRIBUTE_TYPE type, bool flag) {
  return {type, Kind::boolean, flag ? 1U : 0U, {}};
}

Attribute Attribute::of_number(CK_ATTRIBUTE_TYPE type, CK_ULONG number) {
  // "Unavailable" is all ones at any width of CK_ULONG.
  return {type, Kind::number, number == CK_UNAVAILABLE_INFORMATION ? UINT64_MAX : number, {}};
}

Attribute Attribute::of_bytes(CK_ATTRIBUTE_TYPE type, ByteView bytes) {
  return {type, Kind::bytes, 0, bytes};
}

Attribute Attribute::of_mechanisms(CK_ATTRIBUTE_TYPE type,
                                   std::span<const CK_MECHANISM_TYPE> list) {
  CborWriter out;
  out.array(list.size());
  for (const CK_MECHANISM_TYPE mechanism : list) out.uint(mechanism);
  return {type, Kind::mechanisms, 0, out.view()};
}

Attribute Attribute::of_attributes(CK_ATTRIBUTE_TYPE type, const Attributes& nested) {
  CborWriter out;
  nested.write(out);
  return {type, Kind::attributes, 0, out.view()};
}

std::vector<CK_MECHANISM_TYPE> Attribute::mechanisms() const {
  CborReader in(bytes_);
  std::vector<CK_MECHANISM_TYPE> list(in.array());
  for (CK_MECHANISM_TYPE& mechanism : list) mechanism = in.uint(~CK_ULONG{0});
  return list;
}

Attributes Attribute::attributes() const {
  CborReader in(bytes_);
  return Attributes::read(in);
}

void Attribute::write(CborWriter& out) const {
  out.array(3).uint(type_).uint(static_cast<std::uint64_t>(kind_));
  if (kind_ <= Kind::number) {
    out.uint(number_);
  } else {
    out.bytes(bytes_);
  }
}

Attribute Attribute::read(CborReader& in) {
  in.array_of(3);
  const CK_ATTRIBUTE_TYPE type = in.uint(~CK_ULONG{0});
  const auto kind = static_cast<Kind>(in.uint(static_cast<std::uint64_t>(Kind::attributes)));
  if (kind > Kind::number) return {type, kind, 0, in.bytes()};
  return {type, kind, in.uint(kind == Kind::boolean ? 1 : UINT64_MAX), {}};
}

Attributes::Attributes(std::initializer_list<Attribute> list) {
  for (const Attribute& attribute : list) set(attribute);
}

const Attribute* Attributes::find(CK_ATTRIBUTE_TYPE type) const {
  const auto at = std::ranges::lower_bound(entries_, type, {}, kType);
  return at != entries_.end() && at->type() == type ? &*at : nullptr;
}

bool Attributes::flag(CK_ATTRIBUTE_TYPE type) const {
  const Attribute* found = find(type);
  return found != nullptr && found->flag();
}

std::optional<CK_ULONG> Attributes::number(CK_ATTRIBUTE_TYPE type) const {
  const Attribute* found = find(type);
  return found != nullptr ? std::optional(found->number()) : std::nullopt;
}

ByteView Attributes::bytes(CK_ATTRIBUTE_TYPE type) const {
  const Attribute* found = find(type);
  return found != nullptr ? found->bytes() : ByteView();
}

CK_ULONG Attributes::required_number(CK_ATTRIBUTE_TYPE type) const {
  if (!has(type)) refuse_attribute(CKR_TEMPLATE_INCOMPLETE, type, "is missing");
  return find(type)->number();
}

ByteView Attributes::required_bytes(CK_ATTRIBUTE_TYPE type) const {
  if (!has(type)) refuse_attribute(CKR_TEMPLATE_INCOMPLETE, type, "is missing");
  return bytes(type);
}

Attributes& Attributes::set(Attribute attribute) {
  const auto at = std::ranges::lower_bound(entries_, attribute.type(), {}, kType);
  if (at != entries_.end() && at->type() == attribute.type()) {
    *at = std::move(attribute);
  } else {
    entries_.insert(at, std::move(attribute));
  }
  return *this;
}

Attributes& Attributes::set_flag(CK_ATTRIBUTE_TYPE type, bool flag) {
  return set(Attribute::of_flag(type, flag));
}

Attributes& Attributes::set_number(CK_ATTRIBUTE_TYPE type, CK_ULONG number) {
  return set(Attribute::of_number(type, number));
}

Attributes& Attributes::set_bytes(CK_ATTRIBUTE_TYPE type, ByteView bytes) {
  return set(Attribute::of_bytes(type, bytes));
}

Attributes& Attributes::set_all(const Attributes& others) {
  for (const Attribute& attribute : others) set(attribute);
  return *this;
}

void Attributes::set_missing(const Attributes& defaults) {
  if (std::ranges::includes(entries_, defaults, {}, kType, kType)) return;
  std::vector<Attribute> merged;
  merged.reserve(size() + defaults.size());
  std::set_union(std::move_iterator(entries_.begin()), std::move_iterator(entries_.end()),
                 defaults.begin(), defaults.end(), std::back_inserter(merged),
                 [](const Attribute& a, const Attribute& b) { return a.type() < b.type(); });
  entries_ = std::move(merged);
}

Attributes& Attributes::agree(Attribute attribute) {
  const Attribute* present = find(attribute.type());
  if (present != nullptr && *present != attribute) {
    refuse_attribute(CKR_TEMPLATE_INCONSISTENT, attribute.type(), "has conflicting values");
  }
  return set(std::move(attribute));
}

Attributes& Attributes::agree_all(const Attributes& others) {
  for (const Attribute& attribute : others) agree(attribute);
  return *this;
}

void Attributes::erase(CK_ATTRIBUTE_TYPE type) {
  if (const Attribute* found = find(type)) {
    entries_.erase(entries_.begin() + (found - entries_.data()));
  }
}

bool Attributes::matches(const Attributes& wanted) const {
  return std::ranges::all_of(wanted, [this](const Attribute& attribute) {
    const Attribute* present = find(attribute.type());
    return present != nullptr && *present == attribute;
  });
}

void Attributes::write(CborWriter& out) const {
  out.array(entries_.size());
  for (const Attribute& attribute : entries_) attribute.write(out);
}

Attributes Attributes::read(CborReader& in) {
  constexpr std::size_t kMoreThanAnyObjectHas = 256;
  const std::size_t count = in.array();
  if (count > kMoreThanAnyObjectHas) throw MalformedCbor("malformed data: too many attributes");
  Attributes result;
  result.entries_.reserve(count);
  for (std::size_t i = 0; i < count; ++i) {
    Attribute attribute = Attribute::read(in);
    if (i > 0 && attribute.type() <= result.entries_.back().type()) {
      throw MalformedCbor("malformed data: attributes are out of order");
    }
    result.entries_.push_back(std::move(attribute));
  }
  return result;
}

void refuse_attribute(CK_RV rv, CK_ATTRIBUTE_TYPE type, const char* problem) {
  throw Error(rv, fmt::format("attribute {:#x} {}", type, problem));
}

}  // namespace qhsm
