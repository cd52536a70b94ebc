#include "threshold/protocol/mailbox.hpp"

namespace qhsm::threshold {
namespace {

constexpr std::size_t kEarlyMessages = 256;
constexpr std::size_t kEarlyBytes = std::size_t{16} << 20;
constexpr Steady kEarlyLife = 5000;
constexpr std::size_t kEndsRemembered = 256;

}  // namespace

void Mailbox::keep(Early early) {
  std::deque<Early>& queue = early_[early.from];
  queue.push_back(std::move(early));
  std::size_t bytes = 0;
  for (const Early& kept : queue) bytes += kept.message.size();
  while (queue.size() > kEarlyMessages || bytes > kEarlyBytes) {
    bytes -= queue.front().message.size();
    queue.pop_front();
  }
}

std::vector<Mailbox::Early> Mailbox::take(const Digest& proposal) {
  std::vector<Early> taken;
  for (auto& [sender, queue] : early_) {
    for (auto early = queue.begin(); early != queue.end();) {
      if (early->proposal == proposal) {
        taken.push_back(std::move(*early));
        early = queue.erase(early);
      } else {
        ++early;
      }
    }
  }
  return taken;
}

void Mailbox::expire(Steady now) {
  for (auto& [sender, queue] : early_) {
    while (!queue.empty() && now - queue.front().arrived > kEarlyLife) queue.pop_front();
  }
}

void Mailbox::note_end(const Digest& proposal, const std::optional<Objection>& objection) {
  if (!ended_.try_emplace(proposal, objection).second) return;
  end_order_.push_back(proposal);
  if (end_order_.size() > kEndsRemembered) {
    ended_.erase(end_order_.front());
    end_order_.pop_front();
  }
}

}  // namespace qhsm::threshold
