#pragma once

#include "softhsm/source_token.hpp"
#include "token/directory.hpp"

namespace qhsm::cli::softhsm {

struct Import {
  NewToken token;  // With its slot and the user's PIN.
  std::vector<SourceObject> objects;
};

// Thrown with a line for each object that cannot be carried over.
struct Refused : std::runtime_error {
  explicit Refused(std::vector<std::string> reasons)
      : std::runtime_error("some objects cannot be carried over"), lines(std::move(reasons)) {}
  std::vector<std::string> lines;
};

// A token appears only once it is whole. If one fails, those made before it are removed again, with
// the keys that their backend has taken. It uses up the objects' attributes.
std::vector<CreatedToken> import_tokens(TokenDirectory& directory, std::vector<Import>& imports);

// Names the token, the object and its file.
std::string describe_problem(const std::string& token_label, const SourceObject& object,
                             std::string_view why);

}  // namespace qhsm::cli::softhsm
