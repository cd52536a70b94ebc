#include "threshold/wire/order.hpp"

#include <fmt/core.h>

#include "crypto/hedge.hpp"
#include "threshold/protocol/codec.hpp"
#include "threshold/wire/codec.hpp"

namespace qhsm::wire {
namespace {

Bytes signed_form(const Order& order) {
  return std::apply([](const auto&... items) { return labelled("qhsm order 1", items...); },
                    Order::signed_fields(order));
}

void expect(bool holds, std::string_view why) {
  if (!holds) throw Error(CKR_DATA_INVALID, fmt::format("the order {}", why));
}

}  // namespace

std::string_view name_of(Action action) {
  static constexpr std::array kNames{"refresh", "reshare",  "restore",
                                     "purge",   "unretire", "backup"};
  static_assert(kNames.size() == static_cast<std::size_t>(Action::last) + 1);
  return kNames.at(static_cast<std::size_t>(action));
}

Order draft_order(Action action, const GroupFile& group, Millis now, Millis life) {
  Order order{.action = action,
              .group = hash_of(group),
              .nodes = group.node_identities(),
              .issued = now,
              .expires = now + life};
  random_bytes("order nonce", order.nonce);
  return order;
}

void endorse(Order& order, const Identity& admin) {
  endorse(order.signatures, signed_form(order), admin);
}

unsigned count_endorsements(const Order& order, const GroupFile& group) {
  return count_endorsements(order.signatures, signed_form(order), group);
}

Digest hash_of(const Order& order) { return threshold::sha512(signed_form(order)); }

void check_order(const Order& order, const GroupFile& group) {
  expect(order.group == hash_of(group) && order.nodes == group.node_identities(),
         fmt::format("is not for generation {} of this group", group.generation));
  expect(order.issued < order.expires && order.expires - order.issued <= kMaxOrderLife,
         "must expire within 31 days of its issue");
  if (order.action == Action::purge || order.action == Action::unretire) {
    expect(!order.keys.empty() && order.keys.size() <= kMaxOrderKeys, "must name 1 to 256 keys");
  } else {
    expect(order.keys.empty(), "cannot name keys");
  }
  expect(order.stand_ins.size() <= (order.action == Action::restore ? threshold::kMaxNodes : 0),
         "names too many stand-ins");
  expect(order.signatures.size() <= kMaxAdmins, "has too many signatures");
  const unsigned signers = count_endorsements(order, group);
  expect(signers >= group.quorum,
         fmt::format("has {} valid signatures of admins and needs {}", signers, group.quorum));
}

void check_order_time(const Order& order, Millis now) {
  expect(now < order.expires, "has expired");
  expect(order.issued <= now + kMaxClockSkew, "was issued in the future: check the clocks");
}

}  // namespace qhsm::wire
