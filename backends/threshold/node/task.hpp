#pragma once

#include <chrono>
#include <exception>
#include <functional>

#include "base/log.hpp"

namespace qhsm::node {

using Task = std::function<void()>;

// One failed task must not end the thread that serves the others.
inline void run_logged(const Task& task) noexcept {
  try {
    task();
  } catch (const std::exception& error) {
    log(Severity::error, error.what());
  }
}

// For deadlines, which must not follow the wall clock's jumps.
using Clock = std::chrono::steady_clock;
using Instant = Clock::time_point;
using namespace std::chrono_literals;

}  // namespace qhsm::node
