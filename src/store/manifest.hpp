// What proves that no authenticated row has been deleted, planted or replaced by an older one.
#pragma once

#include "store/audit_log.hpp"
#include "store/header_block.hpp"
#include "store/row_codec.hpp"

namespace qhsm::store {

// The XOR of a keyed tag of each record's name, so one write changes it in constant time. It is
// only ever stored encrypted: with the tags in view, one could solve for another set of rows with
// the same sum. There is a sum for each remainder of the id, which lets damage be located.
class Tally {
 public:
  static constexpr std::size_t kBuckets = 64;
  static std::size_t bucket_of(RecordId id) { return id % kBuckets; }

  Tally() = default;
  explicit Tally(ByteView stored);

  // Adds the entry, or removes it if it is in. Ignores unvouched ones.
  void toggle(const Keys& keys, const Entry& entry);
  // The XOR of this and the other's sums in one bucket; empty if they agree.
  std::optional<Keys::Block> difference(const Tally& other, std::size_t bucket) const;
  ByteView stored() const { return sums_; }
  bool operator==(const Tally& other) const { return same_secret(sums_, other.sums_); }

 private:
  std::array<std::uint8_t, kBuckets * sizeof(Keys::Block)> sums_{};
};

// The one record in `bucket` whose tag is `difference`, if there is one. With `other`, the one that
// makes the difference together with that. It has no terms.
std::optional<Entry> explain(const Keys& keys, Keys::Block difference, std::size_t bucket,
                             const Entry* other = nullptr);

struct Manifest {
  Tally tally;
  RecordId next_id = 0;
  AuditLink audit_head;
};

Copies seal_manifest(const Keys& keys, const HeaderBlock& header, const Manifest& manifest);
// Empty if neither copy is authentic and was written with this very header.
std::optional<Manifest> open_manifest(const Keys& keys, const HeaderBlock& header,
                                      const Copies& copies);

}  // namespace qhsm::store
