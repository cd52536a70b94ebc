#include "unit/protocol/operations.hpp"

#include <openssl/rsa.h>
#include <openssl/x509.h>

#include <deque>

#include "crypto/openssl.hpp"
#include "threshold/protocol/ecdh.hpp"
#include "threshold/protocol/rsa.hpp"

namespace qhsm::threshold::test {
namespace {

using PkeyContext = Owned<EVP_PKEY_CTX, EVP_PKEY_CTX_free>;

KeyPair from_openssl(const Pkey& key) {
  const Owned<PKCS8_PRIV_KEY_INFO, PKCS8_PRIV_KEY_INFO_free> info(EVP_PKEY2PKCS8(key.get()));
  Bytes der(i2d_PKCS8_PRIV_KEY_INFO(info.get(), nullptr));
  unsigned char* end = der.data();
  i2d_PKCS8_PRIV_KEY_INFO(info.get(), &end);
  return from_pkcs8(der);
}

Pkey to_openssl(const PublicKey& key) {
  const Bytes der = to_spki(key);
  const unsigned char* start = der.data();
  return Pkey(check(d2i_PUBKEY(nullptr, &start, static_cast<long>(der.size())), "d2i_PUBKEY"));
}

Pkey to_openssl(const KeyPair& pair) {
  const SecretBytes der = to_pkcs8(pair);
  const unsigned char* start = der.expose().data();
  return Pkey(check(d2i_AutoPrivateKey(nullptr, &start, static_cast<long>(der.size())), "d2i"));
}

// Parsing a key costs OpenSSL 3.0 more than verifying with it.
EVP_PKEY* remembered(const PublicKey& key) {
  static std::pair<PublicKey, Pkey> last;
  if (!last.second || last.first != key) last = {key, to_openssl(key)};
  return last.second.get();
}

Bytes ecdsa_der(ByteView signature) {
  const Owned<ECDSA_SIG, ECDSA_SIG_free> parts(ECDSA_SIG_new());
  ECDSA_SIG_set0(parts.get(), to_bignum(signature.first(signature.size() / 2)).release(),
                 to_bignum(signature.last(signature.size() / 2)).release());
  Bytes der(i2d_ECDSA_SIG(parts.get(), nullptr));
  unsigned char* end = der.data();
  i2d_ECDSA_SIG(parts.get(), &end);
  return der;
}

NodeSet numbers_of(const Holdings& keys) {
  NodeSet set;
  for (const HoldingPtr& key : keys) set.push_back(key->self);
  return set;
}

}  // namespace

const KeyPair& rsa_key(unsigned bits, unsigned e) {
  static std::map<std::pair<unsigned, unsigned>, KeyPair> made;
  if (!made.contains({bits, e})) {
    const PkeyContext context(EVP_PKEY_CTX_new_id(EVP_PKEY_RSA, nullptr));
    const Bignum exponent = new_bignum();
    BN_set_word(exponent.get(), e);
    EVP_PKEY* key = nullptr;
    EVP_PKEY_keygen_init(context.get());
    EVP_PKEY_CTX_set_rsa_keygen_bits(context.get(), static_cast<int>(bits));
    EVP_PKEY_CTX_set1_rsa_keygen_pubexp(context.get(), exponent.get());
    check(EVP_PKEY_keygen(context.get(), &key), "EVP_PKEY_keygen");
    made[{bits, e}] = from_openssl(Pkey(key));
  }
  return made.at({bits, e});
}

KeyPair curve_key(Curve curve) {
  if (curve == Curve::ed25519) {
    return from_openssl(
        Pkey(EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, nullptr, some_bytes(32).data(), 32)));
  }
  return from_openssl(
      Pkey(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", OBJ_nid2sn(curve_info(curve).nid))));
}

bool openssl_verifies(const PublicKey& key, ByteView data, ByteView signature) {
  if (key.type == KeyType::edwards) {
    const Owned<EVP_MD_CTX, EVP_MD_CTX_free> context(EVP_MD_CTX_new());
    check(EVP_DigestVerifyInit(context.get(), nullptr, nullptr, nullptr, remembered(key)), "init");
    return EVP_DigestVerify(context.get(), signature.data(), signature.size(), data.data(),
                            data.size()) == 1;
  }
  const PkeyContext context(EVP_PKEY_CTX_new(remembered(key), nullptr));
  check(EVP_PKEY_verify_init(context.get()), "EVP_PKEY_verify_init");
  const bool is_rsa = key.type == KeyType::rsa;
  if (is_rsa) EVP_PKEY_CTX_set_rsa_padding(context.get(), RSA_NO_PADDING);
  const Bytes encoded = is_rsa ? to_bytes(signature) : ecdsa_der(signature);
  return EVP_PKEY_verify(context.get(), encoded.data(), encoded.size(), data.data(), data.size()) ==
         1;
}

Bytes openssl_rsa(const KeyPair& pair, ByteView block) {
  const Bignum result = new_bignum();
  check(BN_mod_exp(result.get(), to_bignum(block).get(), to_bignum(pair.secret.expose()).get(),
                   to_bignum(pair.public_key.modulus).get(), new_bignum_context().get()),
        "BN_mod_exp");
  Bytes bytes(block.size());
  BN_bn2binpad(result.get(), bytes.data(), static_cast<int>(bytes.size()));
  return bytes;
}

Bytes openssl_ecdh(const KeyPair& own, const PublicKey& peer) {
  const PkeyContext context(EVP_PKEY_CTX_new(to_openssl(own).get(), nullptr));
  Bytes shared(curve_info(peer.curve).size);
  std::size_t size = shared.size();
  check(EVP_PKEY_derive_init(context.get()), "EVP_PKEY_derive_init");
  check(EVP_PKEY_derive_set_peer(context.get(), remembered(peer)), "EVP_PKEY_derive_set_peer");
  check(EVP_PKEY_derive(context.get(), shared.data(), &size), "EVP_PKEY_derive");
  return shared;
}

Holdings holdings(Cluster& cluster, const ItemId& id, const NodeSet& nodes) {
  Holdings keys;
  for (const NodeId node : nodes) keys.push_back(cluster.holding(node, id));
  return keys;
}

NodeSet some_nodes(unsigned count, unsigned n) {
  NodeSet set;
  std::ranges::sample(all_nodes(n), std::back_inserter(set), count, generator());
  return set;
}

Bytes block_below(const PublicKey& key) {
  Bytes block = some_bytes(key.modulus.size());
  block[0] %= key.modulus[0];
  return block;
}

Bytes rsa_reply(const Holding& key, ByteView input) {
  RsaJob job{&key, input};
  apply_rsa_shares({&job, 1});
  return job.result;
}

std::optional<Bytes> rsa_with(const Holdings& keys, ByteView block, bool blinded) {
  const RsaCombiner combiner(keys[0]->record.key(), *keys[0]->members);
  const RsaInput input =
      blinded ? combiner.to_decrypt(block, seeded_random, {}) : combiner.to_sign(block);
  std::vector<RsaJob> jobs;
  for (const HoldingPtr& key : keys) jobs.push_back({key.get(), input.sent});
  apply_rsa_shares(jobs);
  RsaCombiner::Replies replies;
  Bytes result(block.size());
  for (const RsaJob& job : jobs) {
    replies[job.key->self] = job.result;
    if (combiner.combine(input, replies, job.key->self, result)) return result;
  }
  return std::nullopt;
}

void EcdsaRun::add(const HoldingPtr& key, const Holding& epoch, const EcdsaRequest& request) {
  signers.try_emplace(key->self, key, epoch, request);
}

void EcdsaRun::exchange() {
  std::deque<std::tuple<NodeId, NodeId, Bytes>> queue;
  const auto broadcast = [&](NodeId from, const Bytes& message) {
    transcript.push_back(message);
    for (const auto& entry : signers) {
      if (entry.first != from) queue.emplace_back(from, entry.first, message);
    }
  };
  for (const auto& [node, signer] : signers) broadcast(node, signer.first_message());
  while (!queue.empty()) {
    std::swap(queue.front(), queue[generator()() % queue.size()]);
    auto [from, to, message] = queue.front();
    queue.pop_front();
    if (tamper) tamper(from, to, message);
    const Verdict verdict = verdict_of([&, from = from, to = to, message = message] {
      const EcdsaSigner::Step step = signers.at(to).receive(from, message);
      if (!step.to_signers.empty()) broadcast(to, step.to_signers);
      if (!step.to_client.empty()) replies[to] = step.to_client;
    });
    if (verdict) aborts[to] = verdict;
  }
  std::ranges::sort(transcript);
}

EcdsaRequest ecdsa_request(Curve curve, const NodeSet& signers, ByteView digest) {
  EcdsaRequest request{signers, {}, ecdsa_scalar(curve, digest)};
  seeded_random("", {}, {}, request.id);
  return request;
}

EcdsaRun ecdsa_run(Cluster& cluster, const Holdings& keys, const EcdsaRequest& request) {
  EcdsaRun run;
  for (const HoldingPtr& key : keys) {
    const Machine& machine = cluster.machine(key->members->identity(key->self));
    run.add(key, *machine.served.at(key->members->committee()), request);
  }
  return run;
}

std::optional<Bytes> ecdsa_with(Cluster& cluster, const Holdings& keys, ByteView digest) {
  const PublicKey& key = keys[0]->record.key().public_key;
  const EcdsaRequest request = ecdsa_request(key.curve, numbers_of(keys), digest);
  EcdsaRun run = ecdsa_run(cluster, keys, request);
  run.exchange();
  return open_ecdsa(key, request, run.replies);
}

Signature frost_with(const Holdings& keys, ByteView message) {
  std::map<NodeId, FrostNonces> nonces;
  FrostCommitments commitments;
  for (const HoldingPtr& key : keys) {
    nonces.try_emplace(key->self, key, numbers_of(keys), message, Clocks{}, seeded_random);
    commitments[key->self] = nonces.at(key->self).commitment();
  }
  std::map<NodeId, FrostShare> shares;
  for (auto& [node, own] : nonces) shares[node] = frost_sign(std::move(own), commitments, {});
  return FrostCoordinator(keys[0]->record.key(), commitments, message).aggregate(shares);
}

Bytes ecdh_with(const Holdings& keys, ByteView peer) {
  EcdhCombiner combiner(*keys[0], peer);
  for (const HoldingPtr& key : keys) {
    const auto shared = combiner.add(key->self, answer_ecdh(*key, peer, seeded_random).expose());
    if (shared) return to_bytes(shared->expose());
  }
  return {};
}

bool works(Cluster& cluster, const ItemId& id, const PublicKey& public_key) {
  HoldingPtr newest;
  for (const auto& machine : cluster.machines) {
    const HoldingPtr held = machine->down ? nullptr : machine->holding(id);
    if (held && (!newest || held->record.version > newest->record.version)) newest = held;
  }
  if (!newest) return false;
  const Membership& members = *newest->members;
  const auto some = [&](unsigned count) {
    Holdings keys;
    for (const NodeId node : some_nodes(count, members.n())) {
      keys.push_back(cluster.machine(members.identity(node)).served.at(id));
    }
    return keys;
  };

  if (public_key.type == KeyType::rsa) {
    const Bytes block = block_below(public_key);
    const std::optional<Bytes> result = rsa_with(some(members.k), block, chance(0.5));
    return result && openssl_verifies(public_key, block, *result);
  }
  const Bytes data = some_bytes(32);
  if (public_key.type == KeyType::edwards) {
    return openssl_verifies(public_key, data, frost_with(some(members.k), data));
  }
  if (newest->record.key().uses.sign) {
    const std::optional<Bytes> signature = ecdsa_with(cluster, some(2 * members.k - 1), data);
    if (!signature || !openssl_verifies(public_key, data, *signature)) return false;
  }
  if (!newest->record.key().uses.agree) return true;
  const KeyPair peer = curve_key(public_key.curve);
  return ecdh_with(some(members.k), peer.public_key.value) == openssl_ecdh(peer, public_key);
}

}  // namespace qhsm::threshold::test
