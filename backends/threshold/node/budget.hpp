// What one identity may make a node hold in memory, over all its connections.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <utility>

#include "threshold/wire/identity.hpp"

namespace qhsm::node {

class Budget {
 public:
  static constexpr std::size_t kBytes = std::size_t{40} << 20;
  bool exceeded() const { return used_ > kBytes; }

 private:
  friend class Charge;
  std::atomic<std::size_t> used_ = 0;
};

// Counts against a budget for as long as it lives.
class Charge {
 public:
  Charge() = default;
  Charge(Budget& budget, std::size_t bytes) : budget_(&budget), bytes_(bytes) {
    budget.used_ += bytes;
  }
  Charge(Charge&& other) noexcept
      : budget_(std::exchange(other.budget_, nullptr)), bytes_(other.bytes_) {}
  Charge& operator=(Charge other) noexcept {
    std::swap(budget_, other.budget_);
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Charge() {
    if (budget_ != nullptr) budget_->used_ -= bytes_;
  }

 private:
  Budget* budget_ = nullptr;
  std::size_t bytes_ = 0;
};

// Only identities from group files get one, so they are never removed.
class Budgets {
 public:
  Budget& of(const wire::IdentityKey& identity) {
    const std::scoped_lock lock(mutex_);
    return budgets_[identity];
  }

 private:
  std::mutex mutex_;
  std::map<wire::IdentityKey, Budget> budgets_;
};

}  // namespace qhsm::node
