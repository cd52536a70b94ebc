#include "threshold/node/epoch_proofs.hpp"

#include "threshold/protocol/epoch.hpp"

namespace qhsm::node {

EpochProofs::EpochProofs(Core& core, Router& router, Peers& peers, Ceremonies& ceremonies)
    : core_(core), ceremonies_(ceremonies) {
  router.add(kAnyone, this, &EpochProofs::show);
  router.add(kNode, this, &EpochProofs::exchange);
  peers.on_newer_records = [this](std::vector<threshold::CertifiedRecord> records) {
    core_.keeper.post([this, records = std::move(records)] { ceremonies_.offer(records); }, kNode);
  };
}

void EpochProofs::show(const CallPtr& call, wire::GetEpoch& request) {
  const threshold::HoldingPtr epoch = core_.keys.epoch(request.committee);
  refuse_unless(epoch != nullptr, Reason::busy, "the nodes have not finished setting up");
  call->reply(wire::EpochProof{*epoch, threshold::prove_epoch(*epoch, call->binding())});
}

void EpochProofs::exchange(const CallPtr& call, wire::ProveEpoch& request) {
  const threshold::HoldingPtr own = core_.keys.epoch(request.epoch.record.id);
  if (own && own->record.version >= request.epoch.record.version) {
    check_and_answer(call, request);
    return;
  }
  core_.keeper.post(
      [this, call, request] {
        call->attempt([&] {
          ceremonies_.offer({&request.epoch, 1});
          check_and_answer(call, request);
        });
      },
      kNode);
}

void EpochProofs::check_and_answer(const CallPtr& call, const wire::ProveEpoch& request) {
  const threshold::HoldingPtr own = core_.keys.epoch(request.epoch.record.id);
  refuse_unless(own != nullptr, Reason::busy, "this node does not have that epoch");
  if (own->hash != request.epoch.hash) {
    throw Refused(Reason::stale, "this node is in another epoch", {*own});
  }
  const std::optional<threshold::NodeId> peer = own->members->number_of(call->peer());
  threshold::insist(
      peer && threshold::epoch_proven(own->record, *peer, call->binding(), request.proof),
      threshold::Check::epoch_proof, peer.value_or(0));
  call->session().set_proven_epoch(own->hash);
  call->reply(threshold::prove_epoch(*own, call->binding()));
}

}  // namespace qhsm::node
