// One write transaction. It changes the rows and the view together; if it does not commit, it
// leaves the view marked so that the next call reads those parts again.
#pragma once

#include "store/view.hpp"

namespace qhsm::store {

class Update {
 public:
  Update(View& view, Connection& connection) : view_(view), connection_(connection) {}

  View& view() { return view_; }
  Connection& connection() { return connection_; }

  RecordId insert(const Content& content);
  void replace(RecordId id, const Content& content);
  void erase(RecordId id);
  void set_vault(ByteView state);
  void set_wrong_tries(std::uint32_t count);
  void audit(const AuditEvent& event);
  void audit(std::string action, std::string detail = "");

  HeaderDraft draft_header();
  // For a draft with the same roles.
  void set_header(HeaderDraft& draft);
  enum class Records { keep, erase };
  // Re-encrypts everything under a new master key. It must be the transaction's last change.
  void rotate(HeaderDraft& draft, Records records = Records::keep);

  // Calls `make_durable` unless nothing has changed.
  void commit(const std::function<void()>& make_durable);

 private:
  Catalog& changeable_catalog();
  Entry changeable_entry(RecordId id);
  Entry entry_for(Entry previous, const Content& content, bool may_stay_unvouched) const;
  RecordId take_id();
  // `entry` is null to erase the row.
  void change_row(RecordId id, const Entry* entry, ByteView attributes, ByteView secret);
  void put(const Entry& entry, ByteView attributes, ByteView secret);
  void write_audit_events();

  View& view_;
  Connection& connection_;
  std::vector<AuditEvent> events_;
  // Set while a change is half made, in case a caller swallows its exception.
  bool spoiled_ = false;
};

}  // namespace qhsm::store
