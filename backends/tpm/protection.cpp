#include "tpm/protection.hpp"

#include "crypto/agreement.hpp"
#include "crypto/hash.hpp"
#include "crypto/hedge.hpp"
#include "crypto/openssl.hpp"
#include "crypto/wipe_scope.hpp"

namespace qhsm::tpm {
namespace {

constexpr std::uint8_t kLabelEnd[] = {0};

ByteView x_of(ByteView point) { return point.subspan(1, kDigestSize); }
ByteView y_of(ByteView point) { return point.subspan(1 + kDigestSize); }

}  // namespace

Bytes sha256(std::initializer_list<ByteView> parts) {
  Hasher hasher(Hash::sha256);
  for (const ByteView part : parts) hasher.update(part);
  Bytes digest(kDigestSize);
  hasher.finish(digest);
  return digest;
}

void kdf_a(ByteView key, std::string_view label, ByteView first, ByteView second,
           MutableBytes out) {
  Hmac prf(Hash::sha256, key);
  prf.update(word(1)).update(bytes_of(label)).update(kLabelEnd).update(first).update(second);
  prf.update(word(static_cast<std::uint32_t>(8 * out.size()))).finish(out);
}

void aes_cfb(Direction direction, ByteView key_and_iv, MutableBytes data) {
  const CipherContext context(check(EVP_CIPHER_CTX_new(), "AES-CFB"));
  check(
      EVP_CipherInit_ex2(context.get(), fetch_cipher("AES-128-CFB"), key_and_iv.data(),
                         key_and_iv.subspan(kAesSize).data(), static_cast<int>(direction), nullptr),
      "AES-CFB");
  int size = static_cast<int>(data.size());
  check(EVP_CipherUpdate(context.get(), data.data(), &size, data.data(), size), "AES-CFB");
}

TPMS_ECC_POINT to_tpm_point(ByteView point) {
  return {sized<TPM2B_ECC_PARAMETER>(x_of(point)), sized<TPM2B_ECC_PARAMETER>(y_of(point))};
}

Bytes from_tpm_point(const TPMS_ECC_POINT& point) {
  Bytes encoded(1 + 2 * kDigestSize, POINT_CONVERSION_UNCOMPRESSED);
  write_padded(view_of(point.x), MutableBytes(encoded).subspan(1, kDigestSize));
  write_padded(view_of(point.y), MutableBytes(encoded).last(kDigestSize));
  return encoded;
}

Agreement agree_with(const PublicKey& peer, ByteView hedged_by) {
  const WipeScope wipe;
  KeyPair pair{.public_key = {.type = KeyType::ec, .curve = Curve::p256},
               .secret = SecretBytes(kDigestSize)};
  hedge("tpm ephemeral key", hedged_by, {peer.value}, pair.secret.expose_for_write());
  pair.secret.expose_for_write()[0] &= 0x7f;  // Below the order.
  pair = checked_key_pair(std::move(pair));
  return {pair.public_key.value, agree(pair.public_key, pair.secret.expose(), peer.value)};
}

Seed share_seed(const PublicKey& storage_key, std::string_view label, ByteView hedged_by) {
  const Agreement agreement = agree_with(storage_key, hedged_by);
  Seed seed;
  Hasher kdf_e(Hash::sha256);
  kdf_e.update(word(1)).update(agreement.shared.expose()).update(bytes_of(label)).update(kLabelEnd);
  kdf_e.update(x_of(agreement.our_point)).update(x_of(storage_key.value));
  kdf_e.finish(seed.value.expose_for_write());
  assign(seed.encrypted,
         marshal(Tss2_MU_TPMS_ECC_POINT_Marshal, to_tpm_point(agreement.our_point)).expose());
  return seed;
}

Bytes wrap_for(ByteView name, ByteView seed, SecretBytes content) {
  Digest key_and_zero_iv;
  kdf_a(seed, "STORAGE", name, {}, key_and_zero_iv.expose_for_write().first(kAesSize));
  aes_cfb(Direction::encrypt, key_and_zero_iv.expose(), content.expose_for_write());

  Digest integrity_key;
  kdf_a(seed, "INTEGRITY", {}, {}, integrity_key.expose_for_write());
  TPM2B_DIGEST tag{.size = kDigestSize};
  Hmac(Hash::sha256, integrity_key.expose())
      .update(content.expose())
      .update(name)
      .finish(tag.buffer);
  return concat({marshal(Tss2_MU_TPM2B_DIGEST_Marshal, tag).expose(), content.expose()});
}

}  // namespace qhsm::tpm
