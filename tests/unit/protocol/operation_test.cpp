// RSA, ECDSA, FROST and ECDH: results against OpenSSL and RFC 9591, and each check against a
// cheater.
#include <gtest/gtest.h>

#include "support/process.hpp"
#include "threshold/protocol/codec.hpp"
#include "threshold/protocol/curve.hpp"
#include "threshold/protocol/ecdh.hpp"
#include "threshold/protocol/epoch.hpp"
#include "threshold/protocol/rsa.hpp"
#include "unit/protocol/operations.hpp"

namespace qhsm::threshold::test {
namespace {

int cases(int quick) { return qhsm::test::long_mode() ? 20 * quick : quick; }

// A node that claims the current record but uses another secret.
HoldingPtr with_secret(const Holding& current, const Holding& other) {
  return make_holding(current, current.members, current.self, other.secret.open().expose());
}

TEST(Rsa, MatchesOpenSslOnBlocksWithLeadingZeros) {
  Cluster cluster(3, 5);
  const KeyPair& pair = rsa_key();
  const ItemId id = cluster.import(pair);
  int short_results = 0;
  for (int i = 0; i < cases(1000); ++i) {
    Bytes block = block_below(pair.public_key);
    if (i % 4 == 0) std::fill_n(block.begin(), i / 4 % block.size(), 0);
    if (i == 1) (block = pair.public_key.modulus).back() ^= 1;
    if (i == 2) (block = Bytes(block.size())).back() = 1;
    if (without_leading_zeros(block).empty()) continue;
    const Bytes expected = openssl_rsa(pair, block);
    ASSERT_EQ(rsa_with(holdings(cluster, id, some_nodes(3, 5)), block, i % 3 == 0), expected);
    short_results += expected[0] == 0;
  }
  EXPECT_GT(short_results, 0);
}

TEST(Rsa, WorksForOddSizesAndExponents) {
  Cluster cluster(2, 3);
  for (const auto& [bits, e] :
       {std::pair(1025, 65537), {1536, 17}, {2048, 17 * 19}, {4096, 65537}}) {
    const ItemId id = cluster.import(rsa_key(bits, e));
    ASSERT_EQ(cluster.refresh(), std::nullopt);
    EXPECT_TRUE(works(cluster, id, rsa_key(bits, e).public_key)) << bits;
    for (const auto& machine : cluster.machines) machine->member->purge({&id, 1});
  }
}

TEST(Rsa, BlindsDecryptionAndAnswersZeroItself) {
  Cluster cluster(2, 3);
  const HoldingPtr key = cluster.holding(1, cluster.import(rsa_key()));
  const RsaCombiner combiner(key->record.key(), cluster.members());
  const Bytes block = block_below(rsa_key().public_key);
  EXPECT_EQ(combiner.to_sign(block).sent, block);
  const Bytes once = combiner.to_decrypt(block, seeded_random, {}).sent;
  EXPECT_NE(once, block);
  EXPECT_NE(once, combiner.to_decrypt(block, seeded_random, {}).sent);
  EXPECT_TRUE(combiner.to_decrypt(Bytes(block.size()), seeded_random, {}).sent.empty());
}

TEST(Rsa, ANodeRefusesInputsOutOfRangeAndOtherUses) {
  Cluster cluster(2, 3);
  const HoldingPtr key = cluster.holding(1, cluster.import(rsa_key()));
  for (const Bytes& input :
       {Bytes(128), rsa_key().public_key.modulus, Bytes(127, 1), Bytes(129, 1)}) {
    EXPECT_EQ(verdict_of([&] { rsa_reply(*key, input); }), fails(Check::rsa_input));
  }
  for (const ItemId& id : {cluster.import(rsa_key(), {}), cluster.generate(Curve::p256)}) {
    EXPECT_EQ(verdict_of([&] { rsa_reply(*cluster.holding(1, id), Bytes(128, 1)); }),
              fails(Check::use_not_allowed));
  }
}

TEST(Rsa, AShareSaysNothingOfTheExponentModuloItsNumber) {
  Cluster cluster(2, 7);
  const ItemId id = cluster.import(rsa_key());
  for (const NodeId i : all_nodes(7)) {
    const Number share = Number::from_bytes(cluster.holding(i, id)->secret.open().expose());
    EXPECT_TRUE(divide(share, Number::of(i)).remainder.is_zero());
  }
}

TEST(Rsa, ReleasesNothingWrongAndNamesTheLiars) {
  Cluster cluster(3, 6);
  const ItemId id = cluster.import(rsa_key());
  const RsaCombiner combiner(cluster.holding(1, id)->record.key(), cluster.members());
  const Bytes block = block_below(rsa_key().public_key);
  const RsaInput input = combiner.to_decrypt(block, seeded_random, {});
  RsaCombiner::Replies replies;
  Bytes result(block.size());
  std::optional<NodeSet> suspects;
  for (const NodeId node : all_nodes(6)) {
    EXPECT_FALSE(suspects);
    EXPECT_EQ(result, Bytes(block.size()));
    Bytes& reply = replies[node] = rsa_reply(*cluster.holding(node, id), input.sent);
    if (node == 1) reply.back() ^= 1;
    if (node == 3) reply = Bytes(reply.size());
    if (node == 4) reply.clear();
    suspects = combiner.combine(input, replies, node, result);
  }
  EXPECT_EQ(suspects, (NodeSet{1, 3, 4}));
  EXPECT_EQ(result, openssl_rsa(rsa_key(), block));
  EXPECT_FALSE(combiner.combine(input, replies, 6, result, [] { return false; }));
}

TEST(Epochs, SharesOfDifferentOnesDoNotCombine) {
  Cluster cluster(2, 3);
  const ItemId rsa = cluster.import(rsa_key()), ec = cluster.generate(Curve::p256),
               ed = cluster.generate(Curve::ed25519);
  const std::map<ItemId, HoldingPtr> old = cluster.node(1).served;
  ASSERT_EQ(cluster.refresh(), std::nullopt);
  const auto mixed = [&](const ItemId& id, const NodeSet& nodes) {
    Holdings keys = holdings(cluster, id, nodes);
    keys[0] = with_secret(*keys[0], *old.at(id));
    return keys;
  };
  EXPECT_FALSE(rsa_with(mixed(rsa, {1, 2}), block_below(rsa_key().public_key)));
  EXPECT_FALSE(ecdsa_with(cluster, mixed(ec, {1, 2, 3}), some_bytes(32)));
  EXPECT_EQ(verdict_of([&] { frost_with(mixed(ed, {1, 2}), {}); }),
            fails(Check::signature_share, 1));
  EXPECT_EQ(
      verdict_of([&] { ecdh_with(mixed(ec, {1, 2}), curve_key(Curve::p256).public_key.value); }),
      fails(Check::proof, 1));

  const PrimeGroup& group = PrimeGroup::of(Curve::p256);
  const auto opened = [&](const Holdings& keys) {
    std::map<NodeId, Scalar> shares;
    for (const HoldingPtr& key : keys) {
      shares.try_emplace(key->self, Scalar::decode(group, key->secret.open().expose()));
    }
    return Point::generator_times(open_scalars(shares)).encode();
  };
  EXPECT_EQ(opened(holdings(cluster, ec, {1, 2})), old.at(ec)->record.key().public_key.value);
  EXPECT_NE(opened(mixed(ec, {1, 2})), old.at(ec)->record.key().public_key.value);
}

TEST(Ecdsa, VerifiesInOpenSslForEveryKindOfDigest) {
  int short_halves = 0;
  for (const auto& [curve, k, n, count] :
       {std::tuple(Curve::p256, 2, 4, 2000), {Curve::p256, 3, 6, 60}, {Curve::p384, 2, 3, 30}}) {
    Cluster cluster(k, n);
    const ItemId id = cluster.generate(curve);
    const PublicKey key = cluster.holding(1, id)->record.key().public_key;
    for (int i = 0; i < cases(count); ++i) {
      Bytes digest = some_bytes(std::array{32, 1, 20, 48, 64, 33, 47}[i % 7]);
      if (i % 5 == 1) std::fill_n(digest.begin(), generator()() % digest.size(), 0);
      if (i < 7) std::ranges::fill(digest, 0);
      if (i >= 7 && i < 14) std::ranges::fill(digest, 0xFF);
      if (i == 14) digest = PrimeGroup::of(curve).order.value().to_public_bytes();
      const auto signature =
          ecdsa_with(cluster, holdings(cluster, id, some_nodes(2 * k - 1, n)), digest);
      ASSERT_TRUE(signature && openssl_verifies(key, digest, *signature)) << to_hex(digest);
      short_halves += signature->front() == 0 || signature->at(signature->size() / 2) == 0;
    }
  }
  EXPECT_GT(short_halves, 0);
}

class EcdsaCheater : public testing::Test {
 protected:
  struct Parts {
    Digest context;
    std::uint64_t round;
    Bytes point, scalar;
  };

