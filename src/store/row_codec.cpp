#include "store/row_codec.hpp"

#include <algorithm>

#include "base/cbor.hpp"
#include "crypto/hash.hpp"
#include "crypto/hedge.hpp"

namespace qhsm::store {
namespace {

Bytes entry_context(const Entry& entry, ByteView clear_terms) {
  return concat({bytes_of("e"), name_of(entry), clear_terms});
}

Bytes body_context(const Entry& entry, ByteView clear_attributes) {
  return concat({bytes_of("b"), name_of(entry), clear_attributes});
}

}  // namespace

Terms::Terms(const StoreId& store, std::span<const Bytes> terms, Hashes hashes) {
  for (const Bytes& term : terms) {
    add(checksum(store, term));
    if (hashes == Hashes::first) continue;
    std::array<std::uint8_t, 8> second{};
    add(from_big_endian(Hasher(Hash::sha256).update(store).update(term).finish(second)));
  }
}

Terms::Terms(ByteView stored) {
  require(stored.size() % 8 == 0, CKR_DEVICE_ERROR, "a record's index terms are malformed");
  for (; !stored.empty(); stored = stored.subspan(8)) add(from_big_endian(stored));
}

Bytes Terms::stored() const {
  Bytes stored;
  for (const std::uint64_t hash : *this) {
    std::ranges::copy(big_endian(hash), std::back_inserter(stored));
  }
  return stored;
}

bool Terms::includes(const Terms& others) const {
  return std::ranges::all_of(others, [this](std::uint64_t hash) { return contains(hash); });
}

bool Terms::includes_pairs(const Terms& others) const {
  for (std::size_t i = 0; i + 1 < others.count_; i += 2) {
    if (std::ranges::search(*this, std::span(others.hashes_).subspan(i, 2)).empty()) return false;
  }
  return true;
}

bool Terms::contains(std::uint64_t hash) const { return std::find(begin(), end(), hash) != end(); }

void Terms::add(std::uint64_t hash) {
  if (contains(hash)) return;
  require(count_ < hashes_.size(), CKR_GENERAL_ERROR, "there are too many index terms");
  hashes_[count_++] = hash;
}

Keys::Block name_of(const Entry& entry) {
  Keys::Block name{};
  std::ranges::copy(big_endian(entry.id), name.begin());
  std::ranges::copy(big_endian(entry.revision), name.begin() + 8);
  name[8] = static_cast<std::uint8_t>(entry.kind);
  return name;
}

Entry revised(Entry entry, ByteView attributes) {
  std::array<std::uint8_t, 8> random{};
  hedge("store revision", {}, {name_of(entry), attributes}, random);
  entry.revision = from_big_endian(random) & kMaxRevision;
  return entry;
}

StoreId RowCodec::checksum_key(RecordId id, std::uint64_t revision) const {
  StoreId key = name_of({.id = id, .kind = Kind::unvouched, .revision = revision});
  std::ranges::transform(key, store_, key.begin(), std::bit_xor<std::uint8_t>());
  return key;
}

Row RowCodec::encode(const Entry& entry, ByteView attributes, ByteView secret) const {
  const Bytes terms = entry.terms.stored();
  const auto seal = [&](ByteView context, ByteView plain) {
    return entry.kind == Kind::unvouched ? Bytes() : keys_->cipher().seal(context, plain);
  };
  CborWriter head;
  CborWriter body;
  Row row;
  head.array(4).uint(static_cast<std::uint64_t>(entry.kind)).uint(entry.revision);
  if (is_public(entry.kind)) {
    head.bytes(terms).bytes(seal(entry_context(entry, terms), {}));
    body.array(2).bytes(attributes).bytes(seal(body_context(entry, attributes), secret));
    row.body = with_checksum(checksum_key(entry.id, entry.revision), body.view());
  } else {
    head.bytes({}).bytes(seal(entry_context(entry, {}), terms));
    row.body = seal(body_context(entry, {}), body.array(2).bytes(attributes).bytes(secret).view());
  }
  row.entry = with_checksum(checksum_key(entry.id, 0), head.view());
  return row;
}

std::optional<Entry> RowCodec::decode_entry(RecordId id, ByteView stored) const {
  const auto content = without_checksum(checksum_key(id, 0), stored);
  if (!content || id == 0 || id >= kIdLimit) return std::nullopt;
  try {
    CborReader in(*content);
    in.array_of(4);
    Entry entry{id, static_cast<Kind>(in.uint(static_cast<std::uint64_t>(Kind::audit))),
                in.uint(kMaxRevision)};
    const ByteView clear_terms = in.bytes();
    const ByteView sealed = in.bytes();
    in.finish();
    if (is_public(entry.kind)) entry.terms = Terms(clear_terms);
    if (keys_ == nullptr || entry.kind == Kind::unvouched) return entry;
    const auto terms = keys_->cipher().open(entry_context(entry, clear_terms), sealed);
    if (!terms) return std::nullopt;
    if (!is_public(entry.kind)) entry.terms = Terms(terms->expose());
    return entry;
  } catch (const Error&) {
    return std::nullopt;
  }
}

bool RowCodec::decode_public(const Entry& entry, ByteView stored, Record& record) const {
  const auto content = without_checksum(checksum_key(entry.id, entry.revision), stored);
  if (!content) return false;
  CborReader in(*content);
  in.array_of(2);
  const ByteView attributes = in.bytes();
  const ByteView sealed = in.bytes();
  in.finish();
  record.attributes = SecretBytes(attributes);
  if (entry.kind == Kind::unvouched) return sealed.empty();
  record.has_secret = sealed.size() > Cipher::kOverhead;
  if (keys_ == nullptr) return true;
  auto secret = keys_->cipher().open(body_context(entry, attributes), sealed);
  if (secret) record.secret = std::move(*secret);
  return secret.has_value();
}

bool RowCodec::decode_hidden(const Entry& entry, ByteView stored, Record& record) const {
  const auto plain = keys_->cipher().open(body_context(entry, {}), stored);
  if (!plain) return false;
  CborReader in(plain->expose());
  in.array_of(2);
  record.attributes = SecretBytes(in.bytes());
  record.secret = SecretBytes(in.bytes());
  record.has_secret = !record.secret.empty();
  return true;
}

std::optional<Record> RowCodec::decode_body(const Entry& entry, ByteView stored) const {
  const bool vouched = entry.kind != Kind::unvouched;
  Record record{.id = entry.id,
                .revision = entry.revision,
                .is_private = !is_public(entry.kind),
                .written_with_login = vouched,
                .authenticated = vouched && keys_ != nullptr};
  try {
    const bool valid = record.is_private ? decode_hidden(entry, stored, record)
                                         : decode_public(entry, stored, record);
    if (!valid) return std::nullopt;
    return record;
  } catch (const MalformedCbor&) {
    return std::nullopt;
  }
}

}  // namespace qhsm::store
