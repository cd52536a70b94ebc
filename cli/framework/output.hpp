// Results on standard output, as aligned text or, with --json, as JSON, from one description.
// Strings may be users' text: they are escaped here for either form.
#pragma once

#include <concepts>
#include <variant>

#include "framework/command.hpp"

namespace qhsm::cli {

struct Value;
struct Field;
using List = std::vector<Value>;
using Record = std::vector<Field>;

// As text, nothing is "-", a boolean "yes" or "no", and a list is joined by commas.
struct Value {
  Value();
  Value(bool flag);
  Value(double number);
  Value(std::int64_t number);
  Value(std::uint64_t number);
  template <std::integral Number>
  Value(Number number)
      : Value(std::conditional_t<std::is_signed_v<Number>, std::int64_t, std::uint64_t>{number}) {}
  Value(const char* text);
  Value(std::string_view text);
  Value(std::string text);
  Value(const std::vector<std::string>& texts);
  Value(List list);
  Value(Record record);

  std::variant<std::monostate, bool, double, std::int64_t, std::uint64_t, std::string, List, Record>
      content;
};

struct Field {
  std::string name;  // In snake_case: it is the JSON key, and is shown with spaces.
  Value value;
};

// Every listing has this among its parameters.
Parameter json_flag();

// One line a row under a heading, or a JSON array of objects. All rows have the same fields. With
// no rows, the text form says `if_empty` on standard error.
void print_table(const Arguments& given, std::vector<Record> rows, std::string_view if_empty = {});

// One "name: value" line a field, or a JSON object. A list of records becomes a table below.
void print_record(const Arguments& given, const Record& record);

// One line, escaped for a terminal: a result on standard output, a remark on standard error.
void say(std::string_view line);
void remark(std::string_view line);

// As it is: PEM, a file's content.
void print_raw(std::string_view text);

// "2031-05-17T09:30:00Z".
std::string utc_time(std::int64_t unix_seconds);

}  // namespace qhsm::cli
