#pragma once

#include "threshold/node/connection.hpp"
#include "threshold/node/core.hpp"
#include "threshold/node/refused.hpp"
#include "threshold/node/session.hpp"

namespace qhsm::node {

// A request that has not been answered yet. It may be answered from any thread.
class Call {
 public:
  Call(Core& core, Slot slot, std::shared_ptr<Session> session, wire::Tag tag);

  wire::Tag tag() const { return tag_; }
  const IdentityKey& peer() const { return slot_.connection()->peer(); }
  const wire::Binding& binding() const { return slot_.connection()->binding(); }
  Session& session() const { return *session_; }
  Charge take_charge() { return slot_.take_charge(); }

  // As they were when the request came. party() throws Refused if the peer has been revoked.
  const Policy& policy() const { return *policy_; }
  const Party& party() const;

  template <class Body>
  void reply(const Body& body) {
    send(wire::encode(wire::Kind::reply, tag_, generation(), body));
  }
  void refuse(const wire::Refusal& refusal);
  // Runs `step`, and turns whatever it throws into a refusal.
  void attempt(const Task& step);

 private:
  std::uint64_t generation() const;
  void send(const SecretBytes& message);

  Core& core_;
  Slot slot_;
  std::shared_ptr<Session> session_;
  wire::Tag tag_;
  PolicyPtr policy_;
};
using CallPtr = std::shared_ptr<Call>;

Reason reason_for(threshold::Check check);

}  // namespace qhsm::node
