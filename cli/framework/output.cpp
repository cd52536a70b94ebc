// The only file that includes nlohmann-json, which is slow to compile.
#include "framework/output.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cstdio>
#include <ctime>
#include <nlohmann/json.hpp>

#include "base/log.hpp"

namespace qhsm::cli {
namespace {

using Json = nlohmann::ordered_json;

struct AsJson {
  Json operator()(std::monostate /*nothing*/) const { return nullptr; }
  Json operator()(const auto& scalar) const { return scalar; }
  Json operator()(const List& list) const {
    Json array = Json::array();
    for (const Value& item : list) array.push_back(std::visit(*this, item.content));
    return array;
  }
  Json operator()(const Record& record) const {
    Json object = Json::object();
    for (const Field& field : record) object[field.name] = std::visit(*this, field.value.content);
    return object;
  }
};

struct AsText {
  std::string operator()(std::monostate /*nothing*/) const { return "-"; }
  std::string operator()(bool flag) const { return flag ? "yes" : "no"; }
  std::string operator()(double number) const { return fmt::format("{:.6g}", number); }
  std::string operator()(std::integral auto number) const { return std::to_string(number); }
  std::string operator()(const std::string& text) const {
    return text.empty() ? "-" : printable(text);
  }
  std::string operator()(const List& list) const {
    std::string out;
    for (const Value& item : list) {
      out += (out.empty() ? "" : ",") + std::visit(*this, item.content);
    }
    return out.empty() ? "-" : out;
  }
  std::string operator()(const Record& record) const {
    std::string out;
    for (const Field& field : record) {
      out += fmt::format("{}{}={}", out.empty() ? "" : " ", printable(field.name),
                         std::visit(*this, field.value.content));
    }
    return out;
  }
};

void print_json(const Json& json) {
  // ASCII only, so that no control character of any script reaches a terminal.
  print_raw(json.dump(2, ' ', true, Json::error_handler_t::replace));
  print_raw("\n");
}

std::string with_spaces(std::string name) {
  std::ranges::replace(name, '_', ' ');
  return printable(name);
}

// The columns that `text` takes on a terminal. fmt counts them only to pad, so see how much it
// pads.
std::size_t width_of(const std::string& text) {
  const std::size_t most = text.size();
  const std::size_t padding = fmt::format("{:<{}}", text, most).size() - text.size();
  return most - padding;
}

using Line = std::vector<std::string>;

void print_aligned(const std::vector<Line>& lines) {
  std::vector<std::size_t> widths;
  for (const Line& line : lines) {
    widths.resize(std::max(widths.size(), line.size()));
    for (std::size_t i = 0; i < line.size(); ++i) {
      widths[i] = std::max(widths[i], width_of(line[i]));
    }
  }
  for (const Line& line : lines) {
    for (std::size_t i = 0; i < line.size(); ++i) {
      print_raw(i + 1 < line.size() ? fmt::format("{:<{}}  ", line[i], widths[i]) : line[i] + "\n");
    }
  }
}

void print_rows(const List& rows) {
  std::vector<Line> lines(1);
  for (const Field& field : std::get<Record>(rows.front().content)) {
    std::string& heading = lines.front().emplace_back(with_spaces(field.name));
    for (char& c : heading) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  }
  for (const Value& row : rows) {
    Line& line = lines.emplace_back();
    for (const Field& field : std::get<Record>(row.content)) {
      line.push_back(std::visit(AsText(), field.value.content));
    }
  }
  print_aligned(lines);
}

const List* as_table(const Value& value) {
  const auto* list = std::get_if<List>(&value.content);
  const bool of_records =
      list != nullptr && !list->empty() && std::holds_alternative<Record>(list->front().content);
  return of_records ? list : nullptr;
}

}  // namespace

Value::Value() = default;
Value::Value(bool flag) : content(flag) {}
Value::Value(double number) : content(number) {}
Value::Value(std::int64_t number) : content(number) {}
Value::Value(std::uint64_t number) : content(number) {}
Value::Value(const char* text) : content(std::string(text)) {}
Value::Value(std::string_view text) : content(std::string(text)) {}
Value::Value(std::string text) : content(std::move(text)) {}
Value::Value(const std::vector<std::string>& texts) : content(List(texts.begin(), texts.end())) {}
Value::Value(List list) : content(std::move(list)) {}
Value::Value(Record record) : content(std::move(record)) {}

Parameter json_flag() { return flag("--json", "Print JSON"); }

void print_table(const Arguments& given, std::vector<Record> rows, std::string_view if_empty) {
  List list(std::make_move_iterator(rows.begin()), std::make_move_iterator(rows.end()));
  if (given.has("--json")) {
    print_json(AsJson()(list));
  } else if (!list.empty()) {
    print_rows(list);
  } else if (!if_empty.empty()) {
    remark(if_empty);
  }
}

void print_record(const Arguments& given, const Record& record) {
  if (given.has("--json")) return print_json(AsJson()(record));
  std::vector<Line> lines;
  for (const Field& field : record) {
    if (as_table(field.value) != nullptr) continue;
    lines.push_back({with_spaces(field.name) + ":", std::visit(AsText(), field.value.content)});
  }
  print_aligned(lines);
  for (const Field& field : record) {
    if (const List* rows = as_table(field.value)) {
      print_raw("\n");
      print_rows(*rows);
    }
  }
}

void say(std::string_view line) { print_raw(printable(line) + "\n"); }

void remark(std::string_view line) {
  std::fflush(stdout);
  std::fputs((printable(line) + "\n").c_str(), stderr);
}

void print_raw(std::string_view text) {
  if (!text.empty()) std::fwrite(text.data(), 1, text.size(), stdout);
}

std::string utc_time(std::int64_t unix_seconds) {
  const auto time = static_cast<std::time_t>(unix_seconds);
  std::tm parts{};
  if (gmtime_r(&time, &parts) == nullptr) return std::to_string(unix_seconds);
  char text[48];
  return {text, std::strftime(text, sizeof text, "%FT%TZ", &parts)};
}

}  // namespace qhsm::cli
