#include "tpm/provisioning/endorsement.hpp"

#include <openssl/core_names.h>
#include <openssl/x509v3.h>

#include "crypto/hedge.hpp"
#include "crypto/openssl.hpp"

namespace qhsm::tpm {
namespace {

constexpr TPM2_HANDLE kCertificateIndex = 0x01c00002;
constexpr TPM2_HANDLE kPersistentKey = 0x81010001;
constexpr std::size_t kReadSize = 512;
constexpr char kTpmManufacturer[] = "2.23.133.2.1";

using Certificate = Owned<X509, X509_free>;

// The profile's template L-1.
TPMT_PUBLIC endorsement_template(ByteView modulus = Bytes(kRsaBits / 8)) {
  const Bytes policy =
      sha256({sha256({Bytes(kDigestSize), word(TPM2_CC_PolicySecret), word(TPM2_RH_ENDORSEMENT)})});
  TPMT_PUBLIC key = object_template(
      TPM2_ALG_RSA,
      kBornInTpm | TPMA_OBJECT_ADMINWITHPOLICY | TPMA_OBJECT_RESTRICTED | TPMA_OBJECT_DECRYPT,
      policy);
  assign(key.unique.rsa, modulus);
  return key;
}

// Bytes may follow it: a TPM's storage for it can be larger than it is.
Certificate parse(ByteView der) {
  X509* certificate = check(X509_new_ex(library_context(), nullptr), "X509_new");
  const std::uint8_t* next = der.data();
  const bool parsed = d2i_X509(&certificate, &next, std::ssize(der)) != nullptr;
  Certificate owned(certificate);
  require(parsed, CKR_DATA_INVALID, "a certificate is not valid X.509");
  return owned;
}

void verify_chain(X509& certificate, const std::vector<Bytes>& authorities) {
  const Owned<X509_STORE, X509_STORE_free> store(check(X509_STORE_new(), "X509_STORE_new"));
  for (const Bytes& authority : authorities) {
    check(X509_STORE_add_cert(store.get(), parse(authority).get()), "adding a CA");
  }
  // Makers publish their issuing CAs, and the owner may trust one of them alone.
  X509_STORE_set_flags(store.get(), X509_V_FLAG_PARTIAL_CHAIN);
  const Owned<X509_STORE_CTX, X509_STORE_CTX_free> context(
      check(X509_STORE_CTX_new_ex(library_context(), nullptr), "X509_STORE_CTX_new"));
  check(X509_STORE_CTX_init(context.get(), store.get(), &certificate, nullptr), "verifying");
  if (X509_verify_cert(context.get()) == 1) return;
  throw Error(CKR_DATA_INVALID,
              std::string("the endorsement certificate has no valid chain to the given CAs: ") +
                  X509_verify_cert_error_string(X509_STORE_CTX_get_error(context.get())));
}

// A CA may also certify keys that are in no TPM. The profile requires this name in those that are.
bool names_a_tpm(const X509& certificate) {
  const Owned<GENERAL_NAMES, GENERAL_NAMES_free> names(static_cast<GENERAL_NAMES*>(
      X509_get_ext_d2i(&certificate, NID_subject_alt_name, nullptr, nullptr)));
  const Owned<ASN1_OBJECT, ASN1_OBJECT_free> manufacturer(
      check(OBJ_txt2obj(kTpmManufacturer, 1), "OBJ_txt2obj"));
  for (int i = 0; i < sk_GENERAL_NAME_num(names.get()); ++i) {
    const GENERAL_NAME* name = sk_GENERAL_NAME_value(names.get(), i);
    if (name->type == GEN_DIRNAME &&
        X509_NAME_get_index_by_OBJ(name->d.directoryName, manufacturer.get(), -1) >= 0) {
      return true;
    }
  }
  return false;
}

EVP_PKEY* rsa_key_in(const X509& certificate) {
  EVP_PKEY* key = X509_get0_pubkey(&certificate);
  require(key != nullptr && EVP_PKEY_is_a(key, "RSA") == 1 && EVP_PKEY_get_bits(key) == kRsaBits,
          CKR_DATA_INVALID, "the endorsement certificate is not for an RSA-2048 key");
  return key;
}

Bytes encrypt_seed(EVP_PKEY* key, ByteView seed) {
  char padding[] = OSSL_PKEY_RSA_PAD_MODE_OAEP;
  char hash[] = "SHA256";
  char label[] = "IDENTITY";  // Its terminator counts.
  const OSSL_PARAM parameters[] = {
      OSSL_PARAM_construct_utf8_string(OSSL_ASYM_CIPHER_PARAM_PAD_MODE, padding, 0),
      OSSL_PARAM_construct_utf8_string(OSSL_ASYM_CIPHER_PARAM_OAEP_DIGEST, hash, 0),
      OSSL_PARAM_construct_octet_string(OSSL_ASYM_CIPHER_PARAM_OAEP_LABEL, label, sizeof label),
      OSSL_PARAM_construct_end()};
  const Owned<EVP_PKEY_CTX, EVP_PKEY_CTX_free> context(
      check(EVP_PKEY_CTX_new_from_pkey(library_context(), key, nullptr), "RSA-OAEP"));
  check(EVP_PKEY_encrypt_init_ex(context.get(), parameters), "RSA-OAEP");
  Bytes encrypted(kRsaBits / 8);
  std::size_t size = encrypted.size();
  check(EVP_PKEY_encrypt(context.get(), encrypted.data(), &size, seed.data(), seed.size()),
        "RSA-OAEP");
  return encrypted;
}

constexpr char kNeedsPassword[] =
    "the TPM's endorsement hierarchy has a password, which provisioning cannot use";

}  // namespace

Bytes verified_endorsement_name(ByteView certificate, const std::vector<Bytes>& authorities) {
  const Certificate parsed = parse(certificate);
  verify_chain(*parsed, authorities);
  require(names_a_tpm(*parsed) && X509_check_ca(parsed.get()) == 0 &&
              (X509_get_key_usage(parsed.get()) & KU_KEY_ENCIPHERMENT) != 0,
          CKR_DATA_INVALID, "the certificate is not that of a TPM's endorsement key");
  BIGNUM* modulus = nullptr;
  check(EVP_PKEY_get_bn_param(rsa_key_in(*parsed), OSSL_PKEY_PARAM_RSA_N, &modulus), "RSA modulus");
  return name_of(endorsement_template(qhsm::to_bytes(*Bignum(modulus))));
}

Credential make_credential(ByteView certificate, ByteView name, ByteView secret) {
  Digest seed;
  hedge("tpm credential seed", secret, {certificate, name}, seed.expose_for_write());
  Wiped<TPM2B_DIGEST> content;
  assign(content, secret);
  return {encrypt_seed(rsa_key_in(*parse(certificate)), seed.expose()),
          wrap_for(name, seed.expose(), marshal(Tss2_MU_TPM2B_DIGEST_Marshal, content))};
}

Bytes stored_endorsement_certificate(Chip& chip) {
  TPM2B_NV_PUBLIC index{};
  try {
    chip.call(Tss2_Sys_NV_ReadPublic, kCertificateIndex, nullptr, &index, nullptr, nullptr);
  } catch (const Refusal& refusal) {
    if (!refusal.is(TPM2_RC_HANDLE)) throw;
    fail(CKR_DEVICE_ERROR,
         "the TPM holds no RSA endorsement certificate: get it from the TPM's maker and give it "
         "with --certificate");
  }
  Bytes certificate;
  for (std::size_t offset = 0; offset < index.nvPublic.dataSize; offset += kReadSize) {
    TPM2B_MAX_NV_BUFFER part{};
    chip.call(Tss2_Sys_NV_Read, kCertificateIndex, kCertificateIndex, &kEmptyPassword,
              static_cast<std::uint16_t>(std::min(kReadSize, index.nvPublic.dataSize - offset)),
              static_cast<std::uint16_t>(offset), &part, nullptr);
    certificate = concat({certificate, view_of(part)});
  }
  return certificate;
}

LoadedObject endorsement_key(Chip& chip) {
  if (auto key = persistent_object(chip, kPersistentKey);
      key && key->public_area.type == TPM2_ALG_RSA &&
      key->name == name_of(endorsement_template(view_of(key->public_area.unique.rsa)))) {
    return std::move(*key);
  }
  auto key = primary_object(chip, TPM2_RH_ENDORSEMENT, endorsement_template());
  require(key.has_value(), CKR_DEVICE_ERROR, kNeedsPassword);
  return std::move(*key);
}

SecretBytes activate_credential(Chip& chip, const LoadedObject& root, const LoadedObject& object,
                                const LoadedObject& endorsement, const Credential& credential) {
  Session for_object(chip, root, TPM2_SE_HMAC);
  Session for_endorsement(chip, root, TPM2_SE_POLICY);
  try {
    chip.call(Tss2_Sys_PolicySecret, TPM2_RH_ENDORSEMENT, for_endorsement.handle(), &kEmptyPassword,
              nullptr, nullptr, nullptr, 0, nullptr, nullptr, nullptr);
  } catch (const Refusal& refusal) {
    require(!refusal.is(TPM2_RC_BAD_AUTH), CKR_DEVICE_ERROR, kNeedsPassword);
    throw;
  }
  const auto wrapped = sized<TPM2B_ID_OBJECT>(credential.wrapped_secret);
  const auto seed = sized<TPM2B_ENCRYPTED_SECRET>(credential.encrypted_seed);
  chip.call(Tss2_Sys_ActivateCredential_Prepare, object.handle.get(), endorsement.handle.get(),
            &wrapped, &seed);
  for_object.execute(object, Conceal::response, endorsement, for_endorsement);
  Wiped<TPM2B_DIGEST> secret;
  chip.call(Tss2_Sys_ActivateCredential_Complete, &secret);
  return SecretBytes(view_of(secret));
}

}  // namespace qhsm::tpm
