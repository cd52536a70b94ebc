#include "threshold/node/event_loop.hpp"

#include <asio/defer.hpp>
#include <asio/io_context.hpp>
#include <asio/posix/stream_descriptor.hpp>
#include <asio/post.hpp>
#include <asio/signal_set.hpp>
#include <asio/steady_timer.hpp>
#include <csignal>
#include <list>
#include <thread>
#include <vector>

namespace qhsm::node {
namespace {

auto logged(Task task) {
  return [task = std::move(task)] { run_logged(task); };
}

auto unless_cancelled(Task task) {
  return [task = std::move(task)](const std::error_code& error, auto...) {
    if (!error) run_logged(task);
  };
}

struct Repeater {
  asio::steady_timer timer;
  std::chrono::milliseconds period;
  Task task;

  void start() {
    timer.expires_after(period);
    timer.async_wait(unless_cancelled([this] {
      run_logged(task);
      start();
    }));
  }
};

}  // namespace

struct EventLoop::State {
  asio::io_context context;
  asio::signal_set signals{context, SIGTERM, SIGINT};
  std::list<Repeater> repeaters;
};

EventLoop::EventLoop() : state_(std::make_unique<State>()) {
  state_->signals.async_wait(unless_cancelled([this] { stop(); }));
}

EventLoop::~EventLoop() = default;

void EventLoop::post(Task task) { asio::post(state_->context, logged(std::move(task))); }

void EventLoop::defer(Task task) { asio::defer(state_->context, logged(std::move(task))); }

void EventLoop::every(std::chrono::milliseconds period, Task task) {
  state_->repeaters.push_back({asio::steady_timer(state_->context), period, std::move(task)});
  state_->repeaters.back().start();
}

void EventLoop::run(unsigned threads) {
  std::vector<std::jthread> others;
  for (unsigned i = 1; i < threads; ++i) others.emplace_back([this] { state_->context.run(); });
  state_->context.run();
}

void EventLoop::stop() { state_->context.stop(); }

struct Watch::State {
  asio::posix::stream_descriptor descriptor;
};

Watch::Watch(EventLoop& loop, int descriptor)
    : state_(new State{{loop.state_->context, descriptor}}) {}

Watch::~Watch() { state_->descriptor.release(); }

void Watch::when_readable(Task task) {
  state_->descriptor.async_wait(asio::posix::descriptor_base::wait_read,
                                unless_cancelled(std::move(task)));
}

void Watch::when_writable(Task task) {
  state_->descriptor.async_wait(asio::posix::descriptor_base::wait_write,
                                unless_cancelled(std::move(task)));
}

}  // namespace qhsm::node
