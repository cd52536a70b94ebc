// A set of attributes: a template, or an object's own. Values are held in a portable form.
#pragma once

#include <initializer_list>
#include <optional>
#include <vector>

#include "base/cbor.hpp"

namespace qhsm {

// The numbers are stored: add to the end only.
enum class Kind : std::uint8_t { boolean, number, bytes, mechanisms, attributes };

class Attributes;

// A template may carry key material, so every value is wiped on release.
class Attribute {
 public:
  static Attribute of_flag(CK_ATTRIBUTE_TYPE type, bool flag);
  static Attribute of_number(CK_ATTRIBUTE_TYPE type, CK_ULONG number);
  static Attribute of_bytes(CK_ATTRIBUTE_TYPE type, ByteView bytes);
  static Attribute of_mechanisms(CK_ATTRIBUTE_TYPE type, std::span<const CK_MECHANISM_TYPE> list);
  static Attribute of_attributes(CK_ATTRIBUTE_TYPE type, const Attributes& nested);

  CK_ATTRIBUTE_TYPE type() const { return type_; }
  Kind kind() const { return kind_; }
  bool flag() const { return number_ != 0; }
  CK_ULONG number() const { return static_cast<CK_ULONG>(number_); }
  ByteView bytes() const { return bytes_; }
  std::vector<CK_MECHANISM_TYPE> mechanisms() const;
  Attributes attributes() const;
  // Of either of those two, without decoding it: an empty array is one byte.
  bool is_empty_list() const { return bytes_.size() == 1; }

  // Not constant-time: never applied to key material.
  bool operator==(const Attribute&) const = default;

  void write(CborWriter& out) const;
  static Attribute read(CborReader& in);

 private:
  Attribute(CK_ATTRIBUTE_TYPE type, Kind kind, std::uint64_t number, ByteView bytes);

  CK_ATTRIBUTE_TYPE type_;
  Kind kind_;
  std::uint64_t number_;
  // Lists and nested templates are deterministic CBOR, so equal values have equal bytes.
  std::vector<std::uint8_t, WipingAllocator<std::uint8_t>> bytes_;
};

class Attributes {
 public:
  Attributes() = default;
  Attributes(std::initializer_list<Attribute> list);

  const Attribute* find(CK_ATTRIBUTE_TYPE type) const;
  bool has(CK_ATTRIBUTE_TYPE type) const { return find(type) != nullptr; }
  // A missing attribute reads as false, as none or as empty.
  bool flag(CK_ATTRIBUTE_TYPE type) const;
  std::optional<CK_ULONG> number(CK_ATTRIBUTE_TYPE type) const;
  ByteView bytes(CK_ATTRIBUTE_TYPE type) const;
  // These throw CKR_TEMPLATE_INCOMPLETE instead.
  CK_ULONG required_number(CK_ATTRIBUTE_TYPE type) const;
  ByteView required_bytes(CK_ATTRIBUTE_TYPE type) const;

  Attributes& set(Attribute attribute);
  Attributes& set_flag(CK_ATTRIBUTE_TYPE type, bool flag);
  Attributes& set_number(CK_ATTRIBUTE_TYPE type, CK_ULONG number);
  Attributes& set_bytes(CK_ATTRIBUTE_TYPE type, ByteView bytes);
  Attributes& set_all(const Attributes& others);
  void set_missing(const Attributes& defaults);
  // Like set, but throws CKR_TEMPLATE_INCONSISTENT if it already has another value.
  Attributes& agree(Attribute attribute);
  Attributes& agree_all(const Attributes& others);
  void erase(CK_ATTRIBUTE_TYPE type);

  // Every attribute of `wanted` is here with the same value.
  bool matches(const Attributes& wanted) const;

  // In order of type.
  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }
  std::size_t size() const { return entries_.size(); }
  bool operator==(const Attributes&) const = default;

  void write(CborWriter& out) const;
  static Attributes read(CborReader& in);

 private:
  std::vector<Attribute> entries_;
};

// Throws Error(rv, "attribute 0x... <problem>").
[[noreturn]] void refuse_attribute(CK_RV rv, CK_ATTRIBUTE_TYPE type, const char* problem);

}  // namespace qhsm
