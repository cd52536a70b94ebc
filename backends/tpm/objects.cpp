#include "tpm/objects.hpp"

#include "tpm/protection.hpp"

namespace qhsm::tpm {

TPMT_PUBLIC object_template(TPM2_ALG_ID type, TPMA_OBJECT attributes, ByteView policy) {
  TPMT_PUBLIC object{.type = type, .nameAlg = TPM2_ALG_SHA256, .objectAttributes = attributes};
  assign(object.authPolicy, policy);
  const TPMT_SYM_DEF_OBJECT cipher =
      (attributes & TPMA_OBJECT_RESTRICTED) != 0 ? kAes128Cfb : TPMT_SYM_DEF_OBJECT{TPM2_ALG_NULL};
  if (type == TPM2_ALG_ECC) {
    object.parameters.eccDetail = {cipher, {TPM2_ALG_NULL}, TPM2_ECC_NIST_P256, {TPM2_ALG_NULL}};
  } else if (type == TPM2_ALG_RSA) {
    object.parameters.rsaDetail = {cipher, {TPM2_ALG_NULL}, kRsaBits};
  } else {
    require(type == TPM2_ALG_KEYEDHASH, CKR_DEVICE_ERROR, "unknown type of TPM object");
    object.parameters.keyedHashDetail.scheme.scheme = TPM2_ALG_NULL;
  }
  return object;
}

Bytes name_of(const TPMT_PUBLIC& object) {
  const auto algorithm = word(TPM2_ALG_SHA256);
  return concat({ByteView(algorithm).last(sizeof(TPM2_ALG_ID)),
                 sha256({marshal(Tss2_MU_TPMT_PUBLIC_Marshal, object).expose()})});
}

PublicKey public_key_of(const TPMT_PUBLIC& object) try {
  if (object.type == TPM2_ALG_RSA) {
    return checked_public_key(
        {.modulus = to_bytes(view_of(object.unique.rsa)), .exponent = {1, 0, 1}});
  }
  require(object.type == TPM2_ALG_ECC, CKR_DEVICE_ERROR, "it is no key");
  return checked_public_key(
      {.type = KeyType::ec, .curve = Curve::p256, .value = from_tpm_point(object.unique.ecc)});
} catch (const Error& error) {
  throw Error(CKR_DEVICE_ERROR, std::string("a TPM key is not valid: ") + error.what());
}

void set_public_key(TPMT_PUBLIC& object, const PublicKey& key) {
  if (object.type == TPM2_ALG_RSA) {
    assign(object.unique.rsa, key.modulus);
  } else {
    object.unique.ecc = to_tpm_point(key.value);
  }
}

void write(CborWriter& out, const StoredObject& object) {
  const TPMT_PUBLIC& area = object.public_area;
  out.array(5).uint(area.type).uint(area.objectAttributes).bytes(view_of(area.authPolicy));
  if (area.type == TPM2_ALG_ECC) {
    out.array(2).bytes(view_of(area.unique.ecc.x)).bytes(view_of(area.unique.ecc.y));
  } else {
    out.bytes(area.type == TPM2_ALG_RSA ? view_of(area.unique.rsa)
                                        : view_of(area.unique.keyedHash));
  }
  out.bytes(object.wrapped);
}

StoredObject read_object(CborReader& in) {
  in.array_of(5);
  const auto type = static_cast<TPM2_ALG_ID>(in.uint(UINT16_MAX));
  const auto attributes = static_cast<TPMA_OBJECT>(in.uint(UINT32_MAX));
  TPMT_PUBLIC area = object_template(type, attributes, in.bytes());
  if (type == TPM2_ALG_ECC) {
    in.array_of(2);
    assign(area.unique.ecc.x, in.bytes());
    assign(area.unique.ecc.y, in.bytes());
  } else if (type == TPM2_ALG_RSA) {
    assign(area.unique.rsa, in.bytes());
  } else {
    assign(area.unique.keyedHash, in.bytes());
  }
  return {area, to_bytes(in.bytes())};
}

std::optional<LoadedObject> persistent_object(Chip& chip, TPM2_HANDLE handle) {
  TPM2B_PUBLIC found{};
  try {
    chip.call(Tss2_Sys_ReadPublic, handle, nullptr, &found, nullptr, nullptr, nullptr);
  } catch (const Refusal& refusal) {
    if (refusal.is(TPM2_RC_HANDLE)) return std::nullopt;
    throw;
  }
  return LoadedObject{Handle(chip, handle), found.publicArea, name_of(found.publicArea)};
}

std::optional<LoadedObject> primary_object(Chip& chip, TPM2_HANDLE hierarchy,
                                           const TPMT_PUBLIC& wanted) {
  const TPM2B_SENSITIVE_CREATE no_secret{};
  const TPM2B_PUBLIC in{.publicArea = wanted};
  const TPML_PCR_SELECTION no_pcrs{};
  TPM2_HANDLE handle = 0;
  TPM2B_PUBLIC made{};
  try {
    chip.call(Tss2_Sys_CreatePrimary, hierarchy, &kEmptyPassword, &no_secret, &in, nullptr,
              &no_pcrs, &handle, &made, nullptr, nullptr, nullptr, nullptr, nullptr);
  } catch (const Refusal& refusal) {
    if (refusal.is(TPM2_RC_BAD_AUTH)) return std::nullopt;
    throw;
  }
  Handle owned(chip, handle);
  return LoadedObject{std::move(owned), made.publicArea, name_of(made.publicArea)};
}

LoadedObject load(Chip& chip, const LoadedObject& parent, const StoredObject& object) {
  Bytes name = name_of(object.public_area);
  const auto wrapped = sized<TPM2B_PRIVATE>(object.wrapped);
  const TPM2B_PUBLIC in{.publicArea = object.public_area};
  TPM2_HANDLE handle = 0;
  chip.call(Tss2_Sys_Load, parent.handle.get(), &kEmptyPassword, &wrapped, &in, &handle, nullptr,
            nullptr);
  return {Handle(chip, handle), object.public_area, std::move(name)};
}

}  // namespace qhsm::tpm
