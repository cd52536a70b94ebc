#pragma once

#include "store/store.hpp"
#include "threshold/node/worker.hpp"
#include "threshold/wire/group_messages.hpp"

namespace qhsm::node {

// Writes the audit log in batches, so that using a key never waits for the disk. Any thread may use
// it.
class AuditTrail {
 public:
  AuditTrail(store::Store& store, Worker& scribe);

  void record(std::string actor, std::string action, std::string detail);
  // Keeps only a few a second, so that refused requests cannot push the rest out of the log.
  void record_refusal(std::string actor, std::string detail);
  // The disk is failing or far behind. No key may be used, since that would go unrecorded.
  bool backed_up() const;
  // All that has been recorded is durable on return.
  void flush();

  wire::AuditPage read(std::uint64_t from);

 private:
  store::Store& store_;
  std::mutex writing_;
  std::vector<store::AuditEvent> unwritten_;
  mutable std::mutex mutex_;
  std::vector<store::AuditEvent> waiting_;
  bool failing_ = false;
  std::uint64_t refusals_ = 0;  // Since the last flush.
};

}  // namespace qhsm::node
