#include "threshold/node/connection.hpp"

#include "crypto/wipe_scope.hpp"

namespace qhsm::node {
namespace {

constexpr auto kHandshakeTime = 5s;
// A message has this long, and more as it keeps coming at 100 kB/s.
constexpr auto kMessageTime = 5s;
constexpr auto kTimePerByte = 10us;
constexpr auto kUnreadTime = 10s;

constexpr std::size_t kMaxSlots = 512;
constexpr std::size_t kMaxUnsent = std::size_t{1} << 20;
constexpr std::size_t kMessagesPerTurn = 16;
// What a request costs besides its own bytes.
constexpr std::size_t kSlotSize = 2048;

constexpr const char* kOverBudget = "its identity has too much waiting";

}  // namespace

Slot::~Slot() {
  if (connection_) connection_->release_slot();
}

Connection::Connection(EventLoop& loop, Budgets& budgets, wire::Channel channel, Events events)
    : loop_(loop), budgets_(budgets), events_(std::move(events)), channel_(std::move(channel)) {
  watch_.emplace(loop, channel_->fd());
}

void Connection::start() {
  const std::scoped_lock lock(mutex_);
  if (!closed_) wait();
}

void Connection::pump(bool Connection::* awaited) {
  std::vector<Message> messages;
  messages.reserve(1);
  bool newly_established = false;
  {
    const std::scoped_lock lock(mutex_);
    this->*awaited = false;
    if (closed_) return;
    if (awaited == &Connection::awaiting_input_) heard_ = true;
    try {
      const std::size_t unsent = channel_->unsent_bytes();
      if (unsent != 0) channel_->flush();
      if (channel_->unsent_bytes() < unsent) unsent_since_.reset();
      newly_established = !established_;
      read(messages);
      account();
      wait();
    } catch (const std::exception& error) {
      shut(error.what());
    }
    newly_established = newly_established && established_;
  }
  if (newly_established) events_.established(shared_from_this());
  for (Message& message : messages) {
    const WipeScope wipe;
    events_.received(std::move(message.slot), message.content);
  }
}

bool Connection::may_read() const {
  return slots_ < kMaxSlots && channel_->unsent_bytes() < kMaxUnsent;
}

void Connection::read(std::vector<Message>& messages) {
  paused_ = true;
  while (paused_ && may_read() && messages.size() < kMessagesPerTurn) {
    // A Slot takes the lock when it dies, so none may be lost to a failed allocation here.
    if (messages.size() == messages.capacity()) messages.reserve(kMessagesPerTurn);
    std::optional<SecretBytes> content = channel_->receive();
    if (!established_ && channel_->established()) {
      peer_ = channel_->peer();
      binding_ = channel_->binding();
      budget_ = &budgets_.of(peer_);
      established_ = true;
    }
    paused_ = content && channel_->has_read_ahead();
    if (!content) return;
    Charge charge(*budget_, content->size() + kSlotSize);
    if (budget_->exceeded()) throw wire::ChannelError(kOverBudget);
    receiving_since_.reset();
    last_active_ = Clock::now();
    ++slots_;
    messages.push_back({Slot(shared_from_this(), std::move(charge)), std::move(*content)});
  }
}

void Connection::account() {
  const auto time_if = [](std::optional<Instant>& since, bool pending) {
    if (!pending) {
      since.reset();
    } else if (!since) {
      since = Clock::now();
    }
  };
  time_if(receiving_since_, channel_->partial_bytes() != 0 && !paused_);
  time_if(unsent_since_, channel_->unsent_bytes() != 0);
  if (budget_ == nullptr) return;
  const std::size_t buffered = channel_->partial_bytes() + channel_->unsent_bytes();
  buffers_ = Charge(*budget_, buffered);
  if (buffered != 0 && budget_->exceeded()) {
    throw wire::ChannelError(kOverBudget);
  }
}

void Connection::wait() {
  const auto resume = [this](bool Connection::* awaited) {
    this->*awaited = true;
    return [self = shared_from_this(), awaited] { self->pump(awaited); };
  };
  if (channel_->wants_write() && !awaiting_room_) {
    watch_->when_writable(resume(&Connection::awaiting_room_));
  }
  if (!paused_ && !awaiting_input_) watch_->when_readable(resume(&Connection::awaiting_input_));
  if (paused_ && !awaiting_turn_ && may_read()) loop_.post(resume(&Connection::awaiting_turn_));
}

void Connection::release_slot() {
  const std::scoped_lock lock(mutex_);
  --slots_;
  if (!closed_ && paused_) wait();
}

void Connection::send(ByteView message) {
  const std::scoped_lock lock(mutex_);
  if (closed_) return;
  try {
    channel_->send(message);
    last_active_ = Clock::now();
    account();
    wait();
  } catch (const std::exception& error) {
    shut(error.what());
  }
}

void Connection::close(std::string why) {
  const std::scoped_lock lock(mutex_);
  if (!closed_) shut(std::move(why));
}

void Connection::enforce_deadlines(Instant now, Clock::duration idle_limit) {
  const std::scoped_lock lock(mutex_);
  if (closed_) return;
  const auto earned = kTimePerByte * static_cast<std::int64_t>(channel_->partial_bytes());
  if (!established_ && now > opened_ + kHandshakeTime) {
    shut("the handshake timed out");
  } else if (receiving_since_ && now > *receiving_since_ + kMessageTime + earned) {
    shut("a message stalled");
  } else if (unsent_since_ && now > *unsent_since_ + kUnreadTime) {
    shut("the peer does not read");
  } else if (slots_ == 0 && now > last_active() + idle_limit) {
    shut("it was idle");
  }
}

void Connection::shut(std::string why) {
  watch_.reset();
  channel_.reset();
  buffers_ = {};
  why_closed_ = std::move(why);
  closed_ = true;
}

}  // namespace qhsm::node
