#include "threshold/protocol/holding.hpp"

namespace qhsm::threshold {

HoldingPtr make_holding(CertifiedRecord certified, MembershipPtr members, NodeId self,
                        ByteView secret) {
  auto holding = std::make_shared<Holding>(
      Holding{std::move(certified), std::move(members), self, Shielded(secret)});
  const Record& record = holding->record;
  if (record.is_key() && record.key().public_key.type == KeyType::rsa) {
    holding->modulus = std::make_unique<const Modulus>(record.key().public_key.modulus);
  }
  return holding;
}

}  // namespace qhsm::threshold
