#include "framework/command.hpp"

#include <fmt/core.h>

#include <charconv>

namespace qhsm::cli {
namespace {

template <class Number>
Number in_range(std::string_view name, const std::string& text, Number least, Number most) {
  Number number{};
  const char* end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data(), end, number);
  if (parsed.ec == std::errc() && parsed.ptr == end && number >= least && number <= most) {
    return number;
  }
  throw UsageError(fmt::format("{} takes a {} from {} to {}, not '{}'", name,
                               std::is_integral_v<Number> ? "whole number" : "number", least, most,
                               text));
}

template <class Member>
Parameter with(Parameter parameter, Member Parameter::* member, Member value) {
  parameter.*member = std::move(value);
  return parameter;
}

}  // namespace

Parameter Parameter::required() const { return with(*this, &Parameter::is_required, true); }
Parameter Parameter::optional() const { return with(*this, &Parameter::is_required, false); }
Parameter Parameter::repeated() const { return with(*this, &Parameter::is_repeated, true); }

Parameter Parameter::or_else(std::string value) const {
  return with(optional(), &Parameter::fallback, std::move(value));
}

Parameter Parameter::one_of(std::vector<std::string> values) const {
  return with(*this, &Parameter::choices, std::move(values));
}

Parameter argument(std::string name, std::string help) {
  std::string value_name = name;
  return option(std::move(name), std::move(value_name), std::move(help)).required();
}

Parameter option(std::string name, std::string value_name, std::string help) {
  return {.name = std::move(name), .value_name = std::move(value_name), .help = std::move(help)};
}

Parameter flag(std::string name, std::string help) {
  return option(std::move(name), "", std::move(help));
}

void Arguments::set(const std::string& name, std::vector<std::string> values) {
  values_[name] = std::move(values);
}

bool Arguments::has(std::string_view name) const { return values_.contains(name); }

const std::string& Arguments::text(std::string_view name) const {
  const auto found = values_.find(name);
  if (found == values_.end() || found->second.empty()) {
    throw UsageError(fmt::format("{} is required", name));
  }
  return found->second.back();
}

std::vector<std::string> Arguments::texts(std::string_view name) const {
  const auto found = values_.find(name);
  return found == values_.end() ? std::vector<std::string>() : found->second;
}

std::uint64_t Arguments::number(std::string_view name, std::uint64_t least,
                                std::uint64_t most) const {
  return in_range(name, text(name), least, most);
}

double Arguments::real(std::string_view name, double least, double most) const {
  return in_range(name, text(name), least, most);
}

Bytes Arguments::hex(std::string_view name) const {
  std::string digits = text(name);
  if (digits.starts_with("0x") || digits.starts_with("0X")) digits.erase(0, 2);
  std::erase(digits, ':');
  if (auto bytes = from_hex(digits)) return *bytes;
  throw UsageError(
      fmt::format("{} takes pairs of hex digits, such as 01ab, not '{}'", name, text(name)));
}

}  // namespace qhsm::cli
