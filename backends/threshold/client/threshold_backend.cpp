#include "threshold/client/threshold_backend.hpp"

#include "crypto/hash.hpp"
#include "crypto/hedge.hpp"
#include "crypto/public_operations.hpp"
#include "threshold/client/any_k.hpp"
#include "threshold/client/enrolment.hpp"
#include "threshold/client/fixed_set.hpp"
#include "threshold/client/group_key_holder.hpp"
#include "threshold/client/new_key.hpp"
#include "threshold/protocol/dealing_group.hpp"
#include "threshold/protocol/frost.hpp"

namespace qhsm::client {
namespace {

using threshold::kMaxSplitRsaBits;
using threshold::kMinSplitRsaBits;

constexpr std::size_t kPaddingKeySize = 32;

class SplitKey final : public KeyOnNodes {
 public:
  SplitKey(std::shared_ptr<Client> client, std::shared_ptr<Epochs> epochs, const HeldKey& key)
      : client_(std::move(client)),
        epochs_(std::move(epochs)),
        public_key_(key.public_key),
        reference_(to_bytes(key.reference.expose())) {}

  void rsa(KeyUse use, ByteView block, MutableBytes result) const override {
    apply_rsa(*client_, record(), block, use == KeyUse::decrypt, result);
  }

  void sign(const SignInput& input, MutableBytes signature) const override {
    if (public_key_.type == KeyType::ec) {
      std::ranges::copy(sign_ecdsa(*client_, record(), *epochs_, input.data), signature.begin());
      return;
    }
    require(input.context.empty() && !input.prehashed, CKR_MECHANISM_PARAM_INVALID,
            "a split Ed25519 key takes no context and no prehash");
    require(input.data.size() <= threshold::kMaxFrostMessage, CKR_DATA_LEN_RANGE,
            "a split Ed25519 key signs at most 1 MiB");
    std::ranges::copy(sign_ed25519(*client_, record(), input.data), signature.begin());
  }

  SecretBytes agree(ByteView peer) const override {
    return client::agree(*client_, record(), peer);
  }

 private:
  // Not before the first use, since consumers open every key.
  TrackedRecord& record() const {
    const std::lock_guard lock(mutex_);
    if (!record_) {
      const auto reference = wire::from_cbor<KeyReference>(reference_);
      auto tracked = std::make_unique<TrackedRecord>(reference.id, public_key_);
      if (reference.first_record) tracked->restore(*client_, *reference.first_record);
      record_ = std::move(tracked);
    }
    return *record_;
  }

  const std::shared_ptr<Client> client_;
  const std::shared_ptr<Epochs> epochs_;
  const PublicKey public_key_;
  const Bytes reference_;
  mutable std::mutex mutex_;
  mutable std::unique_ptr<TrackedRecord> record_;
};

// RSA-KEM to the key itself, so that only who may decrypt with it learns its padding key: a node
// that knew it could tell made-up plaintexts from real ones.
void mask_padding_key(const SecretBytes& kem_secret, ByteView in, MutableBytes out) {
  SecretArray<kPaddingKeySize> mask;
  hmac(Hash::sha256, kem_secret.expose(), bytes_of("qhsm padding key"), mask.expose_for_write());
  std::ranges::transform(in, mask.expose(), out.begin(), std::bit_xor<std::uint8_t>());
}

class SplitKeyHolder final : public GroupKeyHolder {
 public:
  using GroupKeyHolder::GroupKeyHolder;

  HeldKey generate(const KeySpec& spec, const KeyPolicy& policy) override {
    const threshold::Uses uses = uses_of(policy);
    if (spec.domain.type == KeyType::rsa) {
      require(spec.bits >= kMinSplitRsaBits && spec.bits <= kMaxSplitRsaBits, CKR_KEY_SIZE_RANGE,
              "a split RSA key has 1024 to 4096 bits");
      return import(generate_key_pair(spec), policy);
    }
    return create({}, [&](const threshold::Membership& members) {
      return threshold::propose_key(members, client()->identity().key(), uses, spec.domain.curve,
                                    unix_time_ms(), hedge);
    });
  }

