#include "threshold/node/rows.hpp"

#include "base/cbor.hpp"

namespace qhsm::node {
namespace {

constexpr unsigned kRowFormat = 1;

std::vector<Bytes> terms_of(Table table) { return {Bytes{static_cast<std::uint8_t>(table)}}; }

Bytes attributes_of(const Change& change) {
  CborWriter out;
  out.array(3).uint(kRowFormat).uint(static_cast<unsigned>(change.table)).bytes(change.key);
  return out.to_bytes();
}

}  // namespace

void Rows::read(Table table, const std::function<void(ByteView, ByteView)>& visit) {
  const store::Found found = store_.find(terms_of(table));
  require(found.damaged.empty(), CKR_DEVICE_ERROR,
          "the node's store is damaged: replace the node by a reshare, or run qhsm-node salvage");
  for (const store::RecordId id : found.ids()) {
    const std::optional<store::Record> record = store_.read(id);
    // Anyone who can write the file can add a public record.
    if (!record || !record->is_private) continue;
    CborReader in(record->attributes.expose());
    require(in.array() == 3 && in.uint() == kRowFormat, CKR_DEVICE_ERROR,
            "a later release has written the node's store");
    if (in.uint() != static_cast<unsigned>(table)) continue;
    const ByteView key = in.bytes();
    {
      const std::scoped_lock lock(mutex_);
      ids_[{table, to_bytes(key)}] = id;
    }
    visit(key, record->secret.expose());
  }
}

std::optional<SecretBytes> Rows::find(Table table, ByteView key) {
  const std::scoped_lock lock(mutex_);
  const auto found = ids_.find({table, to_bytes(key)});
  if (found == ids_.end()) return std::nullopt;
  return store_.read(found->second).value().secret;
}

void Rows::write(std::vector<Change> changes) {
  const std::scoped_lock lock(mutex_);
  if (changes.empty() && deferred_.empty()) return;
  // The index follows only once the transaction has been committed.
  std::map<Place, std::optional<store::RecordId>> moved;
  const auto apply = [&](store::Transaction& transaction, const Change& change) {
    const auto [entry, first] = moved.try_emplace({change.table, change.key});
    std::optional<store::RecordId>& id = entry->second;
    if (const auto stored = ids_.find(entry->first); first && stored != ids_.end()) {
      id = stored->second;
    }
    if (id && (change.table == Table::protocol || change.table == Table::whole_keys)) {
      erased_secret_ = true;
    }
    if (!change.value) {
      if (id) transaction.erase(*id);
      id.reset();
      return;
    }
    const Bytes attributes = attributes_of(change);
    const store::Content content{.attributes = attributes,
                                 .secret = change.value->expose(),
                                 .terms = terms_of(change.table)};
    if (id) {
      transaction.update(*id, content);
    } else {
      id = transaction.insert(content);
    }
  };
  store_.write([&](store::Transaction& transaction) {
    moved.clear();
    for (const Change& change : deferred_) apply(transaction, change);
    for (const Change& change : changes) apply(transaction, change);
  });
  deferred_.clear();
  for (const auto& [place, id] : moved) {
    if (id) {
      ids_[place] = *id;
    } else {
      ids_.erase(place);
    }
  }
}

void Rows::write(Change change) {
  std::vector<Change> changes;
  changes.push_back(std::move(change));
  write(std::move(changes));
}

void Rows::scrub() {
  const std::scoped_lock lock(mutex_);
  if (!erased_secret_) return;
  store_.rotate();
  erased_secret_ = false;
}

void Rows::defer(Change change) {
  const std::scoped_lock lock(mutex_);
  deferred_.push_back(std::move(change));
}

}  // namespace qhsm::node