  EcdsaRun run(const EcdsaRequest& asked) {
    return ecdsa_run(cluster, holdings(cluster, id, asked.signers), asked);
  }
  EcdsaRun finished(const EcdsaRequest& asked) {
    EcdsaRun result = run(asked);
    result.exchange();
    return result;
  }

  // Node 3 changes what it sends in one round. Neither honest node may release a share.
  Verdict verdict_on(std::uint64_t round, const std::function<void(Parts&)>& edit) {
    EcdsaRun result = run(request);
    result.tamper = [&](NodeId from, NodeId, Bytes& message) {
      CborReader in(message);
      in.array_of(4);
      Parts parts{read_hash(in), in.uint(), read_byte_string(in), read_byte_string(in)};
      if (from != 3 || parts.round != round) return;
      edit(parts);
      CborWriter out;
      out.array(4).bytes(parts.context).uint(parts.round).bytes(parts.point).bytes(parts.scalar);
      message = out.to_bytes();
    };
    result.exchange();
    EXPECT_FALSE(result.replies.contains(1) || result.replies.contains(2));
    EXPECT_EQ(result.aborts[1], result.aborts[2]);
    return result.aborts[1];
  }

  Cluster cluster{2, 4};
  ItemId id = cluster.generate(Curve::p256);
  PublicKey key = cluster.holding(1, id)->record.key().public_key;
  const PrimeGroup& group = PrimeGroup::of(Curve::p256);
  EcdsaRequest request = ecdsa_request(Curve::p256, {1, 2, 3}, some_bytes(32));
};

TEST_F(EcdsaCheater, WithABadPointOrScalar) {
  const auto other_point = [&](Parts& parts) { parts.point = key.value; };
  EXPECT_EQ(verdict_on(1, other_point), fails(Check::nonce_points));
  EXPECT_EQ(verdict_on(2, other_point), fails(Check::mask_points));
  EXPECT_EQ(verdict_on(1, [](Parts& p) { p.scalar.back() ^= 1; }), fails(Check::mask_opening));
  EXPECT_EQ(verdict_on(1, [](Parts& p) { p.scalar = Bytes(32, 0xFF); }),
            fails(Check::scalar_range, 3));
  for (const int round : {1, 2}) {
    EXPECT_EQ(verdict_on(round, [](Parts& p) { p.point.back() ^= 1; }), fails(Check::point, 3));
    EXPECT_EQ(verdict_on(round, [](Parts& p) { p.point.clear(); }), fails(Check::point, 3));
    EXPECT_EQ(verdict_on(round, [](Parts& p) { p.context[0] ^= 1; }),
              fails(Check::other_context, 3));
    EXPECT_EQ(verdict_on(round, [](Parts& p) { p.round = 3; }), fails(Check::malformed, 3));
  }
}

TEST_F(EcdsaCheater, ThatRushesToMakeTheMaskedNonceZero) {
  const EcdsaRun honest = run(request);
  const auto product = [&](NodeId node) {
    return Scalar::decode(group, ByteView(honest.signers.at(node).first_message()).last(32));
  };
  // w = 3 w_1 - 3 w_2 + w_3
  const Scalar cancelling = Scalar::of(group, 3) * (product(2) - product(1));
  EXPECT_EQ(verdict_on(1, [&](Parts& p) { p.scalar = to_bytes(cancelling.encode().expose()); }),
            fails(Check::degenerate));
}

TEST_F(EcdsaCheater, AClientThatSendsDifferentDigestsGetsNoShare) {
  EcdsaRequest other = request;
  other.h.back() ^= 1;
  EcdsaRun result;
  for (const NodeId node : {1, 2, 3}) {
    result.add(cluster.holding(node, id), *cluster.epoch(node), node == 2 ? other : request);
  }
  // With node 3's help, which relabels every message for its receiver.
  result.tamper = [&](NodeId, NodeId to, Bytes& message) {
    std::ranges::copy(result.signers.at(to).context(), message.begin() + 3);
  };
  result.exchange();
  EXPECT_TRUE(result.replies.empty());
  EXPECT_EQ(result.aborts[1], fails(Check::nonce_points));
  EXPECT_NE(ecdsa_context_of(result.signers.at(1).first_message()), result.signers.at(2).context());
}

TEST_F(EcdsaCheater, AClientWithABadRequest) {
  const auto verdict = [&](const NodeSet& signers, const Bytes& h, const ItemId& key_id) {
    return verdict_of(
        [&] { EcdsaSigner(cluster.holding(1, key_id), *cluster.epoch(1), {signers, {}, h}); });
  };
  for (const NodeSet& signers :
       std::vector<NodeSet>{{1, 2}, {1, 2, 3, 4}, {1, 2, 2}, {2, 1, 3}, {0, 1, 2}, {1, 2, 5}}) {
    EXPECT_EQ(verdict(signers, request.h, id), fails(Check::node_set));
  }
  EXPECT_EQ(verdict({2, 3, 4}, request.h, id), fails(Check::not_a_party));
  EXPECT_EQ(verdict({1, 2, 3}, group.order.value().to_public_bytes(), id),
            fails(Check::scalar_range));
  EXPECT_EQ(verdict({1, 2, 3}, request.h, cluster.generate(Curve::p256, {.agree = true})),
            fails(Check::use_not_allowed));
}

TEST_F(EcdsaCheater, AMessageCountsOnceAndOnlyFromASigner) {
  EcdsaRun result = run(request);
  EcdsaSigner& one = result.signers.at(1);
  const Bytes from_two = result.signers.at(2).first_message();
  EXPECT_TRUE(one.receive(2, from_two).to_signers.empty());
  EXPECT_TRUE(one.receive(2, result.signers.at(3).first_message()).to_signers.empty());
  EXPECT_FALSE(one.receive(3, result.signers.at(3).first_message()).to_signers.empty());
  EXPECT_EQ(verdict_of([&] { result.signers.at(3).receive(4, from_two); }),
            fails(Check::not_a_party, 4));
  result.exchange();
  EXPECT_FALSE(result.replies.contains(3));
}

TEST_F(EcdsaCheater, AReplayOrARestoredDiskRepeatsEveryValueAndNothingElseDoes) {
  const Machine::Disk copy = cluster.node(2).disk;
  const EcdsaRun first = finished(request);
  cluster.node(2).disk = copy;
  cluster.node(2).restart();
  const EcdsaRun again = finished(request);
  EXPECT_EQ(again.transcript, first.transcript);
  EXPECT_EQ(again.replies, first.replies);

  std::set<Bytes> nonces;
  const auto note = [&](const EcdsaRequest& asked) {
    const Bytes reply = finished(asked).replies.at(1);
    nonces.insert(Bytes(reply.begin(), reply.begin() + 32));
  };
  note(request);
  note({request.signers, {1}, request.h});
  note({request.signers, request.id, Bytes(32)});
  note({{1, 2, 4}, request.id, request.h});
  const ItemId first_key = std::exchange(id, cluster.generate(Curve::p256));
  note(request);
  id = first_key;
  ASSERT_EQ(cluster.refresh(), std::nullopt);
  note(request);
  EXPECT_EQ(nonces.size(), 6);

  cluster.node(2).disk = copy;
  cluster.node(2).restart();
  EXPECT_TRUE(finished(request).replies.empty());
}

TEST_F(EcdsaCheater, WithOldSeedsUnderTheNewContext) {
  const HoldingPtr old = cluster.epoch(3);
  ASSERT_EQ(cluster.refresh(), std::nullopt);
  EcdsaRun result = ecdsa_run(cluster, holdings(cluster, id, {1, 2}), request);
  result.add(cluster.holding(3, id), *with_secret(*cluster.epoch(3), *old), request);
  result.exchange();
  EXPECT_TRUE(result.replies.empty());
  EXPECT_EQ(result.aborts[1], fails(Check::nonce_points));
}

TEST_F(EcdsaCheater, WithABadShareYieldsNoSignature) {
  const std::map<NodeId, Bytes> good = finished(request).replies;
  ASSERT_TRUE(open_ecdsa(key, request, good));
  for (const auto& edit : std::vector<std::function<void(Bytes&)>>{
           [](Bytes& r) { r.back() ^= 1; }, [](Bytes& r) { r.front() ^= 1; },
           [](Bytes& r) { r.clear(); },
           [](Bytes& r) { std::fill(r.begin() + 32, r.end(), 0xFF); }}) {
    for (const NodeId node : {1, 3}) {
      std::map<NodeId, Bytes> replies = good;
      edit(replies[node]);
      EXPECT_FALSE(open_ecdsa(key, request, replies));
    }
  }
}

// The formulas once more, from the seeds, with all signers' knowledge in one place.
TEST_F(EcdsaCheater, SeesOnlyProductsAndSharesThatAreMasked) {
  const EcdsaRun result = finished(request);
  const Digest context = result.signers.at(1).context();
  const SecretBytes seeds = cluster.epoch(1)->secret.open();
  const auto sum = [&](std::string_view name, unsigned m) {
    Scalar total = Scalar::of(group, 0);
    // Node 1 shares one seed with node 2, for which f is 2/3, and one with node 3, for which it is
    // 1/2.
    for (const auto& [offset, f] :
         {std::pair(kSeedSize, Fraction{2, 3}), {2 * kSeedSize, {1, 2}}}) {
      Digest out;
      hmac(Hash::sha512, seeds.expose().subspan(offset, kSeedSize),
           labelled("qhsm ecdsa prf", 3).bytes(context).text(name).uint(m).view(), out);
      total = total + Scalar::of(group, f) * Scalar::reduce(group, out);
    }
    return total;
  };
  std::map<NodeId, Scalar> products;
  for (const auto& [node, signer] : result.signers) {
    products.try_emplace(node, Scalar::decode(group, ByteView(signer.first_message()).last(32)));
  }
  EXPECT_TRUE((products.at(1) - sum("r", 0) * sum("a", 0) - sum("b", 1)).is_zero());

  const ByteView reply = result.replies.at(1);
  const Scalar x = Scalar::decode(group, cluster.holding(1, id)->secret.open().expose());
  const Scalar unmasked =
      sum("a", 0) * open_scalars(products).inverse() *
      (Scalar::decode(group, request.h) + Scalar::decode(group, reply.first(32)) * x);
  EXPECT_TRUE((Scalar::decode(group, reply.last(32)) - unmasked - sum("z", 1)).is_zero());
}

// RFC 9591, appendix E.1.
TEST(Frost, ReproducesTheRfcVector) {
  const auto bytes = [](std::string_view hex) { return *from_hex(hex); };
  const auto members =
      std::make_shared<Membership>(Membership{.k = 2, .nodes = std::vector<IdentityKey>(3)});
  const Bytes public_key =
      bytes("15d21ccd7ee42959562fc8aa63224c8851fb3ec85a3faf66040d380fb9738673");
  const KeyRecord key{
      .uses = {.sign = true},
      .public_key = {.type = KeyType::edwards, .curve = Curve::ed25519, .value = public_key},
      .commitments = {public_key, {}}};
  struct Participant {
    NodeId number;
    std::string_view share, randomness, commitment, signature_share;
  };
  static constexpr std::array<Participant, 2> kParticipants{
      {{1, "929dcc590407aae7d388761cddb0c0db6f5627aea8e217f4a033f2ec83d93509",
        "0fd2e39e111cdc266f6c0f4d0fd45c947761f1f5d3cb583dfcb9bbaf8d4c9fec"
        "69cd85f631d5f7f2721ed5e40519b1366f340a87c2f6856363dbdcda348a7501",
        "b5aa8ab305882a6fc69cbee9327e5a45e54c08af61ae77cb8207be3d2ce13de3"
        "67e98ab55aa310c3120418e5050c9cf76cf387cb20ac9e4b6fdb6f82a469f932",
        "001719ab5a53ee1a12095cd088fd149702c0720ce5fd2f29dbecf24b7281b603"},
       {3, "d3cb090a075eb154e82fdb4b3cb507f110040905468bb9c46da8bdea643a9a02",
        "86d64a260059e495d0fb4fcc17ea3da7452391baa494d4b00321098ed2a0062f"
        "13e6b25afb2eba51716a9a7d44130c0dbae0004a9ef8d7b5550c8a0e07c61775",
        "cfbdb165bd8aad6eb79deb8d287bcc0ab6658ae57fdcc98ed12c0669e90aec91"
        "7487bc41a6e712eea2f2af24681b58b1cf1da278ea11fe4e8b78398965f13552",
        "bd86125de990acc5e1f13781d8e32c03a9bbd4c53539bbc106058bfd14326007"}}};
  const Random published = [](std::string_view, ByteView secret, std::initializer_list<ByteView>,
                              MutableBytes out) {
    const auto& who = kParticipants[to_hex(secret) == kParticipants[0].share ? 0 : 1];
    std::ranges::copy(*from_hex(who.randomness), out.begin());
  };

  std::map<NodeId, FrostNonces> nonces;
  FrostCommitments commitments;
  for (const Participant& who : kParticipants) {
    nonces.try_emplace(who.number,
                       make_holding({{.body = key}}, members, who.number, bytes(who.share)),
                       NodeSet{1, 3}, bytes_of("test"), Clocks{}, published);
    commitments[who.number] = nonces.at(who.number).commitment();
    EXPECT_EQ(to_hex(commitments[who.number]), who.commitment);
  }
  std::map<NodeId, FrostShare> shares;
  for (const Participant& who : kParticipants) {
    shares[who.number] = frost_sign(std::move(nonces.at(who.number)), commitments, {});
    EXPECT_EQ(to_hex(shares[who.number]), who.signature_share);
  }
  EXPECT_EQ(to_hex(FrostCoordinator(key, commitments, bytes_of("test")).aggregate(shares)),
            "36282629c383bb820a88b71cae937d41f2f2adfcc3d02e55507e2fb9e2dd3cbe"
            "bd9d2b0844e49ae0f3fa935161e1419aab7b47d21a37ebeae1f17d4987b3160b");
}

TEST(Frost, VerifiesInOpenSslForMessagesOfAnyLength) {
  Cluster cluster(2, 4);
  const ItemId id = cluster.generate(Curve::ed25519);
  const PublicKey key = cluster.holding(1, id)->record.key().public_key;
  for (int i = 0; i < cases(1000); ++i) {
    const Bytes message = some_bytes(i == 1 ? kMaxFrostMessage : i % 300);
    ASSERT_TRUE(openssl_verifies(key, message,
                                 frost_with(holdings(cluster, id, some_nodes(2, 4)), message)));
  }
}

class FrostCheater : public testing::Test {
 protected:
  FrostNonces commit(NodeId node, const NodeSet& signers = {1, 2}) {
    FrostNonces nonces(cluster.holding(node, id), signers, message, kStart, seeded_random);
    commitments[node] = nonces.commitment();
    return nonces;
  }
  Verdict verdict_on(const std::function<void()>& edit, Clocks now = kStart) {
    commitments.clear();
    FrostNonces nonces = commit(1);
    commit(2);
    edit();
    return verdict_of([&] { frost_sign(std::move(nonces), commitments, now); });
  }