  HeldKey import(const KeyPair& pair, const KeyPolicy& policy) override {
    const threshold::Uses uses = uses_of(policy);
    return create(padding_key_of(pair), [&](const threshold::Membership& members) {
      return threshold::split_key(members, client()->identity().key(), uses, pair, unix_time_ms(),
                                  hedge);
    });
  }

  std::unique_ptr<PrivateKey> open(const HeldKey& key) override {
    return std::make_unique<SplitKey>(client(), epochs_, key);
  }

 private:
  HeldKey create(SecretBytes padding_key, const PlanCreation& plan) {
    const threshold::CertifiedRecord made = create_key(*client(), *epochs_, plan);
    return hold({.id = made.record.id, .first_record = made}, made.record.key().public_key,
                std::move(padding_key));
  }

  Bytes publish_padding_key(const HeldKey& key) override {
    if (key.public_key.type != KeyType::rsa) return {};
    const std::size_t size = key.public_key.modulus.size();
    SecretBytes secret(size);
    hedge("padding key capsule", key.padding_key.expose(), {},
          secret.expose_for_write().subspan(1));
    Bytes published(size + kPaddingKeySize);
    require(PublicOperations(key.public_key).rsa(secret.expose(), std::span(published).first(size)),
            CKR_GENERAL_ERROR, "the capsule's secret is not below the modulus");
    mask_padding_key(secret, key.padding_key.expose(), std::span(published).subspan(size));
    return published;
  }

  SecretBytes accept_shared(const wire::KeyInfo& info, ByteView published) override {
    require(info.record && info.record->record.key().owner == info.owner, CKR_DEVICE_ERROR,
            "its record is missing or names another owner");
    TrackedRecord record(info.id, info.public_key);
    record.restore(*client(), *info.record);
    require(record.current() != nullptr, CKR_DEVICE_ERROR, "its group file is unknown");
    if (info.public_key.type != KeyType::rsa) return {};

    // Even for a key that was made only to sign: its owner can turn CKA_DECRYPT on later.
    SecretBytes padding_key(kPaddingKeySize);
    const std::size_t size = info.public_key.modulus.size();
    require(
        published.size() == size + kPaddingKeySize &&
            std::ranges::lexicographical_compare(published.first(size), info.public_key.modulus),
        CKR_DEVICE_ERROR, "its padding key is malformed");
    SecretBytes secret(size);
    apply_rsa(*client(), record, published.first(size), true, secret.expose_for_write());
    mask_padding_key(secret, published.subspan(size), padding_key.expose_for_write());
    return padding_key;
  }

  const std::shared_ptr<Epochs> epochs_ = std::make_shared<Epochs>();
};

class ThresholdBackend final : public GroupBackend {
 public:
  using GroupBackend::GroupBackend;

  bool offers(KeyType type, Curve curve, KeyUse use) const override {
    return threshold::offers(*group().history()->membership(), type, curve,
                             {.sign = use == KeyUse::sign,
                              .decrypt = use == KeyUse::decrypt,
                              .agree = use == KeyUse::agree});
  }

  std::pair<unsigned, unsigned> key_bits(KeyType type) const override {
    if (type == KeyType::rsa) return {kMinSplitRsaBits, kMaxSplitRsaBits};
    if (type == KeyType::ec) return {curve_info(Curve::p256).bits, curve_info(Curve::p384).bits};
    return {curve_info(Curve::ed25519).bits, curve_info(Curve::ed25519).bits};
  }

  std::unique_ptr<KeyHolder> connect(std::shared_ptr<Vault> vault) override {
    return std::make_unique<SplitKeyHolder>(log_in(*vault), vault);
  }
};

}  // namespace
}  // namespace qhsm::client

namespace qhsm {

constinit const BackendKind kThresholdBackend{
    .name = "threshold",
    .options = client::kGroupOptions,
    .provision =
        [](std::string_view label, const BackendOptions& options) {
          return client::enrol(client::Keys::split, label, options);
        },
    .load = [](ByteView settings) -> std::unique_ptr<Backend> {
      return std::make_unique<client::ThresholdBackend>(settings);
    }};

}  // namespace qhsm
