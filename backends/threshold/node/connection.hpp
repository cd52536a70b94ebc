#pragma once

#include "threshold/node/budget.hpp"
#include "threshold/node/event_loop.hpp"
#include "threshold/wire/channel.hpp"

namespace qhsm::node {

class Connection;
using ConnectionPtr = std::shared_ptr<Connection>;

// Stands for a message that is being dealt with. A connection that has too many stops reading.
class Slot {
 public:
  Slot(ConnectionPtr connection, Charge charge)
      : connection_(std::move(connection)), charge_(std::move(charge)) {}
  Slot(Slot&&) noexcept = default;
  ~Slot();

  const ConnectionPtr& connection() const { return connection_; }
  // For a caller that keeps the message's content past its answer.
  Charge take_charge() { return std::move(charge_); }

 private:
  ConnectionPtr connection_;
  Charge charge_;
};

// A channel on the event loop, with limits on its time and memory. Any thread may use one, so a
// reply leaves from the thread that made it. It lives at least until it is closed.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  // Called with no lock held, and possibly on several threads at once.
  struct Events {
    std::function<void(const ConnectionPtr&)> established;
    std::function<void(Slot, const SecretBytes&)> received;
  };

  Connection(EventLoop& loop, Budgets& budgets, wire::Channel channel, Events events);
  void start();

  // A failure closes the connection.
  void send(ByteView message);
  void close(std::string why);
  // Closes it if its handshake or a message has stalled, or nothing has happened for `idle_limit`.
  void enforce_deadlines(Instant now, Clock::duration idle_limit);

  bool established() const { return established_; }
  bool closed() const { return closed_; }
  // These two need established().
  const wire::IdentityKey& peer() const { return peer_; }
  const wire::Binding& binding() const { return binding_; }
  // Needs closed().
  const std::string& why_closed() const { return why_closed_; }
  Instant last_active() const { return last_active_; }
  // Whether the peer has sent anything at all.
  bool heard() const { return heard_; }

 private:
  friend class Slot;
  struct Message {
    Slot slot;
    SecretBytes content;
  };

  // Sends and reads what it can. `awaited` is the flag of the wait that has just ended.
  void pump(bool Connection::* awaited);
  void release_slot();
  // These need the lock.
  bool may_read() const;
  void read(std::vector<Message>& messages);
  void account();  // Times what is buffered, and charges it to the budget.
  void wait();     // Starts each wait that is needed and is not under way.
  void shut(std::string why);

  EventLoop& loop_;
  Budgets& budgets_;
  const Events events_;
  const Instant opened_ = Clock::now();

  std::mutex mutex_;
  std::optional<wire::Channel> channel_;
  std::optional<Watch> watch_;
  bool awaiting_input_ = false;
  bool awaiting_room_ = false;
  bool awaiting_turn_ = false;
  bool paused_ = false;  // Input may be waiting inside the channel, where no event announces it.
  std::size_t slots_ = 0;
  Budget* budget_ = nullptr;
  Charge buffers_;
  std::optional<Instant> receiving_since_;
  std::optional<Instant> unsent_since_;

  wire::IdentityKey peer_{};
  wire::Binding binding_{};
  std::string why_closed_;
  std::atomic<bool> established_ = false;
  std::atomic<bool> closed_ = false;
  std::atomic<bool> heard_ = false;
  std::atomic<Instant> last_active_ = opened_;
};

}  // namespace qhsm::node
