#include "store/id_hash.hpp"

#include "crypto/hedge.hpp"

namespace qhsm::store {

IdHash::IdHash() { random_bytes("hash table key", key_); }

std::size_t IdHash::operator()(std::uint64_t id) const {
  // Ids are mostly consecutive. Keeping runs of them together saves cache misses.
  constexpr std::uint64_t kRun = 256;
  return checksum(key_, big_endian(id / kRun)) + id % kRun;
}

}  // namespace qhsm::store
