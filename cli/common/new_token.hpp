// The options that describe a new token, and a token's settings.
#pragma once

#include "common/login.hpp"
#include "framework/output.hpp"

namespace qhsm::cli {

// `own` with an option for each of a token's settings.
std::vector<Parameter> with_settings(std::vector<Parameter> own);
store::Settings changed_settings(const Arguments& given, store::Settings settings);
Record describe_settings(const store::Settings& settings);

Parameter share_option();
std::optional<gid_t> shared_group(const Arguments& given);

// `own` with --backend, every backend's options, --share-with, the settings and both PIN files.
std::vector<Parameter> with_new_token_options(std::vector<Parameter> own);
// All but the label and the PINs. Throws UsageError for an option of another backend.
NewToken new_token_from(const Arguments& given);

// What a backend reports, as further fields.
void add_facts(Record& record, std::vector<Fact> facts);

// With what is shown only once: the backend's notices and the recovery key.
Record describe_created(const CreatedToken& created);
void remark_on_recovery_key();

}  // namespace qhsm::cli
