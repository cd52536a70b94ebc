#include "threshold/node/session.hpp"

#include "base/clock.hpp"

namespace qhsm::node {
namespace {

constexpr std::size_t kMaxFrostRounds = 16;

}  // namespace

threshold::Clocks frost_clocks() {
  const auto boot = read_clock(CLOCK_BOOTTIME) / std::chrono::milliseconds(1);
  return {.wall = unix_time_ms(), .boot = static_cast<wire::Millis>(boot)};
}

void Session::keep(FrostRound round) {
  const std::scoped_lock lock(mutex_);
  rounds_.push_front(std::move(round));
  if (rounds_.size() > kMaxFrostRounds) rounds_.pop_back();
}

std::optional<Session::FrostRound> Session::take(wire::Tag tag) {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find(rounds_, tag, &FrostRound::tag);
  if (found == rounds_.end()) return std::nullopt;
  std::optional<FrostRound> round(std::move(*found));
  rounds_.erase(found);
  return round;
}

void Session::expire(threshold::Clocks now) {
  const std::scoped_lock lock(mutex_);
  rounds_.remove_if([&](const FrostRound& round) { return round.nonces.expired(now); });
}

std::optional<wire::Digest> Session::proven_epoch() const {
  const std::scoped_lock lock(mutex_);
  return proven_epoch_;
}

void Session::set_proven_epoch(const wire::Digest& epoch) {
  const std::scoped_lock lock(mutex_);
  proven_epoch_ = epoch;
}

}  // namespace qhsm::node
