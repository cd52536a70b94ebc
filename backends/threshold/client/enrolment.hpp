// What ties a token to a group, for the threshold and the remote backend alike.
#pragma once

#include "qhsm/backend.hpp"
#include "threshold/client/client.hpp"

namespace qhsm::client {

inline constexpr BackendOption kGroupOptions[] = {
    {"group", "FILE", "The group file; newer generations that appear at this path are followed"},
    {"admin-key", "FILE", "Enrol the token at once, instead of printing its key for an admin"},
    {"timeout", "SECONDS", "How long an operation may wait for nodes (default 5)"},
};

enum class Keys : std::uint8_t { split, whole };

// Makes the token's identity and pins the group, which must hold keys in that way.
Provisioned enrol(Keys keys, std::string_view label, const BackendOptions& options);

// The part of a Backend that knows the group.
class GroupBackend : public Backend {
 public:
  explicit GroupBackend(ByteView settings);

  bool can_export() const override { return false; }
  std::vector<Fact> facts() const override;

 protected:
  const KnownGroup& group() const { return *group_; }
  // With the token's identity, and any generations that remember_group() has saved.
  std::shared_ptr<Client> log_in(const Vault& vault) const;

 private:
  std::shared_ptr<KnownGroup> group_;
  wire::IdentityKey identity_{};
  Duration timeout_{};
};

// Saves in the token the generations that the client has accepted since, so that none of them can
// be replaced later. A token that cannot be written learns them again each time.
void remember_group(Vault& vault, const Client& client);

}  // namespace qhsm::client
