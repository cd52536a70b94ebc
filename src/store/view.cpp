#include "store/view.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/owned.hpp"
#include "store/store_file.hpp"

namespace qhsm::store {
namespace {

const Tally* tally_of(const View& view) { return view.manifest ? &view.manifest->tally : nullptr; }

bool is_visible(const View& view, Kind kind) {
  return is_public(kind) || (kind == Kind::hidden && view.login);
}

bool still_has_role(const HeaderBlock& header, const RoleKeys& keys) {
  const auto found = header.roles.find(keys.role);
  return found != header.roles.end() && found->second.public_key == keys.public_key;
}

// Returns whether the records are still under the same master key.
bool follow_header(View& view, Connection& connection) {
  for (Bytes& stored : read_header(connection)) {
    if (!stored.empty() && stored == view.stored_header) return true;
    auto header = decode_header(stored);
    if (!header) continue;
    if (view.login && !still_has_role(*header, *view.login)) view.log_out();
    if (view.login) view.subkeys = open_header(*header, *view.login);
    const bool same = header->id == view.header.id && header->generation == view.header.generation;
    view.header = std::move(*header);
    view.stored_header = std::move(stored);
    return same;
  }
  throw Error(CKR_DEVICE_ERROR,
              fmt::format("{}: both copies of the token's header are damaged; restore a backup",
                          connection.path().native()));
}

}  // namespace

OpenCodec::OpenCodec(const StoreId& store, const Shielded& subkeys)
    : codec_(store, subkeys.empty() ? nullptr : &keys_.emplace(subkeys)) {}

const RoleKeys& View::require_login() const {
  require(login.has_value(), CKR_USER_NOT_LOGGED_IN, "this needs a login to the token");
  return *login;
}

void View::log_out() noexcept {
  login.reset();
  subkeys = {};
  manifest.reset();
  if (catalog && !catalog->casualties().empty()) catalog.reset();
}

void View::take_catalog(View& earlier) {
  if (earlier.is_at(stamp) && earlier.catalog && manifest &&
      earlier.catalog->is_proved_by(manifest->tally)) {
    catalog = std::move(earlier.catalog);
  }
}

void View::sync(Connection& connection, Stamp now) {
  if (is_at(now)) return;
  stale = true;
  OnExit start_afresh([this] { catalog.reset(); });
  const std::uint64_t since = state.sequence;
  const bool same_keys = follow_header(*this, connection);
  state = read_state(connection);
  const OpenCodec open = codec();
  if (login) manifest = open_manifest(*open->keys(), header, state.manifest);

  // Each of our commits advances the sequence, so otherwise something else has changed the file.
  const bool by_us = StoreFile::same_file(now, stamp) && (now == stamp || state.sequence != since);
  if (catalog && same_keys && by_us) {
    try {
      if (auto ids = read_changes(connection, since, state.sequence)) {
        ids->insert(ids->end(), doubtful.begin(), doubtful.end());
        if (catalog->catch_up(table(connection), *open, tally_of(*this), *ids)) {
          start_afresh.cancel();
        }
      }
    } catch (const CorruptPage&) {
      catalog.reset();
    }
  }
  doubtful.clear();
  stamp = now;
  stale = false;
}

Catalog& View::load_catalog(Connection& connection) {
  if (!catalog) catalog.emplace(table(connection), *codec(), tally_of(*this));
  return *catalog;
}

std::optional<Record> View::load(Connection& connection, const RowCodec& codec,
                                 const Entry& entry) const {
  try {
    const auto body = table(connection).body(entry.id);
    return body ? codec.decode_body(entry, *body) : std::nullopt;
  } catch (const CorruptPage&) {
    return std::nullopt;
  }
}

Record View::load_or_fail(Connection& connection, const RowCodec& codec, const Entry& entry) const {
  auto record = load(connection, codec, entry);
  if (!record) fail_damaged(entry.id, {Fault::unreadable, entry.kind});
  return std::move(*record);
}

void View::for_each_record(Connection& connection, const std::function<bool(Kind)>& wanted,
                           const std::function<void(const Entry&, const Record&)>& visit) {
  for (const auto& [id, casualty] : load_catalog(connection).casualties()) {
    if (wanted(casualty.kind)) fail_damaged(id, casualty);
  }
  const OpenCodec open = codec();
  for (const Entry* entry : catalog->index().all()) {
    if (wanted(entry->kind)) visit(*entry, load_or_fail(connection, *open, *entry));
  }
}

const Entry& View::vault_entry() const {
  const auto& casualties = catalog->casualties();
  const Entry* entry = catalog->index().get(kVaultId);
  if (entry == nullptr || entry->kind != Kind::vault || casualties.contains(kVaultId)) {
    fail_damaged(kVaultId, {Fault::unreadable, Kind::vault});
  }
  return *entry;
}

const Entry* View::visible_entry(RecordId id) const {
  const auto& casualties = catalog->casualties();
  const Entry* entry = catalog->index().get(id);
  if (const auto found = casualties.find(id); found != casualties.end()) {
    fail_damaged(id, found->second);
  }
  if (entry == nullptr && casualties.contains(kUnknownRecord)) fail_damaged(kUnknownRecord, {});
  return entry != nullptr && is_visible(*this, entry->kind) ? entry : nullptr;
}

Found View::find(std::span<const Bytes> terms) const {
  const auto& casualties = catalog->casualties();
  Found found;
  const Terms proof(header.id, terms, Terms::Hashes::both);
  for (const Entry* entry : catalog->index().having({header.id, terms, Terms::Hashes::first})) {
    if (!is_visible(*this, entry->kind) || casualties.contains(entry->id)) continue;
    const bool is_authenticated = login && entry->kind != Kind::unvouched;
    found.matches.push_back({entry->id, !is_public(entry->kind),
                             is_authenticated && entry->terms.includes_pairs(proof)});
  }
  for (const auto& [id, casualty] : casualties) {
    if (!is_internal(casualty.kind)) found.damaged.push_back(id);
  }
  return found;
}

RecordId View::next_id() const {
  const Index& index = catalog->index();
  RecordId id = std::max({state.next_id, manifest ? manifest->next_id : 0, index.highest_id() + 1});
  while (index.get(id) != nullptr || catalog->casualties().contains(id)) ++id;
  return id;
}

bool View::can_change_records() const { return !catalog->casualties().contains(kUnknownRecord); }

void View::fail_damaged(RecordId id, const Casualty& casualty) const {
  throw Error(CKR_DEVICE_ERROR, fmt::format("in token \"{}\", {}; run `qhsm token check`",
                                            header.profile.label, describe(id, casualty)));
}

}  // namespace qhsm::store
