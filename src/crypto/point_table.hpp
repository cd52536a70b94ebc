// Multiples of a busy P-256 public key, with which verifying takes well under half the time.
#pragma once

#include <atomic>

#include "crypto/weierstrass.hpp"

namespace qhsm {

// Threads may share one, and none waits for another.
class PointTable {
 public:
  // Making a table takes a little less time than it saves in this many uses.
  static constexpr std::uint64_t kUsesBeforeMaking = 1024;
  // In a process. Each takes 150 KiB.
  static constexpr std::size_t kMaxTables = 128;

  // False if this system's OpenSSL has only generic code for the curve, which ignores a table.
  static bool helps();

  // `point` must outlive this.
  explicit PointTable(const EC_POINT& point) : point_(point) {}
  PointTable(const PointTable&) = delete;
  PointTable& operator=(const PointTable&) = delete;
  ~PointTable();

  // Counts a use, and gives a public scalar times the point. Null while there is no table.
  EcPoint times(const Number& scalar) const;

 private:
  struct Table;

  void make_if_there_is_room() const;

  const EC_POINT& point_;
  mutable std::atomic<std::uint64_t> uses_ = 0;
  mutable std::atomic<const Table*> table_ = nullptr;
};

}  // namespace qhsm
