// Typed access to a TOML table. Faults are thrown as CKR_DATA_INVALID, with the line and the key.
#pragma once

#include <algorithm>
#include <memory>
#include <string>

#include "threshold/wire/identity.hpp"

namespace qhsm::wire {

class TomlTable {
 public:
  static TomlTable parse(std::string_view text);

  // Refuses any other key, so that a misspelt setting is not silently left at its default.
  void allow_only(std::initializer_list<std::string_view> keys) const;
  bool has(std::string_view key) const;

  std::string text(std::string_view key) const;
  bool flag(std::string_view key) const;
  std::uint32_t number(std::string_view key) const;
  Millis time(std::string_view key) const;
  TomlTable table(std::string_view key) const;
  // These take a missing key as an empty array.
  std::vector<TomlTable> tables(std::string_view key) const;
  std::vector<Bytes> hex_list(std::string_view key) const;

  template <class Array>
  Array hex(std::string_view key) const {
    return sized<Array>(key, from_hex(text(key)).value_or(Bytes()));
  }
  template <class Array>
  std::vector<Array> hex_list_of(std::string_view key) const {
    std::vector<Array> list;
    for (const Bytes& each : hex_list(key)) list.push_back(sized<Array>(key, each));
    return list;
  }

  [[noreturn]] void fail(std::string_view key, std::string_view why) const;

 private:
  struct Node;
  explicit TomlTable(std::shared_ptr<const Node> node) : node_(std::move(node)) {}

  template <class Array>
  Array sized(std::string_view key, const Bytes& bytes) const {
    Array array{};
    if (bytes.size() != array.size()) {
      fail(key, "must have " + std::to_string(2 * array.size()) + " hex digits");
    }
    std::ranges::copy(bytes, array.begin());
    return array;
  }

  std::shared_ptr<const Node> node_;
};

// Values as TOML writes them.
std::string toml_string(std::string_view text);
std::string toml_time(Millis time);

}  // namespace qhsm::wire
