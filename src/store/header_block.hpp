// The header as it is stored: the profile and the key hierarchy. Callers hold a WipeScope.
#pragma once

#include <map>

#include "store/roles.hpp"

namespace qhsm::store {

struct HeaderBlock {
  StoreId id{};
  Profile profile;
  std::uint64_t generation = 0;
  std::uint64_t key_made_at = 0;
  std::map<Role, RoleSlot> roles;
  // The roles' escrows, sealed under the master key with all of the above as context.
  Bytes keyring;

  // Differs between any two versions of a header, so that other data can be bound to this one.
  ByteView version() const { return ByteView(keyring).first(Cipher::kOverhead); }
  Header summary(std::uint32_t wrong_tries) const;
  // Throws CKR_USER_PIN_NOT_INITIALIZED if there is none.
  const RoleSlot& slot(Role role) const;
};

Bytes encode(const HeaderBlock& header);
// Empty if it is damaged.
std::optional<HeaderBlock> decode_header(ByteView stored);

// What a sealed master key is bound to: the store, the generation and the list of roles.
Bytes master_key_context(const HeaderBlock& header);
// The subkeys of the master key. Throws unless the whole header is authentic.
Shielded open_header(const HeaderBlock& header, const RoleKeys& keys);

// A header that is being made or changed.
struct HeaderDraft {
  HeaderDraft() = default;
  HeaderDraft(HeaderBlock current, const Shielded& subkeys);

  void put_role(NewRole& role);
  void remove_role(Role role);
  // Needed after any change of roles. Returns the new subkeys.
  Shielded replace_master_key();
  // The last step. Throws CKR_ARGUMENTS_BAD if the profile is outside its limits.
  const HeaderBlock& seal(const Shielded& subkeys);

  HeaderBlock header;
  std::map<Role, RoleEscrow> escrows;
};

// Throws CKR_ARGUMENTS_BAD with the limit that is broken.
void require_valid(const Profile& profile);

}  // namespace qhsm::store
