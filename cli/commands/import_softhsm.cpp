// Copying tokens from SoftHSM 2.
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "commands/commands.hpp"
#include "common/new_token.hpp"
#include "softhsm/import.hpp"
#include "softhsm/object_file.hpp"

namespace qhsm::cli {
namespace {

using softhsm::Import;
using softhsm::SourceToken;

std::vector<SourceToken> chosen_tokens(const Arguments& given) {
  std::vector<SourceToken> tokens = softhsm::find_tokens(given.text("DIR"));
  const std::vector<std::string> only = given.texts("--only");
  for (const std::string& label : only) {
    if (std::ranges::find(tokens, label, &SourceToken::label) != tokens.end()) continue;
    throw std::runtime_error(fmt::format("{} has no token '{}'", given.text("DIR"), label));
  }
  std::erase_if(tokens, [&](const SourceToken& token) {
    return !only.empty() && std::ranges::find(only, token.label) == only.end();
  });
  if (const auto twin = std::ranges::adjacent_find(tokens, {}, &SourceToken::label);
      twin != tokens.end()) {
    throw std::runtime_error(fmt::format(
        "two tokens are labelled '{}'; import {} alone, rename it, and then import the other",
        twin->label, twin->folder.string()));
  }
  for (const SourceToken& token : tokens) {
    if (!token.label.empty()) require_free_label(token.label);
  }
  return tokens;
}

struct Pins {
  SecretBytes user;
  SecretBytes so;
};

SecretBytes token_key(const SourceToken& source, const Pins& pins) {
  std::optional<SecretBytes> by_user = softhsm::unlock(source.user_pin_blob, pins.user.expose());
  std::optional<SecretBytes> by_so = softhsm::unlock(source.so_pin_blob, pins.so.expose());
  if (!by_user && !by_so) {
    throw std::runtime_error(fmt::format(
        "neither PIN opens SoftHSM's token '{}'; if the tokens' PINs differ, use --only LABEL",
        source.label));
  }
  if (!by_user || !by_so) {
    remark(fmt::format("The {} is not SoftHSM's for token '{}'; the new token gets the one given.",
                       by_user ? "SO PIN" : "user PIN", source.label));
  }
  return std::move(by_user ? *by_user : *by_so);
}

// Standard input can be read only once, so a PIN that is supplied is read once for all tokens.
std::vector<Pins> pins_for(const Arguments& given, const std::vector<SourceToken>& sources) {
  std::vector<Pins> pins;
  for (const SourceToken& source : sources) {
    const auto pin = [&](const SecretSource& from, SecretBytes Pins::* role) {
      if (!pins.empty() && is_supplied(given, from)) return (pins.front().*role).clone();
      return read_secret(given, from, "SoftHSM's token '" + source.label + "'");
    };
    pins.push_back({pin(kUserPin, &Pins::user), pin(kSoPin, &Pins::so)});
  }
  return pins;
}

Import read_import(NewToken token, const SourceToken& source, const Pins& pins) {
  token.label = source.label;
  token.serial = source.serial;
  token.slot = source.slot_id;
  token.user_pin = pins.user.expose();
  token.so_pin = pins.so.expose();
  return {std::move(token), softhsm::read_objects(source, token_key(source, pins))};
}

// Drops the objects that --skip names, and throws Refused if any other has a problem.
void sift(const Arguments& given, std::vector<Import>& imports) {
  std::set<std::string> to_skip;
  for (const std::string& path : given.texts("--skip")) {
    to_skip.insert(std::filesystem::path(path).filename());
  }
  std::vector<std::string> problems;
  for (Import& import : imports) {
    std::erase_if(import.objects, [&](const softhsm::SourceObject& object) {
      const bool is_skipped = to_skip.erase(object.file) != 0;
      if (is_skipped) {
        remark(describe_problem(import.token.label, object, "skipped"));
      } else if (!object.problem.empty()) {
        problems.push_back(describe_problem(import.token.label, object, object.problem));
      }
      return is_skipped;
    });
  }
  if (!to_skip.empty()) throw UsageError("--skip names no object's file: " + *to_skip.begin());
  if (!problems.empty()) throw softhsm::Refused(std::move(problems));
}

void import_softhsm(const Arguments& given) {
  const NewToken common = new_token_from(given);
  const std::vector<SourceToken> sources = chosen_tokens(given);
  const std::vector<Pins> pins = pins_for(given, sources);
  std::vector<Import> imports;
  imports.reserve(sources.size());
  for (std::size_t i = 0; i < sources.size(); ++i) {
    imports.push_back(read_import(common, sources[i], pins[i]));
  }

  std::vector<CreatedToken> created;
  try {
    sift(given, imports);
    created = softhsm::import_tokens(token_directory(), imports);
  } catch (const softhsm::Refused& refused) {
    for (const std::string& line : refused.lines) remark(line);
    throw std::runtime_error(
        "nothing was imported, because of the objects above; leave one out with --skip and its "
        "file");
  }
  std::vector<Record> rows;
  for (std::size_t i = 0; i < created.size(); ++i) {
    Record& row = rows.emplace_back(describe_created(created[i]));
    row.insert(row.begin() + 1, {"objects", imports[i].objects.size()});
  }
  print_table(given, rows);
  if (!created.front().recovery_key.empty()) remark_on_recovery_key();
}

}  // namespace

Commands softhsm_commands() {
  return {
      {"token import-softhsm", "Copy SoftHSM 2 tokens, with every key",
       with_new_token_options(
           {argument("DIR", "SoftHSM's directories.tokendir, or one token in it"),
            option("--only", "LABEL", "Import this token alone; may be repeated").repeated(),
            option("--skip", "FILE", "Leave out this object; may be repeated").repeated(),
            json_flag()}),
       import_softhsm,
       "Each token keeps its label, serial number, slot ID and objects. Give SoftHSM's PINs; one\n"
       "of the two is enough to be right. Nothing is written to DIR, and either all is imported\n"
       "or nothing is."}};
}

}  // namespace qhsm::cli
