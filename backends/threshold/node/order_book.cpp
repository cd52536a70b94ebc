#include "threshold/node/order_book.hpp"

#include <fmt/core.h>

#include "threshold/node/refused.hpp"

namespace qhsm::node {
namespace {

constexpr auto kLongestRefresh = 1h;

}  // namespace

OrderBook::OrderBook(Core& core) : core_(core) {
  core.rows.read(Table::spent_orders, [this](ByteView key, ByteView value) {
    spent_[wire::from_cbor<Digest>(key)] = wire::from_cbor<Millis>(value);
  });
}

void OrderBook::check(const wire::Order& order) const {
  wire::check_order(order, core_.authority.policy()->file());
  wire::check_order_time(order, unix_time_ms());
}

void OrderBook::check_fresh(const wire::Order& order) const {
  check(order);
  const Digest hash = hash_of(order);
  refuse_unless(!spent_.contains(hash), Reason::invalid, "the order has been used already");
  refuse_unless(!running_.contains(hash), Reason::busy, "the order is being carried out");
}

void OrderBook::spend(const wire::Order& order) {
  // They are kept well past their expiry, in case the clock steps back.
  const Millis now = unix_time_ms();
  std::erase_if(spent_, [&](const auto& each) {
    if (each.second + wire::kMaxOrderLife >= now) return false;
    core_.rows.defer({Table::spent_orders, wire::to_cbor(each.first), std::nullopt});
    return true;
  });
  const Digest hash = hash_of(order);
  if (!spent_.emplace(hash, order.expires).second) return;
  core_.rows.defer({Table::spent_orders, wire::to_cbor(hash), wire::to_secret_cbor(order.expires)});
}

void OrderBook::set_running(const wire::Order& order, bool running) {
  if (running) {
    running_.insert(hash_of(order));
  } else {
    running_.erase(hash_of(order));
  }
}

bool OrderBook::allows(const wire::Order& order, wire::Action action) {
  if (order.action != action) return false;
  try {
    check(order);
  } catch (const Error&) {
    return false;
  }
  const Digest hash = hash_of(order);
  if (running_.contains(hash)) return true;
  // A refresh order must not be replayed to each node in turn, or by a node for as long as it is in
  // force. The other two may have to be repeated, and can move each key only once.
  const bool single_use = action == wire::Action::refresh;
  if (const auto first = first_relayed_.find(hash); first != first_relayed_.end()) {
    return !single_use || Clock::now() < first->second + kLongestRefresh;
  }
  if (single_use && spent_.contains(hash)) return false;
  first_relayed_[hash] = Clock::now();
  core_.audit.record("another node", "order", summary_of(order, *core_.authority.policy()));
  if (single_use) spend(order);
  return true;
}

std::string summary_of(const wire::Order& order, const Policy& policy) {
  std::string text = fmt::format("{} order={}", name_of(order.action), short_hex(hash_of(order)));
  for (const wire::Admin& admin : policy.file().admins) {
    const auto found = std::ranges::find(order.signatures, admin.key, &wire::Endorsement::admin);
    if (found == order.signatures.end()) continue;
    // An order that has its quorum may carry forged signatures besides.
    wire::Order alone = order;
    alone.signatures = {*found};
    if (count_endorsements(alone, policy.file()) == 1) text += " admin=" + short_hex(admin.key);
  }
  return text;
}

}  // namespace qhsm::node