  static constexpr Clocks kStart{100'000, 50'000};
  Cluster cluster{2, 3};
  ItemId id = cluster.generate(Curve::ed25519);
  Bytes message = some_bytes(20);
  FrostCommitments commitments;
};

TEST_F(FrostCheater, ACoordinatorWithABadList) {
  EXPECT_EQ(verdict_on([] {}), std::nullopt);
  EXPECT_EQ(verdict_on([&] { commit(1); }), fails(Check::own_commitment));
  EXPECT_EQ(verdict_on([&] { commitments.erase(1); }), fails(Check::node_set));
  EXPECT_EQ(verdict_on([&] { commit(3, {1, 3}); }), fails(Check::node_set));
  const PrimeGroup& group = PrimeGroup::of(Curve::ed25519);
  const Bytes order_two = *from_hex("ec" + std::string(60, 'f') + "7f");
  const Bytes mixed = (Point::generator(group) + Point::decode_trusted(group, order_two)).encode();
  Bytes identity(32), off_curve(32);
  identity[0] = 1;
  off_curve[0] = 2;
  for (const Bytes& point : {identity, off_curve, order_two, mixed, Bytes(32, 0xFF)}) {
    for (const int half : {0, 32}) {
      EXPECT_EQ(verdict_on([&] { std::ranges::copy(point, commitments[2].begin() + half); }),
                fails(Check::point, 2))
          << to_hex(point) << " at " << half;
      EXPECT_EQ(verdict_of([&] {
                  FrostCoordinator(cluster.holding(1, id)->record.key(), commitments, message);
                }),
                fails(Check::point, 2));
    }
  }
}

TEST_F(FrostCheater, ACoordinatorWithABadRequest) {
  EXPECT_EQ(verdict_of([&] { commit(1, {1}); }), fails(Check::node_set));
  EXPECT_EQ(verdict_of([&] { commit(1, {1, 1}); }), fails(Check::node_set));
  EXPECT_EQ(verdict_of([&] { commit(1, {2, 3}); }), fails(Check::not_a_party));
  message.resize(kMaxFrostMessage + 1);
  EXPECT_EQ(verdict_of([&] { commit(1); }), fails(Check::message_size));
  id = cluster.generate(Curve::ed25519, {});
  EXPECT_EQ(verdict_of([&] { commit(1); }), fails(Check::use_not_allowed));
}

TEST_F(FrostCheater, CannotUseNoncesTwiceOrLate) {
  static_assert(!std::is_copy_constructible_v<FrostNonces>);
  FrostNonces nonces = commit(1);
  commit(2);
  const auto sign = [&] { frost_sign(std::move(nonces), commitments, kStart); };
  EXPECT_EQ(verdict_of(sign), std::nullopt);
  EXPECT_EQ(verdict_of(sign), fails(Check::nonce_spent));

  EXPECT_EQ(verdict_on([] {}, {104'999, 54'999}), std::nullopt);
  for (const Clocks late : {Clocks{105'000, 50'000}, {100'000, 55'000}, {99'999, 50'000}}) {
    EXPECT_EQ(verdict_on([] {}, late), fails(Check::nonce_expired));
  }
}

TEST_F(FrostCheater, ASignerWithABadShareIsNamed) {
  FrostNonces one = commit(1), two = commit(2);
  std::map<NodeId, FrostShare> shares{{1, frost_sign(std::move(one), commitments, kStart)},
                                      {2, frost_sign(std::move(two), commitments, kStart)}};
  const FrostCoordinator coordinator(cluster.holding(1, id)->record.key(), commitments, message);
  shares[2][0] ^= 1;
  EXPECT_EQ(verdict_of([&] { coordinator.aggregate(shares); }), fails(Check::signature_share, 2));
  shares[2].fill(0xFF);
  EXPECT_EQ(verdict_of([&] { coordinator.aggregate(shares); }), fails(Check::scalar_range, 2));
}

TEST(Ecdh, MatchesOpenSsl) {
  Cluster cluster(3, 4);
  for (const auto& [curve, count] : {std::pair(Curve::p256, 100), {Curve::p384, 5}}) {
    const KeyPair pair = curve_key(curve);
    const ItemId id = cluster.import(pair, {.agree = true});
    for (int i = 0; i < cases(count); ++i) {
      const PublicKey peer = curve_key(curve).public_key;
      ASSERT_EQ(ecdh_with(holdings(cluster, id, some_nodes(3, 4)), peer.value),
                openssl_ecdh(pair, peer));
    }
  }
}

TEST(Ecdh, ANodeRefusesABadPointAndOtherUses) {
  Cluster cluster(2, 3);
  const HoldingPtr key = cluster.holding(1, cluster.generate(Curve::p256));
  const Bytes good = curve_key(Curve::p256).public_key.value;
  Bytes off_curve = good;
  off_curve.back() ^= 1;
  for (const Bytes& peer :
       {off_curve, Bytes{0}, Bytes(), curve_key(Curve::p384).public_key.value}) {
    EXPECT_EQ(verdict_of([&] { answer_ecdh(*key, peer, seeded_random); }), fails(Check::point));
  }
  const HoldingPtr signing = cluster.holding(1, cluster.generate(Curve::p256, {.sign = true}));
  EXPECT_EQ(verdict_of([&] { answer_ecdh(*signing, good, seeded_random); }),
            fails(Check::use_not_allowed));
}

TEST(Ecdh, TheClientNamesABadAnswerAndGoesOn) {
  Cluster cluster(2, 3);
  const KeyPair pair = curve_key(Curve::p256);
  const ItemId id = cluster.import(pair);
  const PublicKey peer = curve_key(Curve::p256).public_key;
  const auto answer = [&](NodeId node, const Bytes& point) {
    return to_bytes(answer_ecdh(*cluster.holding(node, id), point, seeded_random).expose());
  };
  EcdhCombiner combiner(*cluster.holding(1, id), peer.value);
  Bytes other_product = answer(1, peer.value);
  std::ranges::copy(peer.value, other_product.begin());
  for (const Bytes& bad :
       {other_product, answer(2, peer.value), answer(1, pair.public_key.value)}) {
    EXPECT_EQ(verdict_of([&] { combiner.add(1, bad); }), fails(Check::proof, 1));
  }
  EXPECT_FALSE(combiner.add(2, answer(2, peer.value)));
  EXPECT_FALSE(combiner.add(2, answer(2, peer.value)));
  EXPECT_EQ(to_bytes(combiner.add(3, answer(3, peer.value))->expose()), openssl_ecdh(pair, peer));
}

}  // namespace
}  // namespace qhsm::threshold::test
