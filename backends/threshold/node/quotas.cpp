#include "threshold/node/quotas.hpp"

#include <utility>

#include "threshold/wire/codec.hpp"

namespace qhsm::node {
namespace {

constexpr std::uint64_t kNanosPerMilli = 1'000'000;
constexpr std::uint64_t kNanosPerSecond = 1'000'000'000;

struct Bucket {
  Bytes subject;
  std::uint64_t full_at = 0;

  static auto fields(auto& m) { return std::tie(m.subject, m.full_at); }
};

}  // namespace

Quotas::Quotas(ByteView saved) {
  if (saved.empty()) return;
  for (const Bucket& bucket : wire::from_cbor<std::vector<Bucket>>(saved)) {
    full_at_.emplace(text_of(bucket.subject), bucket.full_at);
  }
}

std::optional<std::uint64_t> Quotas::charged(const Limit& limit, double cost, std::uint64_t now) {
  if (limit.quota == nullptr) return 0;
  const std::uint64_t window = limit.quota->seconds * kNanosPerSecond;
  std::uint64_t full_at = now;
  if (const auto found = full_at_.find(text_of(limit.subject)); found != full_at_.end()) {
    // A clock that has stepped back, or a shorter window, leaves a bucket no worse than empty.
    full_at = found->second = std::clamp(found->second, now, now + window);
  }
  const double refill = static_cast<double>(window) * cost / limit.quota->operations;
  full_at += std::max<std::uint64_t>(static_cast<std::uint64_t>(refill), 1);
  if (full_at > now + window) return std::nullopt;
  return full_at;
}

bool Quotas::take(Limit client, Limit key, double cost, Millis now) {
  if (client.quota == nullptr && key.quota == nullptr) return true;
  const std::scoped_lock lock(mutex_);
  const auto for_client = charged(client, cost, now * kNanosPerMilli);
  const auto for_key = charged(key, cost, now * kNanosPerMilli);
  if (!for_client || !for_key) return false;
  if (client.quota != nullptr) full_at_[std::string(text_of(client.subject))] = *for_client;
  if (key.quota != nullptr) full_at_[std::string(text_of(key.subject))] = *for_key;
  changed_ = true;
  return true;
}

std::optional<Bytes> Quotas::snapshot(Millis now) {
  std::vector<Bucket> buckets;
  {
    const std::scoped_lock lock(mutex_);
    if (!std::exchange(changed_, false)) return std::nullopt;
    std::erase_if(full_at_, [&](const auto& each) { return each.second <= now * kNanosPerMilli; });
    for (const auto& [subject, full_at] : full_at_) {
      buckets.push_back({to_bytes(bytes_of(subject)), full_at});
    }
  }
  return wire::to_cbor(buckets);
}

}  // namespace qhsm::node
