// The default backend: whole keys, encrypted in the token's store and shielded in memory.
#pragma once

#include "qhsm/backend.hpp"

namespace qhsm {

extern const BackendKind kHedgedBackend;

// It has no state. HeldKey::reference is the KeyPair itself, as write() encodes it.
class HedgedKeyHolder final : public KeyHolder {
 public:
  HeldKey generate(const KeySpec& spec, const KeyPolicy& policy) override;
  HeldKey import(const KeyPair& pair, const KeyPolicy& policy) override;
  std::unique_ptr<PrivateKey> open(const HeldKey& key) override;
};

// A backend that guards the same keys in another way derives from this.
class HedgedBackend : public Backend {
 public:
  bool offers(KeyType type, Curve curve, KeyUse use) const override;
  std::pair<unsigned, unsigned> key_bits(KeyType type) const override;
  bool can_export() const override { return true; }
  std::vector<Fact> facts() const override;
  std::unique_ptr<KeyHolder> connect(std::shared_ptr<Vault> vault) override;
};

}  // namespace qhsm
