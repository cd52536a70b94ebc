#include "tpm/settings.hpp"

#include <fmt/core.h>

#include "tpm/root.hpp"

namespace qhsm::tpm {
namespace {

constexpr std::uint64_t kFormat = 1;

// Never extended since the reset, which leaves all zeros or all ones.
bool is_unmeasured(ByteView value) {
  return std::ranges::count(value, value[0]) == std::ssize(value);
}

std::vector<Fact> notices_for(const Settings& before, const Settings& after, const Pcrs& current) {
  std::vector<Fact> notices = {{"pcrs", to_text(without_values(after.pcrs))}};
  const auto warn = [&](const char* name, const Pcrs& pcrs, std::string_view what) {
    if (!pcrs.empty()) notices.push_back({name, fmt::format("warning: {} {}", what, named(pcrs))});
  };
  Pcrs unmeasured = after.pcrs;
  std::erase_if(unmeasured, [](const auto& pcr) { return !is_unmeasured(pcr.second); });
  warn("unmeasured", unmeasured, "this machine's boot has measured nothing into");
  warn("pending", differing(after.pcrs, current), "no PIN works until the given values are in");
  if (before.root_name.empty()) return notices;

  warn("dropped", differing(without_values(before.pcrs), without_values(after.pcrs)),
       "no longer bound to");
  if (before.root_name != after.root_name) notices.push_back({"tpm", "now bound to another TPM"});
  if (after.resident && before.root_name != after.root_name) {
    notices.push_back(
        {"resident_keys", "warning: private keys made in the old TPM work only there"});
  }
  return notices;
}

}  // namespace

Address Settings::address() const try { return parse_address(tcti); } catch (const Error& error) {
  throw Error(CKR_DEVICE_ERROR, error.what());
}

Bytes encode(const Settings& settings) {
  CborWriter out;
  out.array(6).uint(kFormat).text(settings.tcti).bytes(settings.root_name);
  write(out, settings.pcrs);
  return out.boolean(settings.resident).boolean(settings.unattended).to_bytes();
}

Settings decode_settings(ByteView encoded) {
  CborReader in(encoded);
  const std::size_t fields = in.array();
  require(in.uint() == kFormat, CKR_TOKEN_NOT_RECOGNIZED,
          "the TPM settings are in the format of a later release");
  require(fields == 6, CKR_DEVICE_ERROR, "the TPM settings are damaged");
  Settings settings{.tcti = std::string(in.text()),
                    .root_name = to_bytes(in.bytes_of_size(sizeof(TPM2_ALG_ID) + kDigestSize)),
                    .pcrs = read_pcrs(in),
                    .resident = in.boolean(),
                    .unattended = in.boolean()};
  in.finish();
  return settings;
}

Binding bind(const Settings& before, const BackendOptions& options, bool may_change_chip) {
  Settings after = before;
  if (const auto tcti = options.find("tcti"); tcti != options.end()) {
    after.tcti = parse_address(tcti->second).text();
  }
  const auto pcrs = options.find("pcrs");
  after.pcrs = pcrs == options.end() ? without_values(before.pcrs) : parse_pcrs(pcrs->second);

  Pcrs current;
  const auto read_state = [&](Chip& chip, const LoadedObject& root) {
    after.root_name = root.name;
    current = current_values(chip, after.pcrs);
  };
  try {
    with_root(after.address(), before.root_name, read_state);
  } catch (const Error&) {
    if (!may_change_chip || before.root_name.empty()) throw;
    with_root(after.address(), {}, read_state);
  }
  for (auto& [number, value] : after.pcrs) {
    if (value.empty()) value = current.at(number);
  }
  return {after, notices_for(before, after, current)};
}

}  // namespace qhsm::tpm
