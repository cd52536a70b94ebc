#include "store/audit_chain.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "base/cbor.hpp"
#include "base/clock.hpp"
#include "crypto/hash.hpp"
#include "store/header_block.hpp"

namespace qhsm::store {
namespace {

constexpr std::size_t kMaxName = 128;
constexpr std::size_t kMaxDetail = 1024;
constexpr std::size_t kEventOverhead = 17;
constexpr std::size_t kSegmentSize = 3840;

void write_event(CborWriter& out, const AuditEvent& event) {
  out.array(4).uint(event.time_ms).bytes(bytes_of(event.actor));
  out.bytes(bytes_of(event.action)).bytes(bytes_of(event.detail));
}

void cut(std::string& text, std::size_t size) { text.resize(std::min(text.size(), size)); }

}  // namespace

AuditEvent completed(AuditEvent event, Role role) {
  if (event.actor.empty()) {
    event.actor = fmt::format("{} (uid {}, pid {})", name_of(role), ::getuid(), ::getpid());
  }
  if (event.time_ms == 0) event.time_ms = unix_time_ms();
  cut(event.actor, kMaxName);
  cut(event.action, kMaxName);
  cut(event.detail, kMaxDetail);
  return event;
}

AuditLink next_link(const AuditLink& previous, const AuditEvent& event) {
  AuditLink link{previous.number + 1};
  CborWriter out;
  write_event(out.array(3).bytes(previous.hash).uint(link.number), event);
  digest(Hash::sha256, out.view(), link.hash);
  return link;
}

AuditSegment::AuditSegment(ByteView stored) {
  CborReader in(stored);
  in.array_of(3);
  previous_.number = in.uint();
  std::ranges::copy(in.bytes_of_size(previous_.hash.size()), previous_.hash.begin());
  for (std::size_t count = in.array(); count > 0; --count) {
    in.array_of(4);
    AuditEvent event{.time_ms = in.uint()};
    event.actor = text_of(in.bytes());
    event.action = text_of(in.bytes());
    event.detail = text_of(in.bytes());
    require(try_add(event), CKR_DEVICE_ERROR, "a part of the audit log is too long");
  }
  in.finish();
}

AuditLink AuditSegment::last_link() const {
  AuditLink link = previous_;
  for (const AuditEvent& event : events_) link = next_link(link, event);
  return link;
}

bool AuditSegment::try_add(const AuditEvent& event) {
  const std::size_t size =
      size_ + kEventOverhead + event.actor.size() + event.action.size() + event.detail.size();
  if (size > kSegmentSize) return false;
  events_.push_back(event);
  size_ = size;
  return true;
}

Bytes AuditSegment::stored() const {
  CborWriter out;
  out.array(3).uint(previous_.number).bytes(previous_.hash).array(events_.size());
  for (const AuditEvent& event : events_) write_event(out, event);
  return out.to_bytes();
}

}  // namespace qhsm::store
