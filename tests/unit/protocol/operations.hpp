// The client's part in each operation, and OpenSSL's verdict on the result.
#pragma once

#include "threshold/protocol/ecdsa.hpp"
#include "threshold/protocol/frost.hpp"
#include "unit/protocol/cluster.hpp"

namespace qhsm::threshold::test {

// Made by OpenSSL. An RSA key of each size is made once.
const KeyPair& rsa_key(unsigned bits = 1024, unsigned e = 65537);
KeyPair curve_key(Curve curve);

bool openssl_verifies(const PublicKey& key, ByteView data, ByteView signature);
Bytes openssl_rsa(const KeyPair& pair, ByteView block);
Bytes openssl_ecdh(const KeyPair& own, const PublicKey& peer);

using Holdings = std::vector<HoldingPtr>;
Holdings holdings(Cluster& cluster, const ItemId& id, const NodeSet& nodes);
NodeSet some_nodes(unsigned count, unsigned n);
Bytes block_below(const PublicKey& key);

Bytes rsa_reply(const Holding& key, ByteView input);
std::optional<Bytes> rsa_with(const Holdings& keys, ByteView block, bool blinded = false);

// Signers that exchange their messages until none is left.
struct EcdsaRun {
  void add(const HoldingPtr& key, const Holding& epoch, const EcdsaRequest& request);
  void exchange();

  std::function<void(NodeId from, NodeId to, Bytes& message)> tamper;
  std::map<NodeId, EcdsaSigner> signers;
  std::map<NodeId, Verdict> aborts;
  std::map<NodeId, Bytes> replies;
  std::vector<Bytes> transcript;
};
EcdsaRequest ecdsa_request(Curve curve, const NodeSet& signers, ByteView digest);
EcdsaRun ecdsa_run(Cluster& cluster, const Holdings& keys, const EcdsaRequest& request);
std::optional<Bytes> ecdsa_with(Cluster& cluster, const Holdings& keys, ByteView digest);

Signature frost_with(const Holdings& keys, ByteView message);
Bytes ecdh_with(const Holdings& keys, ByteView peer);

// Whether some of the nodes of the key's membership do each thing that it is for, by OpenSSL.
bool works(Cluster& cluster, const ItemId& id, const PublicKey& public_key);

}  // namespace qhsm::threshold::test
