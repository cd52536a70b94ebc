#include "tpm/pcrs.hpp"

#include <fmt/core.h>

#include <cctype>

#include "tpm/session.hpp"
#include "tpm/words.hpp"

namespace qhsm::tpm {
namespace {

constexpr unsigned kPcrCount = 24;

[[noreturn]] void refuse(std::string_view why) {
  throw Error(CKR_ARGUMENTS_BAD,
              fmt::format("{}; give PCRs as 0,7 or as 0,7=HEX with SHA-256 values, or none", why));
}

void add_pcr(Pcrs& pcrs, std::string_view entry) {
  const std::size_t equals = entry.find('=');
  const std::optional<unsigned> number = decimal(entry.substr(0, equals), kPcrCount - 1);
  if (!number) refuse(fmt::format("\"{:.20}\" is not a PCR from 0 to 23", entry));
  Bytes value;
  if (equals != std::string_view::npos) {
    std::string_view hex = entry.substr(equals + 1);
    consume(hex, "0x");
    value = from_hex(hex).value_or(Bytes());
    if (value.size() != kDigestSize) {
      refuse(fmt::format("the value of PCR {} is not 64 hex digits", *number));
    }
  }
  if (!pcrs.emplace(*number, value).second) refuse(fmt::format("PCR {} is given twice", *number));
}

TPML_PCR_SELECTION selection_of(const Pcrs& pcrs) {
  TPML_PCR_SELECTION selection = {1, {{TPM2_ALG_SHA256, kPcrCount / 8}}};
  for (const auto& [number, value] : pcrs) {
    selection.pcrSelections[0].pcrSelect[number / 8] |= static_cast<std::uint8_t>(1U << number % 8);
  }
  return selection;
}

Bytes digest_of_values(const Pcrs& pcrs) {
  Bytes values;
  for (const auto& [number, value] : pcrs) values.insert(values.end(), value.begin(), value.end());
  return sha256({values});
}

}  // namespace

Pcrs parse_pcrs(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  const auto entries = words_of(lower, ",+ \t\r\n");
  if (entries.empty()) refuse("no PCR is given");
  Pcrs pcrs;
  if (entries.size() == 1 && entries[0] == "none") return pcrs;
  for (std::string_view entry : entries) {
    consume(entry, "sha256:");
    add_pcr(pcrs, entry);
  }
  return pcrs;
}

Pcrs parse_pcr_values(std::string_view text) {
  Pcrs pcrs = parse_pcrs(text);
  const auto lacks_value = [](const auto& pcr) { return pcr.second.empty(); };
  require(!pcrs.empty() && std::ranges::none_of(pcrs, lacks_value), CKR_ARGUMENTS_BAD,
          "give the value of each PCR, as in 0=HEX,7=HEX");
  return pcrs;
}

std::string to_text(const Pcrs& pcrs) {
  std::string text;
  for (const auto& [number, value] : pcrs) {
    text += fmt::format("{}{}{}{}", text.empty() ? "" : ",", number, value.empty() ? "" : "=",
                        to_hex(value));
  }
  return text.empty() ? "none" : text;
}

Pcrs without_values(Pcrs pcrs) {
  for (auto& [number, value] : pcrs) value.clear();
  return pcrs;
}

std::string named(const Pcrs& pcrs) {
  return (pcrs.size() == 1 ? "PCR " : "PCRs ") + to_text(without_values(pcrs));
}

Pcrs differing(const Pcrs& expected, const Pcrs& actual) {
  Pcrs result;
  std::ranges::set_difference(expected, actual, std::inserter(result, result.end()));
  return result;
}

void write(CborWriter& out, const Pcrs& pcrs) {
  out.array(pcrs.size());
  for (const auto& [number, value] : pcrs) out.array(2).uint(number).bytes(value);
}

Pcrs read_pcrs(CborReader& in) {
  Pcrs pcrs;
  for (std::size_t left = in.array(); left > 0; --left) {
    in.array_of(2);
    const auto number = static_cast<unsigned>(in.uint(kPcrCount - 1));
    if (!pcrs.emplace(number, to_bytes(in.bytes_of_size(kDigestSize))).second) {
      throw MalformedCbor("a PCR is listed twice");
    }
  }
  return pcrs;
}

Pcrs current_values(Chip& chip, const Pcrs& pcrs) {
  Pcrs current;
  for (const auto& pcr : pcrs) {
    const TPML_PCR_SELECTION selection = selection_of({pcr});
    TPML_DIGEST values{};
    chip.call(Tss2_Sys_PCR_Read, nullptr, &selection, nullptr, nullptr, &values, nullptr);
    require(values.count == 1 && values.digests[0].size == kDigestSize, CKR_DEVICE_ERROR,
            "the TPM's SHA-256 PCR bank is off: turn it on in the firmware's settings");
    current[pcr.first] = to_bytes(view_of(values.digests[0]));
  }
  return current;
}

Bytes pcr_policy(const Pcrs& pcrs) {
  Bytes start(kDigestSize);
  if (pcrs.empty()) return start;
  return sha256({start, word(TPM2_CC_PolicyPCR),
                 marshal(Tss2_MU_TPML_PCR_SELECTION_Marshal, selection_of(pcrs)).expose(),
                 digest_of_values(pcrs)});
}

Pcrs satisfy_pcr_policy(Chip& chip, const Session& session, const Pcrs& pcrs) {
  if (pcrs.empty()) return {};
  const auto expected = sized<TPM2B_DIGEST>(digest_of_values(pcrs));
  const TPML_PCR_SELECTION selection = selection_of(pcrs);
  try {
    chip.call(Tss2_Sys_PolicyPCR, session.handle(), nullptr, &expected, &selection, nullptr);
    return {};
  } catch (const Refusal& refusal) {
    if (!refusal.is(TPM2_RC_VALUE)) throw;
    Pcrs changed = differing(pcrs, current_values(chip, pcrs));
    if (changed.empty()) throw;
    return changed;
  }
}

}  // namespace qhsm::tpm
