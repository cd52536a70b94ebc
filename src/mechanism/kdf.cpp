// One-way derivations from a secret key or a password.
#include "base/big_endian.hpp"
#include "mechanism/derivation.hpp"
#include "mechanism/hash_names.hpp"
#include "mechanism/parameter.hpp"
#include "mechanism/raw_cipher.hpp"
#include "mechanism/schemes.hpp"

namespace qhsm {
namespace {

// Iterations times blocks: a few seconds, and several times what is recommended for passwords.
constexpr std::size_t kMaxPbkdf2Work = 10'000'000;

SecretBytes hkdf_salt(const CK_HKDF_PARAMS& given, const KeyLookup& lookup) {
  if (given.ulSaltType == CKF_HKDF_SALT_NULL) return {};
  if (given.ulSaltType == CKF_HKDF_SALT_DATA) {
    return SecretBytes(string_at(given.pSalt, given.ulSaltLen));
  }
  require_parameter(given.ulSaltType == CKF_HKDF_SALT_KEY, "there is no such type of salt");
  return secret_in_parameter(lookup, given.hSaltKey);
}

SecretBytes hkdf_expand(Hash hash, ByteView key, ByteView info, std::size_t size) {
  const Hmac keyed(hash, key);
  SecretBytes result(size);
  MutableBytes rest = result.expose_for_write();
  ByteView previous;
  for (std::size_t i = 1; !rest.empty(); ++i) {
    previous = Hmac(keyed).update(previous).update(info).update(big_endian<1>(i)).finish(rest);
    rest = rest.subspan(previous.size());
  }
  return result;
}

// RFC 5869.
Derived derive_hkdf(const Request& request) {
  const auto given = parameter_as<CK_HKDF_PARAMS>(request.parameter);
  require_parameter(given.bExtract != CK_FALSE || given.bExpand != CK_FALSE,
                    "HKDF must extract, expand or both");
  const Hash hash = hash_named(&HashNames::digest, given.prfHashMechanism);
  SecretBytes key = request.key->secret.open();
  if (given.bExtract != CK_FALSE) {
    SecretBytes extracted(digest_size(hash));
    hmac(hash, hkdf_salt(given, *request.lookup).expose(), key.expose(),
         extracted.expose_for_write());
    key = std::move(extracted);
  }
  if (given.bExpand == CK_FALSE) {
    key.resize(derived_size(request, key.size()));
    return {std::move(key)};
  }
  const std::size_t size =
      request.new_key_size ? derived_size(request, 255 * digest_size(hash)) : digest_size(hash);
  return {hkdf_expand(hash, key.expose(), kdf_info_at(given.pInfo, given.ulInfoLen), size)};
}

// RFC 8018, section 5.2.
SecretBytes generate_pbkdf2(const Request& request) {
  const auto given = parameter_as<CK_PKCS5_PBKD2_PARAMS2>(request.parameter);
  require_parameter(given.saltSource == CKZ_SALT_SPECIFIED && given.ulPrfDataLen == 0,
                    "PBKDF2 takes CKZ_SALT_SPECIFIED and no data for its PRF");
  const Hash hash = hash_named(&HashNames::pbkdf2_prf, given.prf);
  SecretBytes key(*request.new_key_size);
  const std::size_t blocks = (key.size() - 1) / digest_size(hash) + 1;
  require_parameter(given.iterations >= 1 && given.iterations <= kMaxPbkdf2Work / blocks,
                    "PBKDF2 takes from 1 to 10,000,000 iterations, over all blocks of the key");

  const Hmac keyed(hash, string_at(given.pPassword, given.ulPasswordLen));
  Hmac salted = keyed;
  salted.update(string_at(given.pSaltSourceData, given.ulSaltSourceDataLen));
  SecretArray<kMaxDigestSize> buffer;
  MutableBytes rest = key.expose_for_write();
  for (std::size_t block = 1; !rest.empty(); ++block) {
    const MutableBytes link =
        Hmac(salted).update(big_endian<4>(block)).finish(buffer.expose_for_write());
    const MutableBytes sum = rest.first(std::min(rest.size(), link.size()));
    for (CK_ULONG round = 0; round < given.iterations; ++round) {
      if (round != 0) Hmac(keyed).update(link).finish(link);
      for (std::size_t i = 0; i < sum.size(); ++i) sum[i] ^= link[i];
    }
    rest = rest.subspan(sum.size());
  }
  return key;
}

Derived derive_hash(const Request& request) {
  require_no_parameter(request.parameter);
  const Hash hash = request.mechanism.hash;
  const Unshielded base(request.key->secret);
  SecretBytes key(derived_size(request, digest_size(hash)));
  digest(hash, base.expose(), key.expose_for_write());
  // HMAC replaces a key longer than a block by its hash, so the two are the same key.
  const bool is_equivalent = base.size() > block_size(hash);
  const bool is_cut = key.size() < digest_size(hash);
  return {std::move(key), is_equivalent, is_equivalent && is_cut};
}

Derived encrypt_data(const Request& request, CipherMode mode, ByteView iv, ByteView data) {
  const CK_KEY_TYPE type = request.key->type;
  require_parameter(!data.empty() && data.size() % cipher_block_size(type) == 0,
                    "the data is not a whole number of blocks");
  const std::size_t size = derived_size(request, data.size());
  SecretBytes key(data.size());
  RawCipher(type, mode, Direction::encrypt, Unshielded(request.key->secret).expose(), iv)
      .process(data, key.expose_for_write());
  key.resize(size);
  return {std::move(key)};
}

Derived derive_ecb(const Request& request) {
  return encrypt_data(request, CipherMode::ecb, {}, derivation_string(request.parameter));
}

template <class Block>
Derived derive_cbc_with(const Request& request) {
  const auto given = parameter_as<Block>(request.parameter);
  return encrypt_data(request, CipherMode::cbc, given.iv, string_at(given.pData, given.length));
}

Derived derive_cbc(const Request& request) {
  return request.key->type == CKK_AES ? derive_cbc_with<CK_AES_CBC_ENCRYPT_DATA_PARAMS>(request)
                                      : derive_cbc_with<CK_DES_CBC_ENCRYPT_DATA_PARAMS>(request);
}

}  // namespace

constinit const Scheme kHkdf{.uses = CKF_DERIVE, .derive = derive_hkdf};
constinit const Scheme kPbkdf2{.uses = CKF_GENERATE, .generate = generate_pbkdf2};
constinit const Scheme kHashOfKey{.uses = CKF_DERIVE, .derive = derive_hash};
constinit const Scheme kEcbOfData{.uses = CKF_DERIVE, .derive = derive_ecb};
constinit const Scheme kCbcOfData{.uses = CKF_DERIVE, .derive = derive_cbc};

}  // namespace qhsm
