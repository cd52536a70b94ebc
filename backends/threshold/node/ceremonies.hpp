#pragma once

#include "threshold/node/key_life.hpp"
#include "threshold/node/order_book.hpp"
#include "threshold/node/peers.hpp"

namespace qhsm::node {

// Holds shares: drives the protocol's state machine on the keeper thread, and gives it its effects.
class Ceremonies final : public Custody, private threshold::Driver {
 public:
  Ceremonies(Core& core, Router& router, Peers& peers, KeyLife& life, OrderBook& orders);

  // Certified records from anyone. Throws Abort.
  void offer(std::span<const threshold::CertifiedRecord> records);

  void erase(std::span<const ItemId> ids) override;
  bool withdraw(const ItemId& id, const IdentityKey& owner) override;
  void follow_group() override;
  void carry_out(const wire::Order& order, Done done) override;
  threshold::Backup backup() override;
  void load_backup(const wire::Order& order, ByteView part) override;
  void report(wire::Status& status) override;

 private:
  using Outcome = std::function<void(const std::optional<threshold::Failure>& failure,
                                     const threshold::HoldingPtr& key)>;

  void create(const CallPtr& call, wire::CreateKey& request);
  void take_offer(const CallPtr& call, wire::OfferRecords& request);
  void receive(const CallPtr& call, wire::CeremonyMessage& message);
  void begin(Outcome outcome, const std::function<void(threshold::Ticket)>& start);

  void send(const IdentityKey& to, SecretBytes message, std::optional<Digest> epoch) override;
  void store(std::span<const threshold::Row> rows) override;
  void serve(const ItemId& id, threshold::HoldingPtr holding) override;
  wire::Signature sign(ByteView text) override;
  bool authorises(ByteView order, threshold::Ceremony kind,
                  const threshold::Membership& members) override;
  void finished(threshold::Ticket ticket, const std::optional<threshold::Failure>& failure,
                threshold::HoldingPtr key) override;
  void trouble(const threshold::Failure& failure) override;
  Bytes note(const ItemId& id) override;
  void adopt(const ItemId& id, std::span<const Bytes> notes) override;

  Core& core_;
  Peers& peers_;
  KeyLife& life_;
  OrderBook& orders_;
  std::size_t known_generations_ = 0;
  threshold::Ticket last_ticket_ = 0;
  std::map<threshold::Ticket, Outcome> outcomes_;
  std::map<IdentityKey, wire::Suspect> suspects_;
  threshold::Member member_;
};

}  // namespace qhsm::node
