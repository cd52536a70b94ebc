#include "softhsm/import.hpp"

#include <fmt/core.h>

#include "admin/stored_keys.hpp"
#include "framework/output.hpp"
#include "framework/terminal.hpp"
#include "token/drafts.hpp"

namespace qhsm::cli::softhsm {
namespace {

// A draft that is dropped takes its key in the backend with it.
void fill(Token& token, Import& import) {
  token.login(Role::user, import.token.user_pin.value());
  std::vector<Draft> drafts;
  std::vector<std::string> refusals;
  Progress progress("Importing " + import.token.label);
  for (SourceObject& object : import.objects) {
    progress.update(drafts.size(), import.objects.size());
    try {
      drafts.push_back(draft_from_template(
          token, admitted_template({token}, object.attributes, Origin::migrated)));
      object.attributes = {};  // Or a large token would be in memory twice.
    } catch (const Error& error) {
      if (error.rv() == CKR_DEVICE_ERROR) throw;  // It is not this object's fault.
      refusals.push_back(describe_problem(import.token.label, object, error.what()));
    }
  }
  if (!refusals.empty()) throw Refused(std::move(refusals));
  record_event(token, "import from SoftHSM", fmt::format("{} objects", drafts.size()));
  add_objects({token}, std::move(drafts));
}

void withdraw(TokenDirectory& directory, const NewToken& made) {
  try {
    Token& token = *directory.scan().tokens.at(made.slot.value());
    token.login(Role::user, made.user_pin.value());
    visit_items(token, {Attribute::of_number(CKA_CLASS, CKO_PRIVATE_KEY)}, [&](const Item& key) {
      token.holder()->abandon(decode_held_key(key.object->material().expose()));
    });
    TokenDirectory::destroy(token);
  } catch (const std::exception& error) {
    remark(fmt::format("Token '{}' was imported whole, and could not be taken away again: {}",
                       made.label, error.what()));
  }
}

}  // namespace

std::vector<CreatedToken> import_tokens(TokenDirectory& directory, std::vector<Import>& imports) {
  std::vector<CreatedToken> created;
  try {
    for (Import& import : imports) {
      NewToken wanted = import.token;
      wanted.fill = [&](Token& token) { fill(token, import); };
      created.push_back(directory.create(wanted));
    }
  } catch (const std::exception&) {
    for (const Import& made : std::span(imports).first(created.size())) {
      withdraw(directory, made.token);
    }
    throw;
  }
  return created;
}

std::string describe_problem(const std::string& token_label, const SourceObject& object,
                             std::string_view why) {
  return fmt::format("token '{}', {} in {}: {}", token_label, describe_object(object.attributes),
                     object.file, why);
}

}  // namespace qhsm::cli::softhsm
