#include "threshold/node/metrics.hpp"

#include <fmt/core.h>
#include <sys/socket.h>

namespace qhsm::node {
namespace {

constexpr std::size_t kMaxScrapes = 32;
constexpr std::size_t kMaxRequestSize = 8192;
constexpr auto kRequestTime = 5s;

class Page {
 public:
  void head(std::string_view name, std::string_view help) {
    text_ += fmt::format("# HELP qhsm_node_{0} {1}\n# TYPE qhsm_node_{0} {2}\n", name, help,
                         name.ends_with("_total") ? "counter" : "gauge");
    name_ = name;
  }
  void sample(std::string_view labels, auto value) {
    text_ += fmt::format("qhsm_node_{}{} {}\n", name_, labels, value);
  }
  void single(std::string_view name, std::string_view help, auto value) {
    head(name, help);
    sample("", value);
  }
  std::string take() { return std::move(text_); }

 private:
  std::string text_;
  std::string_view name_;
};

std::string response(std::string_view status, std::string_view body) {
  return fmt::format(
      "HTTP/1.1 {}\r\nContent-Type: text/plain; version=0.0.4\r\nContent-Length: {}\r\n"
      "Connection: close\r\n\r\n{}",
      status, body.size(), body);
}

}  // namespace

struct Metrics::Scrape {
  Scrape(EventLoop& loop, FileDescriptor accepted)
      : socket(std::move(accepted)), watch(loop, socket.get()) {}

  FileDescriptor socket;
  Watch watch;
  Instant deadline = Clock::now() + kRequestTime;
  std::string request;
};

Metrics::Metrics(Core& core, const StatusBoard& board, std::string_view address)
    : core_(core),
      board_(board),
      acceptor_(
          core.loop, address, [this](FileDescriptor socket) { take(std::move(socket)); },
          [] { return false; }) {
  core.loop.every(1s, [this] {
    const std::scoped_lock lock(mutex_);
    scrapes_.remove_if([](const auto& scrape) { return scrape->deadline < Clock::now(); });
  });
}

void Metrics::take(FileDescriptor socket) {
  const std::scoped_lock lock(mutex_);
  if (scrapes_.size() == kMaxScrapes) scrapes_.pop_front();
  wait(scrapes_.emplace_back(std::make_shared<Scrape>(core_.loop, std::move(socket))));
}

void Metrics::wait(const std::shared_ptr<Scrape>& scrape) {
  scrape->watch.when_readable([this, weak = std::weak_ptr(scrape)] {
    const std::scoped_lock lock(mutex_);
    const std::shared_ptr<Scrape> ready = weak.lock();
    if (!ready) return;
    if (read_and_answer(*ready)) {
      scrapes_.remove(ready);
    } else {
      wait(ready);
    }
  });
}

// Returns whether the connection is done with.
bool Metrics::read_and_answer(Scrape& scrape) {
  std::array<char, kMaxRequestSize> buffer{};
  const ssize_t count = recv(scrape.socket.get(), buffer.data(), buffer.size(), 0);
  if (count <= 0) return count == 0 || errno != EAGAIN;
  std::string& request = scrape.request;
  request.append(buffer.data(), static_cast<std::size_t>(count));
  if (request.size() > kMaxRequestSize) return true;
  if (!request.ends_with("\r\n\r\n") && !request.ends_with("\n\n")) return false;
  const bool wanted = request.starts_with("GET /metrics ") || request.starts_with("GET /metrics?");
  const std::string answer =
      wanted ? response("200 OK", page()) : response("404 Not Found", "Try GET /metrics.\n");
  // It is a few kilobytes, which a new socket always takes.
  send(scrape.socket.get(), answer.data(), answer.size(), MSG_NOSIGNAL);
  return true;
}

std::string Metrics::page() const {
  const wire::Status status = board_.current();
  const Counters& counters = core_.counters;
  const auto age = [&](Millis time) {
    return time == 0 || time > status.now ? 0.0 : static_cast<double>(status.now - time) / 1000;
  };
  Page page;
  page.head("operations_total", "Keys made and used.");
  for (std::size_t i = 0; i < kUseNames.size(); ++i) {
    page.sample(fmt::format("{{operation=\"{}\"}}", kUseNames.at(i)), counters.uses.at(i).load());
  }
  page.head("refusals_total", "Requests refused.");
  for (std::size_t i = 0; i < counters.refusals.size(); ++i) {
    page.sample(fmt::format("{{reason=\"{}\"}}", name_of(static_cast<Reason>(i))),
                counters.refusals.at(i).load());
  }
  page.single("rsa_passes_total", "Batches of RSA requests.", counters.rsa_passes.load());
  page.single("handshakes_total", "Connections admitted.", counters.handshakes.load());
  page.single("failed_handshakes_total", "Connections dropped before admission.",
              counters.failed_handshakes.load());
  page.single("certificates_total", "Certificates acted on.", counters.switches.load());
  page.single("failed_ceremonies_total", "Ceremony attempts that failed or lost a race.",
              counters.failed_ceremonies.load());
  page.single("connections", "Incoming connections.", counters.connections.load());
  page.single("set_up", "1 once the node can make keys.", status.set_up ? 1 : 0);
  page.single("generation", "Of the group file.", core_.authority.policy()->history().generation());
  page.single("keys", "Keys held, retired ones included.", status.keys);
  page.single("retired_keys", "Keys retired.", status.retired_keys);
  page.single("keys_to_reshare", "Keys under an earlier membership.", status.keys_to_reshare);
  page.single("epoch_age_seconds", "Age of the epoch record.", age(status.epoch_time));
  page.single("oldest_version_age_seconds", "Age of the oldest share.", age(status.oldest_time));
  page.single("alarms", "Conditions that need an operator.", status.alarms.size());
  page.single("suspects", "Nodes that failed a check in the last hour.", status.suspects.size());
  page.single("start_time_seconds", "When the node started, in Unix time.", status.started / 1000);
  return page.take();
}

}  // namespace qhsm::node
