#include "common/new_token.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "registry.hpp"

namespace qhsm::cli {
namespace {

constexpr std::uint64_t kSecondsInDay = 86400;

std::string dashed(const BackendOption& declared) { return fmt::format("--{}", declared.name); }

BackendOptions backend_options(const Arguments& given, const BackendKind& chosen) {
  BackendOptions options;
  for (const BackendOption& declared : chosen.options) {
    if (!given.has(dashed(declared))) continue;
    options.emplace(declared.name, declared.value_name.empty() ? "" : given.text(dashed(declared)));
  }
  // Ignoring one would make a weaker token than the user thinks.
  for (const BackendKind* kind : registered_backends()) {
    for (const BackendOption& declared : kind->options) {
      if (!given.has(dashed(declared)) || options.contains(declared.name)) continue;
      throw UsageError(fmt::format("{} is not an option of the {} backend; add --backend {}",
                                   dashed(declared), chosen.name, kind->name));
    }
  }
  return options;
}

}  // namespace

std::vector<Parameter> with_settings(std::vector<Parameter> own) {
  own.insert(
      own.end(),
      {option("--pin-tries", "N", "Wrong tries in a row that lock the user PIN; 0: never"),
       option("--pin-memory", "MIB", "Memory that Argon2id spends on each PIN try"),
       option("--pin-passes", "N", "Passes that Argon2id makes over that memory"),
       option("--rotate-days", "DAYS", "Age at which a login rotates the master key; 0: never"),
       option("--audit-limit", "MIB", "Size at which the audit log drops its oldest events")});
  return own;
}

store::Settings changed_settings(const Arguments& given, store::Settings settings) {
  const auto take = [&](const char* name, std::uint32_t& setting, unsigned least, unsigned most) {
    if (given.has(name)) setting = static_cast<std::uint32_t>(given.number(name, least, most));
  };
  take("--pin-tries", settings.pin_try_limit, 0, 1000);
  take("--pin-memory", settings.pin_cost.memory_mib, 1, 2048);
  take("--pin-passes", settings.pin_cost.passes, 1, 32);
  take("--audit-limit", settings.audit_limit_mib, 1, 4096);
  if (given.has("--rotate-days")) {
    settings.rotation_seconds = given.number("--rotate-days", 0, 36500) * kSecondsInDay;
  }
  return settings;
}

Record describe_settings(const store::Settings& settings) {
  return {{"pin_tries", settings.pin_try_limit},
          {"pin_memory_mib", settings.pin_cost.memory_mib},
          {"pin_passes", settings.pin_cost.passes},
          {"rotate_days", settings.rotation_seconds / kSecondsInDay},
          {"audit_limit_mib", settings.audit_limit_mib}};
}

Parameter share_option() {
  return option("--share-with", "GROUP", "Let this Unix group use the token");
}

std::optional<gid_t> shared_group(const Arguments& given) {
  if (!given.has("--share-with")) return std::nullopt;
  return group_named(given.text("--share-with"));
}

std::vector<Parameter> with_new_token_options(std::vector<Parameter> own) {
  std::vector<std::string> names;
  for (const BackendKind* kind : registered_backends()) names.emplace_back(kind->name);
  own.push_back(
      option("--backend", "NAME", "Where private keys live").one_of(names).or_else(names.front()));
  for (const BackendKind* kind : registered_backends()) {
    for (const BackendOption& declared : kind->options) {
      const auto known = std::ranges::find(own, dashed(declared), &Parameter::name);
      if (known != own.end()) {
        known->help = fmt::format("{}, {}", kind->name, known->help);
      } else {
        own.push_back(option(dashed(declared), std::string(declared.value_name),
                             fmt::format("{}: {}", kind->name, declared.help)));
      }
    }
  }
  own.insert(own.end(), {share_option(), secret_option(kUserPin), secret_option(kSoPin)});
  return with_settings(std::move(own));
}

NewToken new_token_from(const Arguments& given) {
  const std::string& backend = given.text("--backend");
  return {.backend = backend,
          .options = backend_options(given, backend_named(registered_backends(), backend)),
          .settings = changed_settings(given, {}),
          .group = shared_group(given)};
}

void add_facts(Record& record, std::vector<Fact> facts) {
  for (Fact& fact : facts) {
    std::ranges::replace(fact.name, ' ', '_');
    record.push_back({fact.name, fact.value});
  }
}

Record describe_created(const CreatedToken& created) {
  const store::Header header = find_token(Uri{.slot = created.slot}).store().header();
  Record record{{"label", header.label},
                {"slot", created.slot},
                {"backend", header.backend},
                {"uri", uri_of(header)}};
  add_facts(record, created.notices);
  if (!created.recovery_key.empty()) {
    record.push_back({"recovery_key", text_of(created.recovery_key.expose())});
  }
  return record;
}

void remark_on_recovery_key() {
  remark("The recovery key is not shown again. It opens the token without any PIN or device:");
  remark("keep it safe, and away from this machine.");
}

}  // namespace qhsm::cli
