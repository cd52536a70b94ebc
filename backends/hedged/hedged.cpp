#include "hedged/hedged.hpp"

#include <algorithm>
#include <climits>

#include "crypto/hidden_pages.hpp"
#include "crypto/modexp.hpp"
#include "crypto/wipe_scope.hpp"
#include "hedged/local_key.hpp"

namespace qhsm {
namespace {

bool can_do(KeyType type, KeyUse use) {
  switch (use) {
    case KeyUse::sign:
      return type != KeyType::dh && type != KeyType::montgomery;
    case KeyUse::decrypt:
      return type == KeyType::rsa;
    case KeyUse::agree:
      return type == KeyType::dh || type == KeyType::ec || type == KeyType::montgomery;
  }
  return false;
}

const char* describe(HiddenPages::Kind kind) {
  switch (kind) {
    case HiddenPages::Kind::secret:
      return "in secret memory (memfd_secret)";
    case HiddenPages::Kind::locked:
      return "in locked memory";
    default:
      return "warning: may be swapped out; raise the limit on locked memory (ulimit -l)";
  }
}

}  // namespace

HeldKey HedgedKeyHolder::generate(const KeySpec& spec, const KeyPolicy& policy) {
  const WipeScope wipe_stack;
  return import(generate_key_pair(spec), policy);
}

HeldKey HedgedKeyHolder::import(const KeyPair& pair, const KeyPolicy& /*policy*/) {
  const WipeScope wipe_stack;
  CborWriter encoded;
  write(encoded, pair);
  return {pair.public_key, encoded.take_secret(), padding_key_of(pair)};
}

std::unique_ptr<PrivateKey> HedgedKeyHolder::open(const HeldKey& key) {
  const WipeScope wipe_stack;
  return open_local_key(key.reference.expose());
}

bool HedgedBackend::offers(KeyType type, Curve curve, KeyUse use) const {
  return can_do(type, use) && (curve == Curve::none || curve_info(curve).type == type);
}

std::pair<unsigned, unsigned> HedgedBackend::key_bits(KeyType type) const {
  unsigned least = UINT_MAX, greatest = 0;
  for (const CurveInfo& curve : all_curves()) {
    if (curve.type != type) continue;
    least = std::min(least, curve.bits);
    greatest = std::max(greatest, curve.bits);
  }
  if (greatest == 0) return {kMinModulusBits, kMaxModulusBits};
  return {least, greatest};
}

std::vector<Fact> HedgedBackend::facts() const {
  return {{"modexp", std::string(modexp_name())}, {"cache key", describe(HiddenPages(1).kind())}};
}

std::unique_ptr<KeyHolder> HedgedBackend::connect(std::shared_ptr<Vault> /*vault*/) {
  return std::make_unique<HedgedKeyHolder>();
}

constinit const BackendKind kHedgedBackend{
    .name = "hedged",
    .provision = [](std::string_view, const BackendOptions&) { return Provisioned{}; },
    .load = [](ByteView) -> std::unique_ptr<Backend> { return std::make_unique<HedgedBackend>(); },
};

}  // namespace qhsm
