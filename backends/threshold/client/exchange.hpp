// The requests that one thread has in flight to any number of nodes, driven by poll().
#pragma once

#include <deque>

#include "threshold/client/link.hpp"

namespace qhsm::client {

struct Answer {
  Link* node = nullptr;
  wire::Kind asked = wire::Kind::reply;
  wire::Tag tag = 0;
  SecretBytes message;  // Empty if the connection failed, as `failure` says.
  std::string failure;
  std::size_t line = 0;       // Which of the exchange's connections it came over.
  bool not_admitted = false;  // The failure is that the node has refused this identity.
};

// It borrows connections from the links, and gives back those that are still good when it ends.
class Exchange {
 public:
  // A request that waits on a borrowed connection for `redial_after`, or finds it closed, is sent
  // again on a new one, since a firewall may have dropped the old one without a word.
  explicit Exchange(Duration redial_after) : redial_after_(redial_after) {}
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;
  ~Exchange();

  // For a request that may be repeated. Each gets exactly one Answer, if next() waits long enough.
  template <class Request>
  void ask(Link& node, const Request& request) {
    const wire::Tag tag = new_tag();
    send(line_to(node), {tag, Request::kKind, true, wire::encode_request(tag, request)});
  }

  // Sends once, and only over the connection that gave `answer`.
  template <class Request>
  void follow_up(const Answer& answer, const Request& request) {
    const wire::Tag tag = new_tag();
    send(answer.line, {tag, Request::kKind, false, wire::encode_request(tag, request)});
  }

  // Empty at `until`, or at once if nothing is awaited.
  std::optional<Answer> next(TimePoint until);
  bool awaits_any() const;
  // The nodes whose answers have yet to arrive.
  Links awaited() const;
  // Gives up on every request so far.
  void forget();

  // The TLS exporter value of the connection that gave `answer`, the answer to a GetEpoch.
  wire::Binding binding(const Answer& answer) const;

 private:
  struct Pending {
    wire::Tag tag;
    wire::Kind kind;
    bool repeatable;
    SecretBytes message;
  };
  struct Line {
    Link* node = nullptr;
    ConnectionPtr connection;  // Null once it has failed.
    std::string failure;
    std::vector<Pending> pending;
    // While a borrowed connection has not shown that it is alive: when to stop relying on it.
    std::optional<TimePoint> redial_at;
    bool replaced = false;
    bool not_admitted = false;
    wire::Binding binding{};
  };

  static wire::Tag new_tag();
  std::size_t line_to(Link& node);
  std::size_t dial(Link& node);
  void send(std::size_t index, Pending request);
  void redial(std::size_t index);
  void read(std::size_t index);
  void deliver(std::size_t index, SecretBytes message);
  void fail_line(std::size_t index, std::string why);

  Duration redial_after_;
  std::deque<Line> lines_;
  std::deque<Answer> ready_;
};

}  // namespace qhsm::client
