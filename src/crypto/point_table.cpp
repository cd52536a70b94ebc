#include "crypto/point_table.hpp"

#include <openssl/obj_mac.h>

namespace qhsm {
namespace {

constinit std::atomic<std::size_t> tables_in_process;

}  // namespace

bool PointTable::helps() {
  return EC_GROUP_have_precompute_mult(ec_group(NID_X9_62_prime256v1)) == 1;
}

PointTable::~PointTable() {
  if (group_ == nullptr) return;
  EC_GROUP_free(group_);
  --tables_in_process;
}

void PointTable::make_if_there_is_room() const {
  OnExit give_back([] { --tables_in_process; });
  if (++tables_in_process > kMaxTables) return;
  const EC_GROUP* curve = ec_group(NID_X9_62_prime256v1);
  Owned<EC_GROUP, EC_GROUP_free> made(check(EC_GROUP_dup(curve), "EC_GROUP_dup"));
  check(EC_GROUP_set_generator(made.get(), &point_, EC_GROUP_get0_order(curve), BN_value_one()),
        "EC_GROUP_set_generator");
  check(EC_GROUP_precompute_mult(made.get(), new_bignum_context().get()), "tabulating a point");
  EC_GROUP* none = nullptr;
  if (!group_.compare_exchange_strong(none, made.get())) return;
  std::ignore = made.release();
  give_back.cancel();
}

EcPoint PointTable::times(const Number& scalar) const {
  if (group_ == nullptr && ++uses_ % kUsesBeforeMaking == 0) make_if_there_is_room();
  const EC_GROUP* group = group_;
  if (group == nullptr) return nullptr;
  return point_sum(*group, to_bignum(scalar.to_public_bytes()).get(), nullptr, nullptr);
}

}  // namespace qhsm
