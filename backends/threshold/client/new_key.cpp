#include "threshold/client/new_key.hpp"

#include <algorithm>

#include "threshold/protocol/epoch.hpp"
#include "threshold/wire/key_messages.hpp"

namespace qhsm::client {
namespace {

using namespace std::chrono_literals;
using Proven = std::vector<Replied<wire::GetEpoch>>;

// Connections to all the nodes, over each of which the node has shown that it holds its key in one
// and the same epoch record. So someone with a stolen disk of an earlier epoch is sent no share.
std::optional<Proven> prove_all(Call& call, TrackedRecord& epoch,
                                const threshold::Membership& members) {
  call.ask_each(call.client().links(members), wire::GetEpoch{epoch.id()});
  Proven proven = call.replies<wire::GetEpoch>(Clock::now() + call.client().timeout() / 2);
  for (const auto& [outcome, reply] : proven) epoch.consider(call, *outcome.node, reply.epoch);
  const RecordVersionPtr newest = epoch.current();
  if (proven.size() < members.n() || !newest) return std::nullopt;

  bool all_good = true;
  for (const auto& [outcome, reply] : proven) {
    Link& node = *outcome.node;
    if (reply.epoch.hash != newest->certified.hash) {
      call.note("the nodes serve different epochs");
      call.ask(node, wire::OfferRecords{{newest->certified}});
      all_good = false;
    } else if (!threshold::epoch_proven(newest->certified.record, newest->number_of(node),
                                        call.exchange().binding(outcome), reply.proof)) {
      call.blame(node, Fault::suspect, "it cannot prove that it holds its epoch key");
      all_good = false;
    }
  }
  call.replies<wire::OfferRecords>();
  return all_good ? std::optional(std::move(proven)) : std::nullopt;
}

std::optional<threshold::CertifiedRecord> run(Call& call, const threshold::Membership& members,
                                              const Proven& proven, threshold::Creation creation) {
  Links unconfirmed;
  for (const auto& [outcome, reply] : proven) {
    const threshold::NodeId number = *members.number_of(outcome.node->identity());
    call.follow_up(outcome, wire::CreateKey{std::move(creation.requests[number - 1])});
    unconfirmed.push_back(outcome.node);
  }
  std::optional<threshold::CertifiedRecord> made;
  TimePoint until = TimePoint::max();
  while (const std::optional<Outcome> outcome = call.next(until)) {
    if (auto certified = call.reply<threshold::CertifiedRecord>(*outcome)) {
      try {
        if (!made || certified->hash != made->hash) creation.accept(*certified, members);
        made = std::move(certified);
        std::erase(unconfirmed, outcome->node);
      } catch (const threshold::Abort& abort) {
        call.blame(*outcome->node, Fault::suspect, abort.what());
      }
    }
    // The others have succeeded or failed with this one, or else will take long to find out.
    until = std::min(until, Clock::now() + (made ? 1s : 100ms));
  }
  call.exchange().forget();
  if (made) {
    call.ask_each(unconfirmed, wire::OfferRecords{{*made}});
    call.replies<wire::OfferRecords>(Clock::now() + 1s);
  }
  return made;
}

// Shares that a failed attempt has left are never refreshed, and an import's are of the very key
// that the next attempt deals again. If the attempt was certified after all, this retires it.
void withdraw(Client& client, const threshold::Membership& members, const wire::ItemId& id) {
  Call call(client, "withdraw the key", std::min<Duration>(client.timeout(), 2s));
  call.ask_each(client.links(members),
                wire::make_note(client.identity(), id, wire::NoteKind::destroy));
  call.replies<wire::KeyNote>();
}

}  // namespace

threshold::CertifiedRecord create_key(Client& client, Epochs& epochs, const PlanCreation& plan) {
  for (Call call(client, "make the key, which takes every node");; call.pause()) {
    const threshold::MembershipPtr members = client.group().history()->membership();
    // First, so that a key that the group cannot hold is refused at once.
    threshold::Creation creation = plan(*members);
    const std::optional<Proven> proven = prove_all(call, epochs.of(*members), *members);
    if (proven && client.group().generation() == members->generation) {
      const wire::ItemId id = creation.expected.id;
      if (auto made = run(call, *members, *proven, std::move(creation))) return std::move(*made);
      withdraw(client, *members, id);
    }
    // One node's refusal may only mean that a grant has yet to reach it.
    if (call.final_refusals(client.links(*members)) == members->n()) {
      call.fail(CKR_FUNCTION_REJECTED);
    }
  }
}

}  // namespace qhsm::client
