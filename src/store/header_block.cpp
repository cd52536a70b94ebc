#include "store/header_block.hpp"

#include <algorithm>
#include <chrono>

#include "base/cbor.hpp"
#include "base/clock.hpp"
#include "crypto/hedge.hpp"

namespace qhsm::store {
namespace {

constexpr std::size_t kSaltSize = 16;
constexpr std::size_t kMaxName = 255;
constexpr std::size_t kMaxBackendSettings = std::size_t{1} << 20;
constexpr std::uint32_t kMaxAuditMib = 4096;
constexpr StoreId kChecksumKey{};

std::uint32_t read_u32(CborReader& in) { return static_cast<std::uint32_t>(in.uint(UINT32_MAX)); }

void require_valid(const PinCost& cost) {
  require(cost.memory_mib >= 1 && cost.memory_mib <= kMaxPinCost.memory_mib, CKR_ARGUMENTS_BAD,
          "the memory for checking a PIN must be 1 to 2048 MiB");
  require(cost.passes >= 1 && cost.passes <= kMaxPinCost.passes, CKR_ARGUMENTS_BAD,
          "the number of passes for checking a PIN must be 1 to 32");
}

void write_profile(CborWriter& out, const Profile& profile) {
  const Settings& settings = profile.settings;
  out.array(10).bytes(bytes_of(profile.label)).bytes(bytes_of(profile.serial));
  out.uint(profile.slot_id).bytes(bytes_of(profile.backend)).bytes(profile.backend_settings);
  out.uint(settings.pin_try_limit).uint(settings.rotation_seconds);
  out.uint(settings.pin_cost.memory_mib).uint(settings.pin_cost.passes);
  out.uint(settings.audit_limit_mib);
}

Profile read_profile(CborReader& in) {
  in.array_of(10);
  Profile profile{std::string(text_of(in.bytes())),
                  std::string(text_of(in.bytes())),
                  in.uint(),
                  std::string(text_of(in.bytes())),
                  to_bytes(in.bytes()),
                  {read_u32(in), in.uint(), {read_u32(in), read_u32(in)}, read_u32(in)}};
  require_valid(profile);
  return profile;
}

void write_slot(CborWriter& out, const RoleSlot& slot) {
  out.array(9).uint(static_cast<std::uint64_t>(slot.role));
  out.uint(slot.cost.memory_mib).uint(slot.cost.passes).bytes(slot.salt).bytes(slot.guard_blob);
  out.bytes(slot.public_key).bytes(slot.wrapped_keys);
  out.bytes(slot.sealed_master_key).bytes(slot.master_key_mac);
}

RoleSlot read_slot(CborReader& in) {
  in.array_of(9);
  RoleSlot slot{static_cast<Role>(in.uint(static_cast<std::uint64_t>(Role::recovery))),
                {read_u32(in), read_u32(in)},
                to_bytes(in.bytes_of_size(kSaltSize)),
                to_bytes(in.bytes()),
                to_bytes(in.bytes_of_size(kKeySize)),
                to_bytes(in.bytes_of_size(2 * kKeySize + Cipher::kOverhead)),
                to_bytes(in.bytes_of_size(2 * kKeySize + Cipher::kOverhead)),
                to_bytes(in.bytes_of_size(kKeySize))};
  require_valid(slot.cost);
  return slot;
}

// All but the keyring, which is the last item.
CborWriter front_of(const HeaderBlock& header) {
  CborWriter out;
  out.array(6).bytes(header.id);
  write_profile(out, header.profile);
  out.uint(header.generation).uint(header.key_made_at).array(header.roles.size());
  for (const auto& [role, slot] : header.roles) write_slot(out, slot);
  return out;
}

Bytes keyring_context(const HeaderBlock& header) {
  return concat({bytes_of("h"), front_of(header).view()});
}

SecretBytes authentic(std::optional<SecretBytes> opened) {
  require(opened.has_value(), CKR_DEVICE_ERROR,
          "the token's header has been tampered with; restore the token from a backup");
  return std::move(*opened);
}

SecretBytes open_keyring(const HeaderBlock& header, const Shielded& subkeys) {
  return authentic(Keys(subkeys).cipher().open(keyring_context(header), header.keyring));
}

}  // namespace

Header HeaderBlock::summary(std::uint32_t wrong_tries) const {
  return {profile,
          roles.contains(Role::user),
          roles.contains(Role::recovery),
          wrong_tries,
          generation,
          key_made_at};
}

const RoleSlot& HeaderBlock::slot(Role role) const {
  const auto found = roles.find(role);
  require(found != roles.end(), CKR_USER_PIN_NOT_INITIALIZED,
          role == Role::recovery ? "the token has no recovery key" : "that PIN has not been set");
  return found->second;
}

Bytes encode(const HeaderBlock& header) {
  return with_checksum(kChecksumKey, front_of(header).bytes(header.keyring).view());
}

std::optional<HeaderBlock> decode_header(ByteView stored) {
  const auto content = without_checksum(kChecksumKey, stored);
  if (!content) return std::nullopt;
  try {
    CborReader in(*content);
    HeaderBlock header;
    in.array_of(6);
    std::ranges::copy(in.bytes_of_size(header.id.size()), header.id.begin());
    header.profile = read_profile(in);
    header.generation = in.uint();
    header.key_made_at = in.uint(INT64_MAX);
    for (std::size_t count = in.array(); count > 0; --count) {
      const RoleSlot slot = read_slot(in);
      if (!header.roles.emplace(slot.role, slot).second) return std::nullopt;
    }
    header.keyring = to_bytes(in.bytes());
    in.finish();
    if (header.keyring.size() < Cipher::kOverhead) return std::nullopt;
    return header;
  } catch (const Error&) {
    return std::nullopt;
  }
}

Bytes master_key_context(const HeaderBlock& header) {
  CborWriter out;
  out.array(2 + 2 * header.roles.size()).bytes(header.id).uint(header.generation);
  for (const auto& [role, slot] : header.roles) {
    out.uint(static_cast<std::uint64_t>(role)).bytes(slot.public_key);
  }
  return out.to_bytes();
}

Shielded open_header(const HeaderBlock& header, const RoleKeys& keys) {
  const SecretBytes master_key =
      authentic(open_master_key(header.slot(keys.role), keys, master_key_context(header)));
  Shielded subkeys = shield_subkeys(master_key.expose(), header.id, header.generation);
  open_keyring(header, subkeys);
  return subkeys;
}

HeaderDraft::HeaderDraft(HeaderBlock current, const Shielded& subkeys)
    : header(std::move(current)) {
  const SecretBytes keyring = open_keyring(header, subkeys);
  CborReader in(keyring.expose());
  in.array_of(3 * header.roles.size());
  for (const auto& [role, slot] : header.roles) {
    escrows[role] = {SecretBytes(in.bytes()), SecretBytes(in.bytes()), SecretBytes(in.bytes())};
  }
}

void HeaderDraft::put_role(NewRole& role) {
  header.roles[role.slot.role] = role.slot;
  escrows[role.slot.role] = std::move(role.escrow);
}

void HeaderDraft::remove_role(Role role) {
  header.roles.erase(role);
  escrows.erase(role);
}

Shielded HeaderDraft::replace_master_key() {
  ++header.generation;
  header.key_made_at = unix_time_ms() / 1000;
  const Bytes context = master_key_context(header);
  // After a PIN change, one of these is unknown to whoever had the old PIN.
  SecretBytes known_to_roles;
  for (const auto& [role, escrow] : escrows) {
    known_to_roles.append(escrow.authentication_key.expose());
  }
  SecretArray<kKeySize> master_key;
  hedge("store master key", known_to_roles.expose(), {context}, master_key.expose_for_write());
  for (auto& [role, slot] : header.roles) {
    seal_master_key(slot, escrows.at(role), master_key.expose(), context);
  }
  return shield_subkeys(master_key.expose(), header.id, header.generation);
}

const HeaderBlock& HeaderDraft::seal(const Shielded& subkeys) {
  require_valid(header.profile);
  CborWriter keyring;
  keyring.array(3 * escrows.size());
  for (const auto& [role, escrow] : escrows) {
    keyring.bytes(escrow.authentication_key.expose());
    keyring.bytes(escrow.guard_auth.expose()).bytes(escrow.guard_secret.expose());
  }
  header.keyring = Keys(subkeys).cipher().seal(keyring_context(header), keyring.view());
  return header;
}

void require_valid(const Profile& profile) {
  require(
      std::max({profile.label.size(), profile.serial.size(), profile.backend.size()}) <= kMaxName,
      CKR_ARGUMENTS_BAD, "a label, serial number or backend name has at most 255 bytes");
  require(profile.backend_settings.size() <= kMaxBackendSettings, CKR_ARGUMENTS_BAD,
          "a backend's settings take at most 1 MiB");
  require(profile.settings.audit_limit_mib >= 1 && profile.settings.audit_limit_mib <= kMaxAuditMib,
          CKR_ARGUMENTS_BAD, "the limit of the audit log must be 1 to 4096 MiB");
  require_valid(profile.settings.pin_cost);
}

}  // namespace qhsm::store
