#pragma once

#include "threshold/node/connection.hpp"
#include "threshold/node/core.hpp"

namespace qhsm::node {

// The connections that this node makes to the others: one to each with identity keys alone, and one
// to each fellow member for every epoch record, on which both ends prove their epoch keys. Any
// thread may use it.
class Peers {
 public:
  explicit Peers(Core& core);
  ~Peers();

  // Best effort. With `epoch`, the hash of an epoch record, it goes only over that record's
  // connection. It waits for the connection to be made, and is dropped if that fails.
  void send(const IdentityKey& to, const std::optional<Digest>& epoch, ByteView message);
  // Makes the connections for a committee's new epoch record, and soon ends those of the old one.
  void change_epoch(const ItemId& committee, const threshold::HoldingPtr& epoch);
  // Drops the connections to a peer that has gone quiet, since TCP may take minutes to notice.
  void reconnect(const IdentityKey& peer);

  // Set these before the loop runs. The first gets replies on identity connections; the second the
  // records of a peer that is in a later epoch.
  std::function<void(Slot, const wire::Envelope&)> on_reply;
  std::function<void(std::vector<threshold::CertifiedRecord>)> on_newer_records;

 private:
  struct Name {
    IdentityKey peer{};
    std::optional<Digest> epoch;  // Empty for the link with identity keys alone.
    auto operator<=>(const Name&) const = default;
  };
  struct Link {
    ItemId committee{};  // If it is an epoch's.
    ConnectionPtr connection;
    bool ready = false;
    std::vector<SecretBytes> waiting;
    std::size_t waiting_bytes = 0;
    Instant dialled{};
    unsigned failures = 0;
    Instant ends = Instant::max();
  };
  struct Place {
    std::vector<wire::Endpoint> endpoints;
    Instant looked_up{};
    bool looking = false;
  };

  void tend();
  void established(const Name& name, const ConnectionPtr& connection);
  void received(const Name& name, Slot slot, ByteView message);
  void check_proof(const Name& name, const ConnectionPtr& connection, const wire::Envelope& reply);
  // The record that a link is for, if this node still serves it.
  threshold::HoldingPtr epoch_of(const Name& name);
  void open(const Name& name, const ConnectionPtr& connection);
  // These need the lock.
  void dial_if_due(const Name& name, Link& link, Instant now);
  std::optional<wire::Endpoint> endpoint_for(const Name& name, const Link& link, Instant now);

  Core& core_;
  std::mutex mutex_;
  std::map<Name, Link> links_;
  std::map<std::string, Place> places_;  // By address.
};

}  // namespace qhsm::node
