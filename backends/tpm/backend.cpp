#include "tpm/backend.hpp"

#include "hedged/hedged.hpp"
#include "tpm/guard.hpp"
#include "tpm/objects.hpp"
#include "tpm/resident.hpp"

namespace qhsm::tpm {
namespace {

class SealedBackend final : public HedgedBackend {
 public:
  explicit SealedBackend(const Settings& settings) : guard_(settings) {}

  UnlockGuard* unlock_guard() override { return &guard_; }

  std::vector<Fact> facts() const override {
    std::vector<Fact> facts = guard_.facts();
    std::ranges::move(HedgedBackend::facts(), std::back_inserter(facts));
    return facts;
  }

 private:
  Guard guard_;
};

class ResidentBackend final : public Backend {
 public:
  explicit ResidentBackend(const Settings& settings) : settings_(settings), guard_(settings) {}

  bool offers(KeyType type, Curve curve, KeyUse use) const override {
    if (type == KeyType::rsa) return use != KeyUse::agree;
    return type == KeyType::ec && (curve == Curve::none || curve == Curve::p256) &&
           use != KeyUse::decrypt;
  }

  std::pair<unsigned, unsigned> key_bits(KeyType type) const override {
    const unsigned bits = type == KeyType::rsa ? kRsaBits : curve_info(Curve::p256).bits;
    return {bits, bits};
  }

  bool can_export() const override { return false; }
  UnlockGuard* unlock_guard() override { return &guard_; }

  std::vector<Fact> facts() const override {
    std::vector<Fact> facts = guard_.facts();
    facts.push_back({"resident", "yes"});
    return facts;
  }

  std::unique_ptr<KeyHolder> connect(std::shared_ptr<Vault> /*vault*/) override {
    return resident_key_holder(settings_);
  }

 private:
  Settings settings_;
  Guard guard_;
};

Provisioned provision(std::string_view /*label*/, const BackendOptions& options) {
  auto [settings, notices] = bind({.pcrs = parse_pcrs(kDefaultPcrs),
                                   .resident = options.contains("resident"),
                                   .unattended = options.contains("unattended")},
                                  options);
  if (settings.resident) {
    notices.push_back({"resident_keys",
                       "warning: private keys end with this TPM; no recovery key or backup can "
                       "bring them to another"});
  }
  return {.settings = encode(settings), .notices = std::move(notices)};
}

std::unique_ptr<Backend> load_backend(ByteView encoded) {
  const Settings settings = decode_settings(encoded);
  if (settings.resident) return std::make_unique<ResidentBackend>(settings);
  return std::make_unique<SealedBackend>(settings);
}

constexpr BackendOption kOptions[] = {
    {"tcti", "STRING", "Where the TPM is (default: device:/dev/tpmrm0)"},
    {"pcrs", "LIST", "The PCRs to bind to, each as N or N=HEX, or none (default: 0,7)"},
    {"resident", "", "Make and use private keys inside the TPM; nothing can recover them"},
};

}  // namespace
}  // namespace qhsm::tpm

constinit const qhsm::BackendKind qhsm::kTpmBackend = {"tpm", tpm::kOptions, tpm::provision,
                                                       tpm::load_backend};
