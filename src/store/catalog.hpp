// Which records the store holds, and which of them cannot be trusted.
#pragma once

#include <map>

#include "store/index.hpp"
#include "store/manifest.hpp"

namespace qhsm::store {

enum class Fault {
  unreadable,
  missing,
  outdated,    // The row is an earlier version, or a forgery, of a record that should be there.
  planted,     // The row is that of a record that was erased.
  unverified,  // The row is authentic, but the manifest cannot tell whether it is current.
};

struct Casualty {
  Fault fault = Fault::unreadable;
  Kind kind = Kind::hidden;
};

// Such as "record 7 is missing".
std::string describe(RecordId id, const Casualty& casualty);

class Catalog {
 public:
  // Reads every entry. With keys, it holds them against `expected`, which is null if that is lost.
  Catalog(RecordTable table, const RowCodec& codec, const Tally* expected);

  // Reads these entries again. If that returns false, the catalog must be made anew.
  bool catch_up(RecordTable table, const RowCodec& codec, const Tally* expected,
                std::span<const RecordId> ids);
  // Follows one write: `entry` is null for an erasure.
  void change(RecordId id, const Entry* entry, const Keys* keys);

  // Every entry was authenticated when it was read, and together they are what `expected` lists.
  bool is_proved_by(const Tally& expected) const;

  const Index& index() const { return index_; }
  // It has kUnknownRecord if some of the damage could not be located.
  const std::map<RecordId, Casualty>& casualties() const { return casualties_; }

 private:
  void locate_damage(const Keys& keys, const Tally* expected);

  Index index_;
  Tally tally_;
  bool was_read_with_keys_;
  std::map<RecordId, Casualty> casualties_;
};

}  // namespace qhsm::store
