#include "threshold/client/exchange.hpp"

#include <poll.h>

#include <algorithm>

namespace qhsm::client {
namespace {

using namespace std::chrono_literals;

// A connection that has owed a reply and been silent for longer is taken for dead.
constexpr Duration kLongestDebt = 2s;

// Reads a reply that was given up on. A node that sends more than it was asked for could keep the
// client reading for ever.
void settle(Connection& connection) {
  if (connection.owed == 0) throw wire::ChannelError("it sent a reply that was not asked for");
  --connection.owed;
}

bool is_usable(Connection& connection) try {
  while (connection.owed > 0 && connection.channel.receive()) settle(connection);
  return connection.owed == 0 || Clock::now() - connection.owed_since < kLongestDebt;
} catch (const wire::ChannelError&) {
  return false;
}

}  // namespace

Exchange::~Exchange() {
  forget();
  for (Line& line : lines_) {
    try {
      if (line.connection && !line.replaced) line.node->put_back(std::move(line.connection));
    } catch (const std::bad_alloc&) {
      line.connection.reset();
    }
  }
}

wire::Tag Exchange::new_tag() {
  static std::atomic<wire::Tag> last = 0;
  return ++last;
}

std::size_t Exchange::line_to(Link& node) {
  for (std::size_t index = 0; index < lines_.size(); ++index) {
    const Line& line = lines_[index];
    if (line.node == &node && line.connection && !line.replaced) return index;
  }
  while (ConnectionPtr idle = node.take_idle()) {
    if (!is_usable(*idle)) continue;
    lines_.push_back(
        {.node = &node, .connection = std::move(idle), .redial_at = Clock::now() + redial_after_});
    return lines_.size() - 1;
  }
  return dial(node);
}

std::size_t Exchange::dial(Link& node) {
  Line& line = lines_.emplace_back(Line{.node = &node});
  try {
    line.connection = node.dial();
  } catch (const Error& error) {
    line.failure = error.what();
  }
  return lines_.size() - 1;
}

void Exchange::send(std::size_t index, Pending request) {
  Line& line = lines_[index];
  line.pending.push_back(std::move(request));
  if (!line.connection) return fail_line(index, line.failure);
  try {
    line.connection->channel.send(line.pending.back().message.expose());
  } catch (const wire::ChannelError& error) {
    return fail_line(index, error.what());
  }
  if (!line.connection->channel.established()) read(index);
}

// The old connection stays in the race, since the node may only be busy.
void Exchange::redial(std::size_t index) {
  Line& old = lines_[index];
  old.redial_at.reset();
  old.replaced = true;
  const std::size_t fresh = dial(*old.node);
  std::vector<Pending> copies;
  for (const Pending& each : old.pending) {
    if (each.repeatable) copies.push_back({each.tag, each.kind, true, each.message.clone()});
  }
  for (Pending& copy : copies) send(fresh, std::move(copy));
}

void Exchange::fail_line(std::size_t index, std::string why) {
  Line& line = lines_[index];
  line.connection.reset();
  line.failure = std::move(why);
  if (line.redial_at) {
    line.node->drop_idle();
    redial(index);
  }
  for (const Pending& lost : std::exchange(line.pending, {})) {
    const bool has_twin = std::ranges::any_of(lines_, [&](const Line& other) {
      return std::ranges::find(other.pending, lost.tag, &Pending::tag) != other.pending.end();
    });
    if (has_twin) continue;
    ready_.push_back({line.node, lost.kind, lost.tag, {}, line.failure, index, line.not_admitted});
  }
}

void Exchange::read(std::size_t index) {
  Line& line = lines_[index];
  try {
    while (line.connection) {
      std::optional<SecretBytes> message = line.connection->channel.receive();
      if (!message) return;
      deliver(index, std::move(*message));
      if (line.pending.empty()) return;
    }
  } catch (const wire::NotAdmitted& error) {
    line.not_admitted = true;
    fail_line(index, error.what());
  } catch (const wire::ChannelError& error) {
    fail_line(index, error.what());
  } catch (const MalformedCbor& error) {
    fail_line(index, error.what());
  }
}

void Exchange::deliver(std::size_t index, SecretBytes message) {
  Line& line = lines_[index];
  const wire::Tag tag = wire::open_envelope(message.expose()).tag;
  line.redial_at.reset();
  if (line.connection->owed > 0) line.connection->owed_since = Clock::now();
  const auto found = std::ranges::find(line.pending, tag, &Pending::tag);
  if (found == line.pending.end()) return settle(*line.connection);

  if (found->kind == wire::Kind::get_epoch) line.binding = line.connection->channel.binding();
  ready_.push_back({line.node, found->kind, tag, std::move(message), {}, index});
  line.pending.erase(found);
  for (Line& twin : lines_) {
    if (std::erase_if(twin.pending, [&](const Pending& each) { return each.tag == tag; }) == 0) {
      continue;
    }
    if (twin.connection && twin.connection->owed++ == 0) twin.connection->owed_since = Clock::now();
    // The new connection won, so the others that were idle beside the old one are dead too.
    if (twin.replaced) line.node->drop_idle();
  }
}

std::optional<Answer> Exchange::next(TimePoint until) {
  std::vector<pollfd> waits;
  std::vector<std::size_t> indexes;
  while (ready_.empty()) {
    const TimePoint now = Clock::now();
    TimePoint wake = until;
    waits.clear();
    indexes.clear();
    for (std::size_t index = 0; index < lines_.size(); ++index) {
      const Line& line = lines_[index];
      if (line.pending.empty()) continue;
      if (line.redial_at && *line.redial_at <= now) redial(index);
      if (line.redial_at) wake = std::min(wake, *line.redial_at);
      const wire::Channel& channel = line.connection->channel;
      const short events = channel.wants_write() ? POLLIN | POLLOUT : POLLIN;
      waits.push_back({channel.fd(), events, 0});
      indexes.push_back(index);
    }
    if (waits.empty()) break;
    // Even when it is late, it looks once: the delay may have been this thread's own.
    const auto wait = std::chrono::ceil<std::chrono::milliseconds>(
        std::clamp<Duration>(wake - now, Duration::zero(), 1min));
    const int count = poll(waits.data(), waits.size(), static_cast<int>(wait.count()));
    require(count >= 0 || errno == EINTR, CKR_DEVICE_ERROR, "cannot wait for the nodes");
    for (std::size_t i = 0; i < waits.size(); ++i) {
      if (waits[i].revents != 0) read(indexes[i]);
    }
    if (now >= until) break;
  }
  if (ready_.empty()) return std::nullopt;
  Answer answer = std::move(ready_.front());
  ready_.pop_front();
  return answer;
}

bool Exchange::awaits_any() const {
  return !ready_.empty() ||
         std::ranges::any_of(lines_, [](const Line& line) { return !line.pending.empty(); });
}

Links Exchange::awaited() const {
  Links nodes;
  for (const Line& line : lines_) {
    if (!line.pending.empty()) nodes.push_back(line.node);
  }
  return nodes;
}

void Exchange::forget() {
  ready_.clear();
  for (Line& line : lines_) {
    if (line.pending.empty()) continue;
    if (line.connection->owed == 0) line.connection->owed_since = Clock::now();
    line.connection->owed += static_cast<unsigned>(line.pending.size());
    line.pending.clear();
  }
}

wire::Binding Exchange::binding(const Answer& answer) const { return lines_[answer.line].binding; }

}  // namespace qhsm::client
