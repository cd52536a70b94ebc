// One operation against a group: its deadline, its requests, and what went wrong at each node.
#pragma once

#include "threshold/client/client.hpp"
#include "threshold/client/exchange.hpp"

namespace qhsm::client {

// An Answer, opened. With no refusal and no failure, it holds a reply.
struct Outcome : Answer {
  std::optional<wire::Refusal> refusal;

  bool refused_as(wire::Reason reason) const { return refusal && refusal->reason == reason; }
};

template <class Request>
struct Replied {
  Outcome outcome;
  typename Request::Reply reply;
};

// For one thread.
class Call {
 public:
  // `purpose` completes "cannot ...", and must outlive the call.
  Call(Client& client, std::string_view purpose) : Call(client, purpose, client.timeout()) {}
  Call(Client& client, std::string_view purpose, Duration timeout);

  Client& client() const { return client_; }
  Exchange& exchange() { return exchange_; }
  TimePoint deadline() const { return deadline_; }
  bool expired() const { return Clock::now() >= deadline_; }
  // Allows at least `time` from now on.
  void extend(Duration time) { deadline_ = std::max(deadline_, Clock::now() + time); }
  // For a step that must leave time for others: `most`, or less if the deadline is near.
  Duration at_most(Duration most) const { return std::min(most, deadline_ - Clock::now()); }

  // Empty at `until` or the deadline, or at once if nothing is awaited. It notes failures and
  // refusals, and fetches any newer group file that a node mentions.
  std::optional<Outcome> next(TimePoint until = TimePoint::max());

  // Empty unless the node gave a well-formed reply.
  template <class Reply>
  std::optional<Reply> reply(const Outcome& outcome) {
    if (outcome.refusal || outcome.message.empty()) return std::nullopt;
    try {
      return wire::read_body<Reply>(wire::open_envelope(outcome.message.expose()));
    } catch (const Error& error) {
      blame(*outcome.node, Fault::suspect, error.what());
      return std::nullopt;
    }
  }

  // The replies to all that is awaited, in the order of their arrival.
  template <class Request>
  std::vector<Replied<Request>> replies(TimePoint until = TimePoint::max()) {
    return replies<Request>(until, [](const auto&) { return false; });
  }

  // The same, but once those so far are `enough`, stragglers get only a moment more, and none if
  // they are being avoided.
  template <class Request>
  std::vector<Replied<Request>> replies(TimePoint until, auto enough) {
    std::vector<Replied<Request>> all;
    while (std::optional<Outcome> outcome = next(until)) {
      if (auto got = reply<typename Request::Reply>(*outcome)) {
        all.push_back({std::move(*outcome), std::move(*got)});
      }
      if (enough(all)) until = std::min(until, time_for_stragglers());
    }
    if (enough(all)) blame_stragglers();
    exchange_.forget();
    return all;
  }

  // The same, where any `needed` replies are enough.
  template <class Request>
  std::vector<Replied<Request>> at_least(std::size_t needed, TimePoint until = TimePoint::max()) {
    return replies<Request>(until, [&](const auto& so_far) { return so_far.size() >= needed; });
  }

  template <class Request>
  void ask_each(const Links& nodes, const Request& request) {
    for (Link* node : nodes) ask(*node, request);
  }
  template <class Request>
  void ask(Link& node, const Request& request) {
    troubles_[&node] = {};
    exchange_.ask(node, request);
  }
  template <class Request>
  void follow_up(const Answer& answer, const Request& request) {
    troubles_[answer.node] = {};
    exchange_.follow_up(answer, request);
  }

  // The reply to one request over the connection that gave `answer`. Otherwise it fails the call.
  template <class Request>
  typename Request::Reply insist(const Answer& answer, const Request& request) {
    follow_up(answer, request);
    auto all = replies<Request>();
    if (all.empty()) fail();
    return std::move(all.front().reply);
  }

  // Waits until the node answers, for a request that must be sent only once. Or fails the call.
  Outcome reach(Link& node);

  // For a failure that is no one node's.
  void note(std::string_view why) { note_ = why; }
  void blame(Link& node, Fault fault, std::string why);
  // For a refusal that a healthy node would not give.
  void blame_if_amiss(const Outcome& outcome) const;
  // What the node last refused, if that is its last word.
  const wire::Refusal* refusal_of(Link& node) const;
  // How many of `nodes` have refused in a way that asking again will not change.
  std::size_t final_refusals(const Links& nodes) const;
  std::string trouble_of(Link& node) const;

  // Before another attempt: waits a little, longer each time. Past the deadline it fails the call.
  void pause();
  // Throws, with what went wrong at each node.
  [[noreturn]] void fail(CK_RV rv = CKR_DEVICE_ERROR) const;

 private:
  struct Trouble {
    std::string text = "no answer";  // Empty after a reply.
    std::optional<wire::Refusal> refusal;
  };
  void catch_up(Link& node);
  TimePoint time_for_stragglers() const;
  void blame_stragglers() const;

  Client& client_;
  std::string_view purpose_;
  TimePoint deadline_;
  Duration pause_;
  Exchange exchange_;
  std::map<Link*, Trouble> troubles_;
  std::string note_;
  bool catches_up_ = true;
};

}  // namespace qhsm::client
