#pragma once

#include <list>

#include "threshold/node/acceptor.hpp"
#include "threshold/node/status_board.hpp"

namespace qhsm::node {

// Answers GET /metrics in Prometheus's text format, over plain HTTP and to anyone. No label holds a
// name or a key's id.
class Metrics {
 public:
  Metrics(Core& core, const StatusBoard& board, std::string_view address);

 private:
  struct Scrape;

  void take(FileDescriptor socket);
  // These need the lock.
  void wait(const std::shared_ptr<Scrape>& scrape);
  bool read_and_answer(Scrape& scrape);
  std::string page() const;

  Core& core_;
  const StatusBoard& board_;
  std::mutex mutex_;
  std::list<std::shared_ptr<Scrape>> scrapes_;  // Oldest first.
  Acceptor acceptor_;
};

}  // namespace qhsm::node
