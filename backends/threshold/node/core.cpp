#include "threshold/node/core.hpp"

namespace qhsm::node {
namespace {

Bytes saved_quotas(Rows& rows) {
  Bytes saved;
  rows.read(Table::quotas, [&](ByteView, ByteView value) { saved = to_bytes(value); });
  return saved;
}

}  // namespace

Core::Core(OpenedNode& node, unsigned thread_count)
    : opened(node),
      threads(thread_count),
      tls(node.identity),
      rows(node.store),
      authority(rows),
      quotas(saved_quotas(rows)),
      audit(node.store, scribe) {
  scribe.every(1s, [this] { save_quotas(); });
  scribe.every(1h, [this] { rows.scrub(); });
}

void Core::save_quotas() {
  if (const std::optional<Bytes> snapshot = quotas.snapshot(unix_time_ms())) {
    rows.write({Table::quotas, {}, SecretBytes(*snapshot)});
  }
}

}  // namespace qhsm::node
