// A token's audit log.
#include <fmt/core.h>

#include <charconv>

#include "commands/commands.hpp"
#include "common/login.hpp"
#include "framework/output.hpp"

namespace qhsm::cli {
namespace {

std::string checkpoint_of(const store::AuditLink& link) {
  return fmt::format("{}:{}", link.number, to_hex(link.hash));
}

store::AuditLink parse_checkpoint(const std::string& text) {
  store::AuditLink link;
  const char* end = text.data() + text.size();
  const char* colon = std::from_chars(text.data(), end, link.number).ptr;
  const auto hash = colon != end && *colon == ':' ? from_hex({colon + 1, end}) : std::nullopt;
  if (link.number == 0 || !hash || hash->size() != link.hash.size()) {
    throw UsageError("--expect takes a checkpoint as an earlier 'qhsm audit' printed it");
  }
  std::ranges::copy(*hash, link.hash.begin());
  return link;
}

void audit(const Arguments& given) {
  const std::uint64_t from = given.number("--from", 1, UINT64_MAX);
  std::optional<store::AuditLink> expected;
  if (given.has("--expect")) expected = parse_checkpoint(given.text("--expect"));
  Token& token = find_token(given.text("TOKEN"));
  log_in_as_any(given, token);

  List events;
  bool saw_expected = false;
  store::AuditVerdict verdict = token.store().read_audit_log(
      expected ? std::min(from, expected->number) : from, [&](const store::AuditEntry& entry) {
        saw_expected |= entry.link == expected;
        if (entry.link.number < from) return;
        events.emplace_back(
            Record{{"number", entry.link.number},
                   {"time", utc_time(static_cast<std::int64_t>(entry.time_ms / 1000))},
                   {"actor", entry.actor},
                   {"action", entry.action},
                   {"detail", entry.detail}});
      });
  if (expected && !saw_expected) {
    verdict.problems.push_back(
        fmt::format("event {} {}", expected->number,
                    expected->number < verdict.first
                        ? "has aged out of the log, so the checkpoint cannot be verified"
                        : "is missing or differs: the token was rolled back or replaced"));
  }
  Record record{{"verified", verdict.problems.empty()},
                {"oldest_event", verdict.first},
                {"checkpoint", checkpoint_of(verdict.last)},
                {"problems", verdict.problems}};
  record.push_back({"events", std::move(events)});  // The list above would copy them.
  print_record(given, record);
  if (!verdict.problems.empty()) {
    throw std::runtime_error("the audit log does not verify: " + verdict.problems.front());
  }
}

}  // namespace

Commands audit_commands() {
  return {
      {"audit", "Show and verify a token's audit log",
       with_any_login({token_argument(),
                       option("--from", "NUMBER", "The first event to show").or_else("1"),
                       option("--expect", "CHECKPOINT", "Fail unless the log continues from it"),
                       json_flag()}),
       audit,
       "Keep the checkpoint somewhere else and give it to --expect next time: that shows if the\n"
       "whole token was replaced by an older copy. For the nodes' logs see 'qhsm group audit'."}};
}

}  // namespace qhsm::cli
