#include "tpm/resident.hpp"

#include "crypto/hedge.hpp"
#include "crypto/public_operations.hpp"
#include "crypto/shield.hpp"
#include "tpm/root.hpp"
#include "tpm/session.hpp"

namespace qhsm::tpm {
namespace {

constexpr std::uint64_t kReferenceFormat = 1;

// The password is 256 random bits, so there is no guessing for lockout to limit.
constexpr TPMA_OBJECT kUses =
    TPMA_OBJECT_USERWITHAUTH | TPMA_OBJECT_NODA | TPMA_OBJECT_SIGN_ENCRYPT | TPMA_OBJECT_DECRYPT;

TPM2_ALG_ID algorithm_for(const PublicKey& key, unsigned bits) {
  if (key.type != KeyType::rsa) {
    require(key.curve == Curve::p256,
            key.curve == Curve::none ? CKR_ATTRIBUTE_VALUE_INVALID : CKR_CURVE_NOT_SUPPORTED,
            "a resident token holds only RSA-2048 and P-256 keys");
    return TPM2_ALG_ECC;
  }
  require(bits == kRsaBits, CKR_KEY_SIZE_RANGE, "a resident RSA key has 2048 bits");
  require(key.exponent.empty() || to_hex(without_leading_zeros(key.exponent)) == "010001",
          CKR_ATTRIBUTE_VALUE_INVALID, "a resident RSA key has the public exponent 65537");
  return TPM2_ALG_RSA;
}

SecretBytes new_secret(std::string_view purpose, ByteView hedged_by = {}) {
  SecretBytes secret(kDigestSize);
  hedge(purpose, hedged_by, {}, secret.expose_for_write());
  return secret;
}

SecretBytes rsa_in_tpm(Chip& chip, Session& session, const LoadedObject& key, ByteView block) {
  const auto input = sized<TPM2B_PUBLIC_KEY_RSA>(block);
  const TPMT_RSA_DECRYPT no_padding{TPM2_ALG_NULL};
  chip.call(Tss2_Sys_RSA_Decrypt_Prepare, key.handle.get(), &input, &no_padding, nullptr);
  session.execute(key, Conceal::response);
  Wiped<TPM2B_PUBLIC_KEY_RSA> output;
  chip.call(Tss2_Sys_RSA_Decrypt_Complete, &output);
  SecretBytes result(block.size());
  write_padded(view_of(output), result.expose_for_write());
  return result;
}

// Returns r, then s.
SecretBytes ecdsa_in_tpm(Chip& chip, Session& session, const LoadedObject& key, ByteView digest) {
  // FIPS 186 keeps the leftmost bits of a long digest; a TPM takes only the size of a known hash.
  TPM2B_DIGEST fitted{.size = kDigestSize};
  write_padded(digest.first(std::min(digest.size(), kDigestSize)), {fitted.buffer, kDigestSize});
  const TPMT_SIG_SCHEME scheme{TPM2_ALG_ECDSA, {.ecdsa = {TPM2_ALG_SHA256}}};
  const TPMT_TK_HASHCHECK no_ticket{TPM2_ST_HASHCHECK, TPM2_RH_NULL};
  chip.call(Tss2_Sys_Sign_Prepare, key.handle.get(), &fitted, &scheme, &no_ticket);
  session.execute(key, Conceal::command);
  TPMT_SIGNATURE made{};
  chip.call(Tss2_Sys_Sign_Complete, &made);
  require(made.sigAlg == TPM2_ALG_ECDSA, CKR_DEVICE_ERROR, "the TPM's signature is not ECDSA");
  SecretBytes pair(2 * kDigestSize);
  write_padded(view_of(made.signature.ecdsa.signatureR),
               pair.expose_for_write().first(kDigestSize));
  write_padded(view_of(made.signature.ecdsa.signatureS), pair.expose_for_write().last(kDigestSize));
  return pair;
}

SecretBytes private_area(TPM2_ALG_ID type, const KeyPair& pair, ByteView password) {
  Wiped<TPM2B_SENSITIVE> area;
  area.sensitiveArea.sensitiveType = type;
  assign(area.sensitiveArea.authValue, password);
  if (type == TPM2_ALG_ECC) {
    assign(area.sensitiveArea.sensitive.ecc, pair.secret.expose());
  } else {
    require(pair.p.size() == kRsaBits / 16 && pair.q.size() == pair.p.size(),
            CKR_ATTRIBUTE_VALUE_INVALID, "a resident RSA key has primes of equal size");
    assign(area.sensitiveArea.sensitive.rsa, pair.p.expose());
  }
  return marshal(Tss2_MU_TPM2B_SENSITIVE_Marshal, area);
}

StoredObject import_under(Chip& chip, const LoadedObject& root, const TPMT_PUBLIC& key,
                          const SecretBytes& secret) {
  const Seed seed = share_seed(public_key_of(root.public_area), "DUPLICATE", secret.expose());
  const auto duplicate =
      sized<TPM2B_PRIVATE>(wrap_for(name_of(key), seed.value.expose(), secret.clone()));
  const TPM2B_PUBLIC in{.publicArea = key};
  const TPMT_SYM_DEF_OBJECT no_inner_wrapper{TPM2_ALG_NULL};
  Session session(chip, root, TPM2_SE_HMAC, {}, secret.expose());
  chip.call(Tss2_Sys_Import_Prepare, root.handle.get(), nullptr, &in, &duplicate, &seed.encrypted,
            &no_inner_wrapper);
  session.execute(root, Conceal::nothing);
  TPM2B_PRIVATE wrapped{};
  chip.call(Tss2_Sys_Import_Complete, &wrapped);
  return {key, to_bytes(view_of(wrapped))};
}

class ResidentKey final : public PrivateKey {
 public:
  ResidentKey(Settings settings, const HeldKey& key)
      : settings_(std::move(settings)), public_(key.public_key) {
    CborReader in(key.reference.expose());
    in.array_of(4);
    require(in.uint() == kReferenceFormat, CKR_DEVICE_ERROR, "a TPM key has an unknown format");
    made_here_ = same_bytes(in.bytes(), settings_.root_name);
    password_ = Shielded(in.bytes());
    stored_ = read_object(in);
    in.finish();
  }

