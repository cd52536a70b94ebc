#pragma once

#include "threshold/node/peers.hpp"
#include "threshold/node/router.hpp"
#include "threshold/wire/share_messages.hpp"

namespace qhsm::node {

// ECDSA runs, in which the signers talk to each other directly.
class EcdsaService {
 public:
  EcdsaService(Core& core, Router& router, Peers& peers);

 private:
  struct Run;
  struct Round {
    IdentityKey sender{};
    Digest epoch{};
    Bytes content;
  };
  // Other signers may hear from the client first.
  struct Early {
    Instant deadline;
    std::vector<Round> rounds;
  };

  void begin(const CallPtr& call, wire::EcdsaShare& request);
  void receive(const CallPtr& call, wire::SignerRound& message);
  void advance(Run& run, const Round& round);
  void tell_signers(const Run& run, const Bytes& content);
  void expire();
  // Needs the run's lock. Returns the call to answer.
  CallPtr finish(Run& run);
  // Needs the service's lock.
  std::vector<Round> take_early(std::map<Digest, Early>::iterator early);

  Core& core_;
  Peers& peers_;
  std::mutex mutex_;
  std::map<Digest, std::shared_ptr<Run>> runs_;  // By context.
  std::map<Digest, Early> early_;
  std::map<IdentityKey, std::size_t> early_counts_;
};

}  // namespace qhsm::node
