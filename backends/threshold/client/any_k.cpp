#include "threshold/client/any_k.hpp"

#include <algorithm>

#include "crypto/hedge.hpp"
#include "threshold/protocol/ecdh.hpp"
#include "threshold/wire/key_messages.hpp"
#include "threshold/wire/share_messages.hpp"

namespace qhsm::client {
namespace {

using threshold::NodeId;
using threshold::NodeSet;
using Age = TrackedRecord::Age;

// One attempt at collecting k good shares.
class Gathering {
 public:
  // Returns the suspects once it has the result. Throws Abort for a share that is wrong by itself.
  using Take = std::function<std::optional<NodeSet>(const RecordVersionPtr&, NodeId, ByteView)>;
  using Ask = std::function<void(Link&, const wire::Digest& record)>;

  Gathering(Call& call, TrackedRecord& key, RecordVersionPtr version, Ask ask, Take take)
      : call_(call),
        key_(key),
        version_(std::move(version)),
        ask_(std::move(ask)),
        take_(std::move(take)),
        order_(call.client().by_preference(version_->nodes)) {}

  // False if this attempt cannot give a result: time or nodes have run out, or the key has moved.
  bool run() {
    Duration patience = key_.patience();
    TimePoint impatient_at = Clock::now() + patience;
    while (!call_.expired()) {
      ask_enough();
      if (!call_.exchange().awaits_any()) return false;
      if (const std::optional<Outcome> outcome = call_.next(impatient_at)) {
        if (handle(*outcome)) return true;
        if (moved_) return false;
        continue;
      }
      if (count(State::unasked) == 0 && key_.relocate(call_)) return false;
      std::ranges::replace(states_, State::asked, State::late);
      patience = std::min(2 * patience, call_.client().timeout() / 8);
      impatient_at = Clock::now() + patience;
    }
    return false;
  }

 private:
  enum class State : std::uint8_t { unasked, asked, late, taken, failed };

  std::size_t count(State state) const {
    return static_cast<std::size_t>(
        std::ranges::count_if(order_, [&](NodeId node) { return states_[node] == state; }));
  }

  // If k shares gave no result, one of them is wrong, and one more is needed.
  void ask_enough() {
    const std::size_t taken = count(State::taken);
    const std::size_t wanted = std::max<std::size_t>(version_->members->k, taken + 1);
    std::size_t expected = taken + count(State::asked);
    for (const NodeId node : order_) {
      if (expected >= wanted) return;
      if (states_[node] != State::unasked) continue;
      ask(node);
      ++expected;
    }
  }

  void ask(NodeId node) {
    states_[node] = State::asked;
    ask_(version_->node(node), version_->certified.hash);
  }

  // A node gets one such chance for each version, so a rolled-back one cannot hold the client.
  void bring_up_to_date(NodeId node) {
    if (std::exchange(offered_[node], true)) {
      return call_.blame(version_->node(node), Fault::refusing,
                         "it serves an old version of a key");
    }
    states_[node] = State::asked;
    call_.ask(version_->node(node), wire::OfferRecords{{version_->certified}});
  }

  // Shares of different versions do not combine, so those taken so far are void.
  void follow_key() {
    RecordVersionPtr newest = key_.current();
    moved_ = newest->nodes != version_->nodes;
    if (moved_) return;
    version_ = std::move(newest);
    offered_ = {};
    for (const NodeId node : order_) {
      if (states_[node] == State::taken) states_[node] = State::unasked;
    }
  }

