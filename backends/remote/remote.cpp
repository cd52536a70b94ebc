#include "remote/remote.hpp"

#include "crypto/public_operations.hpp"
#include "hedged/hedged.hpp"
#include "threshold/client/call.hpp"
#include "threshold/client/enrolment.hpp"
#include "threshold/client/group_key_holder.hpp"
#include "threshold/wire/whole_messages.hpp"

namespace qhsm::client {
namespace {

// The search for large primes has no useful bound.
constexpr std::chrono::minutes kGenerationTime{10};

// A node's own backend may refuse a key or a parameter. Any other code of its choosing could make
// the application believe something false about its session or its buffers.
CK_RV code_for(const wire::Refusal& refusal) {
  switch (refusal.rv) {
    case CKR_ATTRIBUTE_VALUE_INVALID:
    case CKR_CURVE_NOT_SUPPORTED:
    case CKR_DATA_INVALID:
    case CKR_DATA_LEN_RANGE:
    case CKR_DOMAIN_PARAMS_INVALID:
    case CKR_KEY_SIZE_RANGE:
    case CKR_MECHANISM_PARAM_INVALID:
      return refusal.rv;
    default:
      return CKR_DEVICE_ERROR;
  }
}

// Returns if another try may help.
void fail_if_refused(const Call& call, Link& node) {
  if (call.final_refusals({&node}) > 0) call.fail(CKR_FUNCTION_REJECTED);
  const wire::Refusal* refusal = call.refusal_of(node);
  if (refusal != nullptr && refusal->reason != wire::Reason::busy) call.fail(code_for(*refusal));
}

class RemoteKey final : public KeyOnNodes {
 public:
  RemoteKey(std::shared_ptr<Client> client, const HeldKey& key)
      : client_(std::move(client)),
        id_(wire::from_cbor<KeyReference>(key.reference.expose()).id),
        public_(key.public_key) {}

  void rsa(KeyUse use, ByteView block, MutableBytes result) const override {
    const SecretBytes got =
        ask(use == KeyUse::sign ? "sign" : "decrypt",
            {.operation = use == KeyUse::sign ? wire::Operation::sign : wire::Operation::decrypt,
             .input = to_bytes(block)});
    Bytes image(block.size());
    require(
        got.size() == block.size() && public_.rsa(got.expose(), image) && same_bytes(image, block),
        CKR_DEVICE_ERROR, "the node gave a wrong RSA result");
    std::ranges::copy(got.expose(), result.begin());
  }

  void sign(const SignInput& input, MutableBytes signature) const override {
    const SecretBytes got = ask("sign", {.operation = wire::Operation::sign,
                                         .input = to_bytes(input.data),
                                         .context = to_bytes(input.context),
                                         .prehashed = input.prehashed});
    require(got.size() == signature.size() && public_.verify(input, got.expose()), CKR_DEVICE_ERROR,
            "the node gave a wrong signature");
    std::ranges::copy(got.expose(), signature.begin());
  }

  SecretBytes agree(ByteView peer) const override {
    SecretBytes got =
        ask("derive a secret", {.operation = wire::Operation::agree, .input = to_bytes(peer)});
    const PublicKey& key = public_.key();
    require(
        got.size() == (key.type == KeyType::dh ? key.modulus.size() : curve_info(key.curve).size),
        CKR_DEVICE_ERROR, "the node gave a secret of the wrong length");
    return got;
  }

 private:
  SecretBytes ask(std::string_view purpose, wire::UseWhole request) const {
    require(request.input.size() <= wire::kMaxMessageSize - 1024, CKR_DATA_LEN_RANGE,
            "a remote key signs less than 16 MiB");
    request.key = id_;
    for (Call call(*client_, purpose);; call.pause()) {
      Link& node = *client_->newest_links().front();
      call.ask(node, request);
      auto got = call.replies<wire::UseWhole>();
      if (!got.empty()) {
        node.credit();
        return std::move(got[0].reply);
      }
      fail_if_refused(call, node);
    }
  }

  const std::shared_ptr<Client> client_;
  const wire::ItemId id_;
  const PublicOperations public_;
};

class RemoteKeyHolder final : public GroupKeyHolder {
 public:
  using GroupKeyHolder::GroupKeyHolder;

  HeldKey generate(const KeySpec& spec, const KeyPolicy& policy) override {
    HeldKey key =
        create(wire::GenerateWhole{spec.domain, spec.bits, uses_of(policy)}, kGenerationTime);
    const PublicKey& made = key.public_key;
    require(made.type == spec.domain.type && made.curve == spec.domain.curve &&
                (made.type != KeyType::rsa || made.bits() == spec.bits),
            CKR_DEVICE_ERROR, "the node made another kind of key");
    return key;
  }

  HeldKey import(const KeyPair& pair, const KeyPolicy& policy) override {
    CborWriter encoded;
    write(encoded, pair);
    HeldKey key =
        create(wire::ImportWhole{encoded.take_secret(), uses_of(policy)}, client()->timeout());
    require(key.public_key == pair.public_key, CKR_DEVICE_ERROR, "the node stored another key");
    return key;
  }

  std::unique_ptr<PrivateKey> open(const HeldKey& key) override {
    return std::make_unique<RemoteKey>(client(), key);
  }

 private:
  // Sent once, since a repeat would make a second key.
  template <class Request>
  HeldKey create(const Request& request, Duration time) {
    client()->group().reread();
    Link& node = *client()->newest_links().front();
    Call call(*client(), "make the key");
    const Outcome reached = call.reach(node);
    call.extend(time);
    call.follow_up(reached, request);
    auto got = call.replies<Request>();
    if (got.empty()) {
      fail_if_refused(call, node);
      call.fail();
    }
    wire::KeyInfo& info = got[0].reply;
    return hold({.id = info.id}, checked_public_key(std::move(info.public_key)),
                std::move(info.padding_key));
  }

  // The node has the padding key, and gives it to those who may use the key.
  Bytes publish_padding_key(const HeldKey& /*key*/) override { return {}; }
  SecretBytes accept_shared(const wire::KeyInfo& info, ByteView /*published*/) override {
    require(checked_public_key(info.public_key) == info.public_key, CKR_DEVICE_ERROR,
            "its public key is malformed");
    return info.padding_key.clone();
  }
};

class RemoteBackend final : public GroupBackend {
 public:
  using GroupBackend::GroupBackend;

  bool offers(KeyType type, Curve curve, KeyUse use) const override {
    return HedgedBackend().offers(type, curve, use);
  }
  std::pair<unsigned, unsigned> key_bits(KeyType type) const override {
    return HedgedBackend().key_bits(type);
  }
  std::unique_ptr<KeyHolder> connect(std::shared_ptr<Vault> vault) override {
    return std::make_unique<RemoteKeyHolder>(log_in(*vault), vault);
  }
};

}  // namespace
}  // namespace qhsm::client

namespace qhsm {

constinit const BackendKind kRemoteBackend{
    .name = "remote",
    .options = client::kGroupOptions,
    .provision =
        [](std::string_view label, const BackendOptions& options) {
          return client::enrol(client::Keys::whole, label, options);
        },
    .load = [](ByteView settings) -> std::unique_ptr<Backend> {
      return std::make_unique<client::RemoteBackend>(settings);
    }};

}  // namespace qhsm
