#include "crypto/point_table.hpp"

#include <openssl/obj_mac.h>

#include "crypto/make_once.hpp"

namespace qhsm {
namespace {

constinit std::atomic<std::size_t> tables_in_process;

void give_back(std::atomic<std::size_t>* count) { --*count; }
using Place = Owned<std::atomic<std::size_t>, give_back>;

// OpenSSL tabulates only a group's generator, so this is the curve with the point as that.
Owned<EC_GROUP, EC_GROUP_free> tabulated(const EC_POINT& point) {
  const EC_GROUP* curve = ec_group(NID_X9_62_prime256v1);
  Owned<EC_GROUP, EC_GROUP_free> made(check(EC_GROUP_dup(curve), "EC_GROUP_dup"));
  check(EC_GROUP_set_generator(made.get(), &point, EC_GROUP_get0_order(curve), BN_value_one()),
        "EC_GROUP_set_generator");
  check(EC_GROUP_precompute_mult(made.get(), new_bignum_context().get()), "tabulating a point");
  return made;
}

}  // namespace

struct PointTable::Table {
  Place place;
  Owned<EC_GROUP, EC_GROUP_free> group;
};

bool PointTable::helps() {
  return EC_GROUP_have_precompute_mult(ec_group(NID_X9_62_prime256v1)) == 1;
}

PointTable::~PointTable() { delete table_.load(); }

void PointTable::make_if_there_is_room() const {
  Place place(&tables_in_process);
  if (++tables_in_process > kMaxTables) return;
  make_once(table_, [&] { return Table{std::move(place), tabulated(point_)}; });
}

EcPoint PointTable::times(const Number& scalar) const {
  if (table_ == nullptr && ++uses_ % kUsesBeforeMaking == 0) make_if_there_is_room();
  const Table* table = table_;
  if (table == nullptr) return nullptr;
  return point_sum(*table->group, to_bignum(scalar.to_public_bytes()).get(), nullptr, nullptr);
}

}  // namespace qhsm