  // Returns whether the result is complete.
  bool handle(const Outcome& outcome) {
    Link& link = *outcome.node;
    const NodeId node = version_->number_of(link);
    states_[node] = State::failed;
    if (outcome.asked == wire::Kind::offer_records) {
      if (call_.reply<wire::Done>(outcome)) ask(node);
      return false;
    }
    if (outcome.refusal) {
      for (const auto& record : outcome.refusal->records) key_.consider(call_, link, record);
      if (key_.current() != version_) {
        states_[node] = State::unasked;
        follow_key();
      } else {
        call_.blame_if_amiss(outcome);
      }
      return false;
    }
    const std::optional<wire::Share> share = call_.reply<wire::Share>(outcome);
    if (!share) return false;
    if (share->other && key_.consider(call_, link, *share->other) == Age::invalid) return false;
    if (share->record != version_->certified.hash && key_.current() != version_) follow_key();
    if (moved_) return false;
    if (share->record != version_->certified.hash) {
      bring_up_to_date(node);
      return false;
    }
    return take(node, share->value.expose());
  }

  bool take(NodeId node, ByteView value) {
    std::optional<NodeSet> suspects;
    try {
      suspects = take_(version_, node, value);
    } catch (const threshold::Abort& abort) {
      call_.blame(version_->node(node), Fault::suspect, abort.what());
      return false;
    }
    states_[node] = State::taken;
    if (!suspects) return false;
    for (const NodeId each : order_) {
      Link& link = version_->node(each);
      if (std::ranges::binary_search(*suspects, each)) {
        link.blame(Fault::suspect, "its share gave a wrong result");
      } else if (states_[each] == State::taken) {
        link.credit();
      } else if (states_[each] == State::late) {
        link.blame(Fault::slow, "another node answered in its place");
      }
    }
    return true;
  }

  Call& call_;
  TrackedRecord& key_;
  RecordVersionPtr version_;
  Ask ask_;
  Take take_;
  NodeSet order_;
  std::array<State, threshold::kMaxNodes + 1> states_{};
  std::array<bool, threshold::kMaxNodes + 1> offered_{};
  bool moved_ = false;  // To other nodes.
};

}  // namespace

void apply_rsa(Client& client, TrackedRecord& key, ByteView block, bool blinded,
               MutableBytes result) {
  Call call(client, blinded ? "decrypt" : "sign");
  std::optional<threshold::RsaInput> input;
  persist(call, key, just_k, [&](const RecordVersionPtr& first) {
    if (!input) {
      // The seed keys the hedge, so that a stuck generator does not show nodes the blinding.
      input = blinded
                  ? first->rsa->to_decrypt(block, hedge, client.identity().reveal_seed().expose())
                  : first->rsa->to_sign(block);
    }
    if (input->sent.empty()) {
      std::ranges::fill(result, 0);
      return true;
    }
    RecordVersionPtr combined;
    threshold::RsaCombiner::Replies replies;
    const auto ask = [&](Link& node, const wire::Digest& record) {
      call.ask(node, wire::RsaShare{key.id(), record, input->sent});
    };
    const auto take = [&](const RecordVersionPtr& version, NodeId node, ByteView value) {
      if (std::exchange(combined, version) != version) replies.clear();
      replies[node] = to_bytes(value);
      return version->rsa->combine(*input, replies, node, result, [&] { return !call.expired(); });
    };
    if (Gathering(call, key, first, ask, take).run()) return true;
    if (combined && replies.size() >= combined->members->k) {
      call.note("no set of the nodes' shares gave the right result");
    }
    return false;
  });
}

SecretBytes agree(Client& client, TrackedRecord& key, ByteView peer) {
  Call call(client, "derive a secret");
  std::optional<SecretBytes> secret;
  persist(call, key, just_k, [&](const RecordVersionPtr& first) {
    RecordVersionPtr combined;
    std::optional<threshold::EcdhCombiner> combiner;
    const auto ask = [&](Link& node, const wire::Digest& record) {
      call.ask(node, wire::EcdhShare{key.id(), record, to_bytes(peer)});
    };
    const auto take = [&](const RecordVersionPtr& version, NodeId node, ByteView value) {
      if (!combiner || combined != version) combiner.emplace(version->certified, peer);
      combined = version;
      secret = combiner->add(node, value);
      return secret ? std::optional(NodeSet{}) : std::nullopt;
    };
    return Gathering(call, key, first, ask, take).run();
  });
  return std::move(*secret);
}

}  // namespace qhsm::client
