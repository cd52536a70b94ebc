#include "threshold/wire/toml_table.hpp"

#include <fmt/core.h>
#include <toml++/toml.h>

#include <ctime>
#include <ranges>
#include <sstream>

#include "base/error.hpp"

namespace qhsm::wire {

namespace {

// toml++ limits the nesting of arrays and inline tables, but recurses once for each part of a
// dotted key. A key fits on one line, and keys nest only through lines that open a bracket.
void limit_depth(std::string_view text) {
  constexpr std::ptrdiff_t kMaxDots = 1000;
  std::ptrdiff_t nested_dots = 0;
  for (const auto characters : text | std::views::split('\n')) {
    const std::string_view line(characters.begin(), characters.end());
    const std::ptrdiff_t dots = std::ranges::count(line, '.');
    if (line.find_first_of("[{") != std::string_view::npos) nested_dots += dots;
    require(std::max(dots, nested_dots) <= kMaxDots, CKR_DATA_INVALID, "its keys nest too deeply");
  }
}

}  // namespace

struct TomlTable::Node {
  std::shared_ptr<const toml::table> document;
  const toml::table& table;
};

TomlTable TomlTable::parse(std::string_view text) {
  require(!text.starts_with("\xff\xfe") && !text.starts_with("\xfe\xff"), CKR_DATA_INVALID,
          "the file is in UTF-16: save it as UTF-8");
  limit_depth(text);
  try {
    const auto document = std::make_shared<const toml::table>(toml::parse(text));
    return TomlTable(std::make_shared<const Node>(Node{document, *document}));
  } catch (const toml::parse_error& error) {
    throw Error(CKR_DATA_INVALID,
                fmt::format("line {}: {}", error.source().begin.line, error.description()));
  }
}

void TomlTable::fail(std::string_view key, std::string_view why) const {
  const toml::node* value = node_->table.get(key);
  const toml::node& place = value != nullptr ? *value : node_->table;
  throw Error(CKR_DATA_INVALID, fmt::format("line {}: '{}' {}", place.source().begin.line, key,
                                            value != nullptr ? why : "is missing"));
}

void TomlTable::allow_only(std::initializer_list<std::string_view> keys) const {
  for (const auto& [key, value] : node_->table) {
    if (std::ranges::find(keys, key.str()) == keys.end()) fail(key.str(), "is not known here");
  }
}

bool TomlTable::has(std::string_view key) const { return node_->table.contains(key); }

std::string TomlTable::text(std::string_view key) const {
  const auto value = node_->table[key].value_exact<std::string>();
  if (!value) fail(key, "must be text in quotes");
  return *value;
}

bool TomlTable::flag(std::string_view key) const {
  const auto value = node_->table[key].value_exact<bool>();
  if (!value) fail(key, "must be true or false");
  return *value;
}

std::uint32_t TomlTable::number(std::string_view key) const {
  const auto value = node_->table[key].value_exact<std::int64_t>();
  if (!value || *value < 0 || *value > UINT32_MAX) {
    fail(key, "must be a whole number from 0 to 4294967295");
  }
  return static_cast<std::uint32_t>(*value);
}

Millis TomlTable::time(std::string_view key) const {
  const auto value = node_->table[key].value_exact<toml::date_time>();
  if (!value || !value->offset) fail(key, "must be a time with a zone, as 2031-05-17T09:30:00Z");
  std::tm utc{.tm_sec = value->time.second,
              .tm_min = value->time.minute - value->offset->minutes,
              .tm_hour = value->time.hour,
              .tm_mday = value->date.day,
              .tm_mon = value->date.month - 1,
              .tm_year = value->date.year - 1900};
  const std::time_t seconds = timegm(&utc);
  if (seconds < 0) fail(key, "must not be before 1970");
  return static_cast<Millis>(seconds) * 1000 + value->time.nanosecond / 1'000'000;
}

TomlTable TomlTable::table(std::string_view key) const {
  const toml::table* inner = node_->table[key].as_table();
  if (inner == nullptr) fail(key, "must be a table");
  return TomlTable(std::make_shared<const Node>(Node{node_->document, *inner}));
}

std::vector<TomlTable> TomlTable::tables(std::string_view key) const {
  std::vector<TomlTable> list;
  if (!has(key)) return list;
  const toml::array* array = node_->table[key].as_array();
  if (array == nullptr || (!array->empty() && !array->is_array_of_tables())) {
    fail(key, fmt::format("must be written as [[{}]]", key));
  }
  for (const toml::node& each : *array) {
    list.push_back(
        TomlTable(std::make_shared<const Node>(Node{node_->document, *each.as_table()})));
  }
  return list;
}

std::vector<Bytes> TomlTable::hex_list(std::string_view key) const {
  std::vector<Bytes> list;
  if (!has(key)) return list;
  const char* why = "must be a list of hex strings";
  const toml::array* array = node_->table[key].as_array();
  if (array == nullptr) fail(key, why);
  for (const toml::node& each : *array) {
    auto bytes = each.is_string() ? from_hex(each.as_string()->get()) : std::nullopt;
    if (!bytes) fail(key, why);
    list.push_back(std::move(*bytes));
  }
  return list;
}

std::string toml_string(std::string_view text) {
  const toml::value<std::string> value(text);
  std::ostringstream out;
  out << toml::toml_formatter(value, toml::format_flags::allow_unicode_strings);
  return out.str();
}

std::string toml_time(Millis time) {
  const auto seconds = static_cast<std::time_t>(time / 1000);
  std::tm utc{};
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%FT%T", gmtime_r(&seconds, &utc));
  return fmt::format("{}.{:03}Z", text.data(), time % 1000);
}

}  // namespace qhsm::wire