  void rsa(KeyUse /*use*/, ByteView block, MutableBytes result) const override {
    const WipeScope wipe;
    const SecretBytes power = use([&](Chip& chip, Session& session, const LoadedObject& key) {
      return rsa_in_tpm(chip, session, key, block);
    });
    Bytes back(block.size());
    require(public_.rsa(power.expose(), back) && same_secret(back, block), CKR_DEVICE_ERROR,
            "the TPM's RSA result is wrong");
    std::ranges::copy(power.expose(), result.begin());
  }

  void sign(const SignInput& input, MutableBytes signature) const override {
    const SecretBytes pair = use([&](Chip& chip, Session& session, const LoadedObject& key) {
      return ecdsa_in_tpm(chip, session, key, input.data);
    });
    require(public_.verify(input, pair.expose()), CKR_DEVICE_ERROR, "the TPM's signature is wrong");
    std::ranges::copy(pair.expose(), signature.begin());
  }

  SecretBytes agree(ByteView peer) const override {
    return use([&](Chip& chip, Session& session, const LoadedObject& key) {
      return agree_in_tpm(chip, session, key, peer);
    });
  }

  KeyPair reveal() const override {
    fail(CKR_KEY_UNEXTRACTABLE, "a resident key cannot leave its TPM");
  }

 private:
  using Operation = std::function<SecretBytes(Chip&, Session&, const LoadedObject& key)>;

  SecretBytes use(const Operation& operation) const {
    require(made_here_, CKR_DEVICE_ERROR, "this key is resident in another TPM");
    const WipeScope wipe;
    return from_tpm(settings_, [&](Chip& chip, const LoadedObject& root) {
      const LoadedObject key = load(chip, root, stored_);
      Session session(chip, root, TPM2_SE_HMAC, Unshielded(password_).expose());
      return operation(chip, session, key);
    });
  }

  Settings settings_;
  PublicOperations public_;
  bool made_here_;
  Shielded password_;
  StoredObject stored_;
};

class ResidentKeyHolder final : public KeyHolder {
 public:
  explicit ResidentKeyHolder(Settings settings) : settings_(std::move(settings)) {}

  HeldKey generate(const KeySpec& spec, const KeyPolicy& /*policy*/) override {
    const TPMT_PUBLIC wanted =
        object_template(algorithm_for(spec.domain, spec.bits), kBornInTpm | kUses);
    const SecretBytes password = new_secret("tpm key password");
    HeldKey key = hold(password, [&](Chip& chip, const LoadedObject& root) {
      return create(chip, root, wanted, password.expose());
    });
    if (wanted.type == TPM2_ALG_RSA) key.padding_key = new_secret("padding key");
    return key;
  }

  HeldKey import(const KeyPair& pair, const KeyPolicy& /*policy*/) override {
    TPMT_PUBLIC area =
        object_template(algorithm_for(pair.public_key, pair.public_key.bits()), kUses);
    set_public_key(area, pair.public_key);
    const SecretBytes password = new_secret("tpm key password", pair.secret.expose());
    const SecretBytes secret = private_area(area.type, pair, password.expose());
    HeldKey key = hold(password, [&](Chip& chip, const LoadedObject& root) {
      return import_under(chip, root, area, secret);
    });
    key.padding_key = padding_key_of(pair);
    return key;
  }

  std::unique_ptr<PrivateKey> open(const HeldKey& key) override {
    return std::make_unique<ResidentKey>(settings_, key);
  }

 private:
  HeldKey hold(const SecretBytes& password,
               const std::function<StoredObject(Chip&, const LoadedObject&)>& make) const {
    const WipeScope wipe;
    const StoredObject stored = from_tpm(settings_, make);
    CborWriter out;
    out.array(4).uint(kReferenceFormat).bytes(settings_.root_name).bytes(password.expose());
    write(out, stored);
    return {public_key_of(stored.public_area), out.take_secret()};
  }

  Settings settings_;
};

}  // namespace

std::unique_ptr<KeyHolder> resident_key_holder(const Settings& settings) {
  return std::make_unique<ResidentKeyHolder>(settings);
}

}  // namespace qhsm::tpm
