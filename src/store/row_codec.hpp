// A record as a row: a small entry, which is all that the index needs, and a body.
#pragma once

#include "store/cipher.hpp"
#include "store/tables.hpp"

namespace qhsm::store {

// The numbers are stored. The last two are the store's own, and are kept like private records.
enum class Kind : std::uint8_t { unvouched, open, hidden, vault, audit };

inline bool is_public(Kind kind) { return kind <= Kind::open; }
inline bool is_internal(Kind kind) { return kind >= Kind::vault; }

inline constexpr RecordId kVaultId = 1;
inline constexpr std::uint64_t kMaxRevision = (std::uint64_t{1} << 56) - 1;

// 64-bit hashes of terms, without repeats. The first hash of a term is the one to look up. Anyone
// who can read the file could search for another term with the same one, so a second and
// independent hash is what proves a match.
class Terms {
 public:
  enum class Hashes { first, both };

  Terms() = default;
  // Throws if there are more than kMaxTerms.
  Terms(const StoreId& store, std::span<const Bytes> terms, Hashes hashes);
  // From the stored form. Throws if that is malformed.
  explicit Terms(ByteView stored);

  Bytes stored() const;
  const std::uint64_t* begin() const { return hashes_.data(); }
  const std::uint64_t* end() const { return hashes_.data() + count_; }
  bool includes(const Terms& others) const;
  // `others` has both hashes of its terms, and so has this, side by side.
  bool includes_pairs(const Terms& others) const;

 private:
  bool contains(std::uint64_t hash) const;
  void add(std::uint64_t hash);

  std::array<std::uint64_t, 2 * kMaxTerms> hashes_{};
  std::size_t count_ = 0;
};

struct Entry {
  RecordId id = 0;
  Kind kind = Kind::hidden;
  std::uint64_t revision = 0;
  Terms terms;
};

// `entry` with a new revision. That is random, so that two versions of a record never pass for each
// other, even if a crash or a restore has undone one of them.
Entry revised(Entry entry, ByteView attributes);

// Without keys, it can write only unvouched rows, and trusts only checksums.
class RowCodec {
 public:
  RowCodec(const StoreId& store, const Keys* keys) : store_(store), keys_(keys) {}

  const Keys* keys() const { return keys_; }
  Row encode(const Entry& entry, ByteView attributes, ByteView secret) const;
  // Both are empty if the bytes are damaged, or are not this record's.
  std::optional<Entry> decode_entry(RecordId id, ByteView stored) const;
  std::optional<Record> decode_body(const Entry& entry, ByteView stored) const;

 private:
  StoreId checksum_key(RecordId id, std::uint64_t revision) const;
  bool decode_public(const Entry& entry, ByteView stored, Record& record) const;
  bool decode_hidden(const Entry& entry, ByteView stored, Record& record) const;

  StoreId store_;
  const Keys* keys_;
};

// The id, the kind and the revision: what names one version of one record.
Keys::Block name_of(const Entry& entry);

}  // namespace qhsm::store
