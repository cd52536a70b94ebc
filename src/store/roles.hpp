// From a PIN to a role's keys, and from those to the master key. Callers hold a WipeScope.
#pragma once

#include "store/cipher.hpp"
#include "store/store.hpp"

namespace qhsm::store {

inline constexpr std::size_t kKeySize = 32;
inline constexpr PinCost kMaxPinCost = {2048, 32};

// A role as the file has it.
struct RoleSlot {
  Role role = Role::user;
  PinCost cost;
  Bytes salt;
  Bytes guard_blob;  // Empty if the PIN alone opens it.
  Bytes public_key;  // X25519. It changes with the PIN.
  Bytes wrapped_keys;
  // These two change with the master key.
  Bytes sealed_master_key;
  Bytes master_key_mac;
};

// What is kept of a role under the master key, so that any login can rotate or reseal for it.
struct RoleEscrow {
  SecretBytes authentication_key;
  SecretBytes guard_auth;  // This and the next: what UnlockGuard::seal was given, or empty.
  SecretBytes guard_secret;
};

// What a process keeps of a login.
struct RoleKeys {
  Role role = Role::user;
  Bytes public_key;
  Shielded secrets;  // The X25519 key, then the authentication key.
};

struct NewRole {
  RoleSlot slot;
  RoleEscrow escrow;
  RoleKeys keys;
};

std::string_view name_of(Role role);
// As text. Hedged with `secret`.
SecretBytes make_recovery_key(ByteView secret);

// `generation` is the current one. It keeps a PIN that is set twice from getting the same keys.
NewRole make_role(const StoreId& store, std::uint64_t generation, const Credential& credential,
                  const PinCost& cost);
// Throws CKR_PIN_INCORRECT, or whatever the guard throws.
RoleKeys unlock_role(const StoreId& store, const RoleSlot& slot, const Credential& credential);

// Fills in the slot's sealed_master_key and master_key_mac. The MAC also covers `context`.
void seal_master_key(RoleSlot& slot, const RoleEscrow& escrow, ByteView master_key,
                     ByteView context);
// Empty unless someone who had been logged in sealed it, with this context.
std::optional<SecretBytes> open_master_key(const RoleSlot& slot, const RoleKeys& keys,
                                           ByteView context);

}  // namespace qhsm::store
