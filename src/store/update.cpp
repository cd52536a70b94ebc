#include "store/update.hpp"

#include <algorithm>

#include "base/owned.hpp"
#include "store/audit_chain.hpp"
#include "store/builder.hpp"
#include "store/store_file.hpp"

namespace qhsm::store {
namespace {

void require_size(std::size_t size) {
  require(size <= kMaxRecordSize, CKR_DEVICE_MEMORY, "a stored object takes at most 16 MiB");
}

}  // namespace

Catalog& Update::changeable_catalog() {
  Catalog& catalog = view_.load_catalog(connection_);
  if (!view_.can_change_records()) view_.fail_damaged(kUnknownRecord, {});
  return catalog;
}

Entry Update::changeable_entry(RecordId id) {
  const Entry* present = changeable_catalog().index().get(id);
  if (present != nullptr && present->kind != Kind::unvouched) view_.require_login();
  const Entry* entry = view_.visible_entry(id);
  require(entry != nullptr, CKR_OBJECT_HANDLE_INVALID, "the object no longer exists");
  return *entry;
}

Entry Update::entry_for(Entry previous, const Content& content, bool may_stay_unvouched) const {
  require_size(content.attributes.size() + content.secret.size());
  if (content.is_private || !content.secret.empty()) {
    view_.require_login();
    previous.kind = content.is_private ? Kind::hidden : Kind::open;
  } else {
    const bool vouched = view_.login && (content.vouch || !may_stay_unvouched);
    previous.kind = vouched ? Kind::open : Kind::unvouched;
  }
  previous.terms = Terms(view_.header.id, content.terms, Terms::Hashes::both);
  return previous;
}

RecordId Update::take_id() {
  changeable_catalog();
  const RecordId id = view_.next_id();
  require(id < kIdLimit, CKR_DEVICE_MEMORY, "the token has run out of record numbers");
  view_.stale = true;
  view_.state.next_id = id + 1;
  if (view_.manifest) view_.manifest->next_id = id + 1;
  return id;
}

void Update::change_row(RecordId id, const Entry* entry, ByteView attributes, ByteView secret) {
  Catalog& catalog = changeable_catalog();
  const OpenCodec codec = view_.codec();
  require(!std::exchange(spoiled_, true), CKR_DEVICE_ERROR, "the transaction has already failed");
  view_.stale = true;
  view_.doubtful.push_back(id);
  if (entry != nullptr) {
    view_.table(connection_).put(id, codec->encode(*entry, attributes, secret));
  } else {
    view_.table(connection_).erase(id);
  }
  if (view_.manifest) {
    for (const Entry* version : {catalog.index().get(id), entry}) {
      if (version != nullptr) view_.manifest->tally.toggle(*codec->keys(), *version);
    }
  }
  // An index that ran out of memory half way through a change cannot be mended.
  OnExit failed([this] { view_.catalog.reset(); });
  catalog.change(id, entry, codec->keys());
  failed.cancel();
  spoiled_ = false;
}

void Update::put(const Entry& entry, ByteView attributes, ByteView secret) {
  const Entry next = revised(entry, attributes);
  change_row(next.id, &next, attributes, secret);
}

RecordId Update::insert(const Content& content) {
  Entry entry = entry_for({}, content, true);
  entry.id = take_id();
  put(entry, content.attributes, content.secret);
  return entry.id;
}

void Update::replace(RecordId id, const Content& content) {
  const Entry previous = changeable_entry(id);
  put(entry_for(previous, content, previous.kind == Kind::unvouched), content.attributes,
      content.secret);
}

void Update::erase(RecordId id) { change_row(changeable_entry(id).id, nullptr, {}, {}); }

void Update::set_vault(ByteView state) {
  view_.require_login();
  require_size(state.size());
  changeable_catalog();
  put(view_.vault_entry(), {}, state);
}

void Update::set_wrong_tries(std::uint32_t count) {
  view_.stale = true;
  view_.state.wrong_tries = count;
}

void Update::audit(const AuditEvent& event) {
  events_.push_back(completed(event, view_.require_login().role));
}

void Update::audit(std::string action, std::string detail) {
  audit({.action = std::move(action), .detail = std::move(detail)});
}

void Update::write_audit_events() {
  if (events_.empty()) return;
  const Catalog& catalog = changeable_catalog();
  const std::set<RecordId>& segments = catalog.index().audit_segments();
  AuditLink& head = view_.manifest->audit_head;

  // A damaged part is left as it is, and the chain goes on in a new one.
  Entry entry{.kind = Kind::audit};
  AuditSegment segment(head);
  if (!segments.empty() && catalog.casualties().empty()) {
    const Entry& last = *catalog.index().get(*segments.rbegin());
    if (const auto record = view_.load(connection_, *view_.codec(), last)) {
      entry = last;
      segment = AuditSegment(record->attributes.expose());
    }
  }
  const auto write_segment = [&] {
    if (entry.id == 0) entry.id = take_id();
    put(entry, segment.stored(), {});
  };
  view_.stale = true;
  for (const AuditEvent& event : std::exchange(events_, {})) {
    if (!segment.try_add(event)) {
      write_segment();
      entry.id = 0;
      segment = AuditSegment(head);
      segment.try_add(event);
    }
    head = next_link(head, event);
  }
  write_segment();

  const std::size_t limit = view_.header.profile.settings.audit_limit_mib * AuditSegment::kPerMib;
  while (segments.size() > limit) {
    const auto oldest = std::ranges::find_if(
        segments, [&](RecordId id) { return !catalog.casualties().contains(id); });
    if (*oldest == entry.id) break;
    change_row(*oldest, nullptr, {}, {});
  }
}

HeaderDraft Update::draft_header() {
  view_.require_login();
  changeable_catalog();
  return {view_.header, view_.subkeys};
}

void Update::set_header(HeaderDraft& draft) {
  Bytes stored = encode(draft.seal(view_.subkeys));
  view_.stale = true;
  view_.stored_header.clear();
  write_header(connection_, stored);
  view_.header = draft.header;
  view_.stored_header = std::move(stored);
}

void Update::rotate(HeaderDraft& draft, Records records) {
  write_audit_events();
  Shielded subkeys = draft.replace_master_key();
  view_.stale = true;
  TableBuilder successor(connection_, draft.header, subkeys);
  view_.for_each_record(
      connection_, [&](Kind kind) { return records == Records::keep || is_internal(kind); },
      [&](const Entry& entry, const Record& record) { successor.add(entry, record); });
  view_.table(connection_).clear();

  view_.catalog.reset();
  view_.stored_header.clear();
  view_.manifest->tally = successor.tally();
  view_.subkeys = std::move(subkeys);
  set_header(draft);
}

void Update::commit(const std::function<void()>& make_durable) {
  require(!spoiled_, CKR_DEVICE_ERROR, "the transaction has already failed");
  write_audit_events();
  if (!view_.stale) return;
  State state = view_.state;
  if (view_.manifest) {
    state.manifest = seal_manifest(Keys(view_.subkeys), view_.header, *view_.manifest);
  }
  // The row may only have been unreadable for a moment, and must not be written over.
  if (state.manifest == Copies{}) view_.fail_damaged(kUnknownRecord, {});
  log_changes(connection_, state.sequence, view_.doubtful);
  write_state(connection_, state);
  make_durable();
  view_.state = std::move(state);
  view_.doubtful = {};
  view_.stamp = StoreFile::after_commit(view_.stamp);
  view_.stale = false;
}

}  // namespace qhsm::store
