// What a token does with keys on nodes, split or whole, besides making and using them.
#pragma once

#include "qhsm/backend.hpp"
#include "threshold/client/client.hpp"
#include "threshold/wire/key_messages.hpp"

namespace qhsm::client {

// The content of HeldKey::reference.
struct KeyReference {
  unsigned format = 1;
  wire::ItemId id{};
  std::optional<threshold::CertifiedRecord> first_record;  // Of a split key that this token made.

  static auto fields(auto& m) { return std::tie(m.format, m.id, m.first_record); }
};

// A key that stays on the nodes.
class KeyOnNodes : public PrivateKey {
 public:
  KeyPair reveal() const override;
};

class GroupKeyHolder : public KeyHolder {
 public:
  GroupKeyHolder(std::shared_ptr<Client> client, std::shared_ptr<Vault> vault)
      : client_(std::move(client)), vault_(std::move(vault)) {}

  void keep(const HeldKey& key) override;
  void destroy(const HeldKey& key) override;
  void abandon(const HeldKey& key) override;
  bool shares_keys() const override { return true; }
  void describe(const HeldKey& key, ByteView description) override;
  std::vector<SharedKey> shared_keys() override;

 protected:
  const std::shared_ptr<Client>& client() const { return client_; }
  static threshold::Uses uses_of(const KeyPolicy& policy);
  HeldKey hold(const KeyReference& reference, PublicKey public_key, SecretBytes padding_key);

  // Every host must answer bad padding alike. This is what the owner publishes to that end.
  virtual Bytes publish_padding_key(const HeldKey& key) = 0;
  // Checks another client's key, and returns its padding key. Throws Error if it is not genuine.
  virtual SecretBytes accept_shared(const wire::KeyInfo& info, ByteView published) = 0;

 private:
  struct Listed {
    PublicKey public_key;
    wire::IdentityKey owner{};
    Shielded padding_key;
    wire::Millis described = 0;
    Bytes description;
  };
  void take_in(const wire::KeyInfo& info);

  const std::shared_ptr<Client> client_;
  const std::shared_ptr<Vault> vault_;
  std::mutex listing_mutex_;
  std::map<wire::ItemId, Listed> listed_;
};

}  // namespace qhsm::client
