// Boot states, as values of the SHA-256 PCR bank.
#pragma once

#include <map>
#include <string>

#include "base/cbor.hpp"

namespace qhsm::tpm {

class Chip;
class Session;

// By number. An empty value stands for whatever the PCR holds now.
using Pcrs = std::map<unsigned, Bytes>;

inline constexpr std::string_view kDefaultPcrs = "0,7";

// "0,7", "0,7=HEX" or "none". Throws CKR_ARGUMENTS_BAD.
Pcrs parse_pcrs(std::string_view text);
// The same, but there must be at least one, and each must have its value.
Pcrs parse_pcr_values(std::string_view text);
// What parse_pcrs reads back.
std::string to_text(const Pcrs& pcrs);
Pcrs without_values(Pcrs pcrs);
// "PCR 7", "PCRs 0,7".
std::string named(const Pcrs& pcrs);
// Those of `expected` that `actual` lacks or has another value for.
Pcrs differing(const Pcrs& expected, const Pcrs& actual);

// For PCRs that have values.
void write(CborWriter& out, const Pcrs& pcrs);
Pcrs read_pcrs(CborReader& in);

// What the same PCRs hold now.
Pcrs current_values(Chip& chip, const Pcrs& pcrs);

// The digest of a policy that needs these values.
Bytes pcr_policy(const Pcrs& pcrs);
// Takes a policy session through it. Returns the PCRs that stand in the way, so none on success.
[[nodiscard]] Pcrs satisfy_pcr_policy(Chip& chip, const Session& session, const Pcrs& pcrs);

}  // namespace qhsm::tpm
