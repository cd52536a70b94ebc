#include "tpm/provisioning/provisioning.hpp"

#include <sodium/crypto_aead_chacha20poly1305.h>

#include "crypto/hedge.hpp"
#include "crypto/sodium.hpp"
#include "tpm/root.hpp"

namespace qhsm::tpm {
namespace {

// Without USERWITHAUTH it decrypts only under its policy. Its empty password serves for activating
// a credential, and cannot move it.
constexpr TPMA_OBJECT kBindingAttributes = kBornInTpm | TPMA_OBJECT_DECRYPT | TPMA_OBJECT_NODA;

// Each key encrypts one message.
constexpr std::uint8_t kNonce[crypto_aead_chacha20poly1305_ietf_NPUBBYTES] = {};
constexpr std::size_t kTagSize = crypto_aead_chacha20poly1305_ietf_ABYTES;

[[noreturn]] void refuse(const std::string& why) { throw Error(CKR_DATA_INVALID, why); }

void check_attributes(const TPMT_PUBLIC& key) {
  const TPMA_OBJECT attributes = key.objectAttributes;
  if ((attributes & kStaysInTpm) != kStaysInTpm) refuse("the binding key could leave its TPM");
  if ((attributes & kBornInTpm) != kBornInTpm) refuse("the binding key was made outside its TPM");
  if ((attributes & TPMA_OBJECT_USERWITHAUTH) != 0) {
    refuse("the binding key can be used with a password, in any boot state");
  }
  if (key.type != TPM2_ALG_ECC || attributes != kBindingAttributes) {
    refuse("the binding key is not a P-256 key for decryption alone");
  }
}

void check_policy(const Request& request, const Pcrs& expected) {
  if (same_bytes(view_of(request.binding_key.public_area.authPolicy), pcr_policy(expected))) return;
  if (const Pcrs wrong = differing(expected, request.claimed); !wrong.empty()) {
    refuse("the binding key is not tied to the expected value of " + named(wrong));
  }
  if (const Pcrs further = differing(request.claimed, expected); !further.empty()) {
    refuse("the binding key is also tied to " + named(further) + ": say what value you expect");
  }
  refuse("the binding key's policy is not that of the PCR values that the request claims");
}

Digest bundle_key(const Bundle& bundle, ByteView credential, ByteView shared) {
  start_sodium();
  Digest key;
  kdf_a(credential, "qhsm provisioning bundle", shared, sha256({header_of(bundle)}),
        key.expose_for_write());
  return key;
}

Digest open_key(Chip& chip, const LoadedObject& root, const Bundle& bundle) try {
  const SecretBytes credential = [&] {
    const LoadedObject endorsement = endorsement_key(chip);
    if (endorsement.name != bundle.endorsement_name) refuse("the bundle was made for another TPM");
    return activate_credential(chip, root, load(chip, root, bundle.binding_key), endorsement,
                               bundle.credential);
  }();
  const LoadedObject binding_key = load(chip, root, bundle.binding_key);
  Session session(chip, root, TPM2_SE_POLICY);
  if (const Pcrs changed = satisfy_pcr_policy(chip, session, bundle.pcrs); !changed.empty()) {
    refuse("the boot state differs from the one that the bundle was made for in " + named(changed));
  }
  const SecretBytes shared = agree_in_tpm(chip, session, binding_key, bundle.owner_point);
  return bundle_key(bundle, credential.expose(), shared.expose());
} catch (const Refusal& refusal) {
  // Some TPMs, swtpm among them, report a seed that they cannot decrypt as their own failure.
  if (!refusal.blames_input() && !refusal.is(TPM2_RC_FAILURE)) throw;
  refuse(std::string("the bundle was altered, or its binding key is not in this TPM: ") +
         refusal.what());
}

}  // namespace

Request make_request(const Settings& token, ByteView certificate) {
  if (token.pcrs.empty()) refuse("the token is bound to no PCR, so it has no boot state to attest");
  const TPMT_PUBLIC key = object_template(TPM2_ALG_ECC, kBindingAttributes, pcr_policy(token.pcrs));
  return from_tpm(token, [&](Chip& chip, const LoadedObject& root) {
    return Request{
        certificate.empty() ? stored_endorsement_certificate(chip) : to_bytes(certificate),
        create(chip, root, key), token.pcrs};
  });
}

Bytes endorsement_name(const Settings& token) {
  return from_tpm(token,
                  [](Chip& chip, const LoadedObject&) { return endorsement_key(chip).name; });
}

AttestedTarget::AttestedTarget(Request request, const Expectation& expected)
    : request_(std::move(request)), pcrs_(expected.pcrs) {
  endorsement_name_ = verified_endorsement_name(request_.certificate, expected.authorities);
  if (expected.endorsement_name && *expected.endorsement_name != endorsement_name_) {
    refuse("the request is from another TPM, whose endorsement key is " +
           to_hex(endorsement_name_));
  }
  check_attributes(request_.binding_key.public_area);
  check_policy(request_, pcrs_);
}

Bundle AttestedTarget::seal(ByteView content) const {
  const TPMT_PUBLIC& binding_key = request_.binding_key.public_area;
  const Bytes name = name_of(binding_key);
  Digest credential;
  hedge("tpm credential", content, {name}, credential.expose_for_write());
  const Agreement agreement = agree_with(public_key_of(binding_key), credential.expose());
  Bundle bundle{.endorsement_name = endorsement_name_,
                .binding_key = request_.binding_key,
                .pcrs = pcrs_,
                .credential = make_credential(request_.certificate, name, credential.expose()),
                .owner_point = agreement.our_point,
                .ciphertext = Bytes(content.size() + kTagSize)};
  const Digest key = bundle_key(bundle, credential.expose(), agreement.shared.expose());
  crypto_aead_chacha20poly1305_ietf_encrypt(bundle.ciphertext.data(), nullptr, content.data(),
                                            content.size(), nullptr, 0, nullptr, kNonce,
                                            key.expose().data());
  return bundle;
}

SecretBytes open_bundle(const Settings& token, const Bundle& bundle) {
  if (bundle.ciphertext.size() < kTagSize) refuse("the bundle was altered: it has no content");
  const Digest key = from_tpm(
      token, [&](Chip& chip, const LoadedObject& root) { return open_key(chip, root, bundle); });
  if (const Pcrs unbound = differing(bundle.pcrs, token.pcrs); !unbound.empty()) {
    refuse("the token is not bound to the bundle's value of " + named(unbound));
  }
  SecretBytes content(bundle.ciphertext.size() - kTagSize);
  if (crypto_aead_chacha20poly1305_ietf_decrypt(content.expose_for_write().data(), nullptr, nullptr,
                                                bundle.ciphertext.data(), bundle.ciphertext.size(),
                                                nullptr, 0, kNonce, key.expose().data()) != 0) {
    refuse("the bundle was altered: its content is not authentic");
  }
  return content;
}

}  // namespace qhsm::tpm
