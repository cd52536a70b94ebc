#include "threshold/client/call.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <thread>

#include "base/log.hpp"
#include "threshold/wire/group_messages.hpp"

namespace qhsm::client {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMaxQuotedSize = 300;

// It follows from the admins' or the owner's word, and says nothing against the node.
bool is_final(const wire::Refusal& refusal) {
  return refusal.reason == wire::Reason::not_granted || refusal.reason == wire::Reason::retired ||
         refusal.reason == wire::Reason::over_quota;
}

}  // namespace

Call::Call(Client& client, std::string_view purpose, Duration timeout)
    : client_(client),
      purpose_(purpose),
      deadline_(Clock::now() + timeout),
      pause_(5ms),
      exchange_(std::min<Duration>(500ms, timeout / 4)) {}

std::optional<Outcome> Call::next(TimePoint until) {
  std::optional<Answer> answer = exchange_.next(std::min(until, deadline_));
  if (!answer) return std::nullopt;
  Outcome outcome{std::move(*answer)};
  Link& node = *outcome.node;
  if (outcome.not_admitted) {
    outcome.refusal = {.reason = wire::Reason::not_granted};
    troubles_[&node] = {outcome.failure, outcome.refusal};
    return outcome;
  }
  if (outcome.message.empty()) {
    blame(node, Fault::unreachable, outcome.failure);
    return outcome;
  }
  const wire::Envelope envelope = wire::open_envelope(outcome.message.expose());
  Trouble trouble{.text = {}};
  if (envelope.kind == wire::Kind::refusal) {
    try {
      outcome.refusal = wire::read_body<wire::Refusal>(envelope);
    } catch (const Error& error) {
      outcome.refusal = {.reason = wire::Reason::failed, .text = error.what()};
    }
    const wire::Refusal& refusal = *outcome.refusal;
    trouble.text = fmt::format("{}: {}", name_of(refusal.reason),
                               printable(refusal.text.substr(0, kMaxQuotedSize)));
    trouble.refusal = {.reason = refusal.reason, .rv = refusal.rv};
  }
  troubles_[&node] = std::move(trouble);
  if (catches_up_ && envelope.generation > client_.group().generation()) catch_up(node);
  return outcome;
}

void Call::catch_up(Link& node) {
  KnownGroup& group = client_.group();
  Call fetch(client_, "fetch the group file", at_most(client_.timeout() / 3));
  fetch.catches_up_ = false;
  try {
    for (;;) {
      const std::uint64_t had = group.generation();
      fetch.ask(node, wire::GetGroupFiles{had});
      const auto got = fetch.replies<wire::GetGroupFiles>();
      if (got.empty()) return node.blame(Fault::slow, "it does not send its newer group file");
      group.extend(got[0].reply);
      const auto named = wire::open_envelope(got[0].outcome.message.expose()).generation;
      if (group.generation() >= named) return;
      require(group.generation() > had, CKR_DEVICE_ERROR, "it names a group file that it lacks");
    }
  } catch (const Error& error) {
    node.blame(Fault::suspect, error.what());
  }
}

TimePoint Call::time_for_stragglers() const {
  const TimePoint now = Clock::now();
  const auto is_healthy = [&](const Link* node) { return node->avoided_until() <= now; };
  return std::ranges::any_of(exchange_.awaited(), is_healthy) ? now + 1s : now;
}

void Call::blame_stragglers() const {
  for (Link* node : exchange_.awaited()) node->blame(Fault::slow, "other nodes answered before it");
}

Outcome Call::reach(Link& node) {
  for (;; pause()) {
    ask(node, wire::GetStatus{});
    auto got = replies<wire::GetStatus>();
    if (!got.empty()) return std::move(got[0].outcome);
    if (final_refusals({&node}) > 0) fail(CKR_FUNCTION_REJECTED);
  }
}

void Call::blame(Link& node, Fault fault, std::string why) {
  node.blame(fault, why);
  troubles_[&node] = {.text = std::move(why)};
}

void Call::blame_if_amiss(const Outcome& outcome) const {
  if (outcome.refusal && !is_final(*outcome.refusal)) {
    outcome.node->blame(Fault::refusing, trouble_of(*outcome.node));
  }
}

const wire::Refusal* Call::refusal_of(Link& node) const {
  const auto found = troubles_.find(&node);
  return found != troubles_.end() && found->second.refusal ? &*found->second.refusal : nullptr;
}

std::size_t Call::final_refusals(const Links& nodes) const {
  return static_cast<std::size_t>(std::ranges::count_if(nodes, [&](Link* node) {
    const wire::Refusal* refusal = refusal_of(*node);
    return refusal != nullptr && is_final(*refusal);
  }));
}

std::string Call::trouble_of(Link& node) const {
  const auto found = troubles_.find(&node);
  return found == troubles_.end() ? "" : found->second.text;
}

void Call::pause() {
  exchange_.forget();
  std::this_thread::sleep_for(at_most(pause_));
  pause_ = std::min<Duration>(2 * pause_, 200ms);
  client_.group().reread();  // Even if it is too late: the next call may then find the nodes.
  if (expired()) fail();
}

void Call::fail(CK_RV rv) const {
  std::vector<std::string> causes;
  for (const auto& [node, trouble] : troubles_) {
    if (!trouble.text.empty()) causes.push_back(fmt::format("{}: {}", node->name(), trouble.text));
  }
  std::ranges::sort(causes);
  if (!note_.empty()) causes.push_back(note_);
  const HistoryPtr history = client_.group().history();
  const wire::GroupFile& file = history->newest();
  const wire::IdentityKey& self = client_.identity().key();
  if (file.find_client(self) == nullptr && file.find_admin(self) == nullptr &&
      self != wire::observer_of(file).key()) {
    causes.push_back(fmt::format("generation {} of the group grants nothing to this key, {}",
                                 file.generation, to_hex(self)));
  }
  std::string text = fmt::format("cannot {}{}", purpose_, expired() ? " in time" : "");
  for (const std::string& cause : causes) text += (&cause == causes.data() ? ": " : "; ") + cause;
  throw Error(rv, text);
}

}  // namespace qhsm::client
