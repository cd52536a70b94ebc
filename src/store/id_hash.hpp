#pragma once

#include "store/cipher.hpp"

namespace qhsm::store {

// For hash tables of numbers that the file supplies. Whoever can write it could otherwise choose
// them all to collide, and make every process that loads it take quadratic time.
class IdHash {
 public:
  IdHash();
  std::size_t operator()(std::uint64_t id) const;

 private:
  StoreId key_{};
};

}  // namespace qhsm::store
