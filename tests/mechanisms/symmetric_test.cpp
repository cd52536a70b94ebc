// Digests, MACs, the unauthenticated cipher modes and key wrap.
#include <nettle/cbc.h>
#include <nettle/cmac.h>
#include <nettle/ctr.h>
#include <nettle/hmac.h>
#include <nettle/nettle-meta.h>
#include <nettle/nist-keywrap.h>

#include <algorithm>

#include "nettle_cipher.hpp"

namespace qhsm::test {
namespace {

using Symmetric = MechanismTest;

struct CipherCase {
  CK_KEY_TYPE type;
  std::size_t key_size;
  CK_MECHANISM_TYPE ecb, cbc, cbc_pad, cmac, cmac_general, ecb_data, cbc_data;
};
#define NAMES(C)                                                                           \
  CKM_##C##_ECB, CKM_##C##_CBC, CKM_##C##_CBC_PAD, CKM_##C##_CMAC, CKM_##C##_CMAC_GENERAL, \
      CKM_##C##_ECB_ENCRYPT_DATA, CKM_##C##_CBC_ENCRYPT_DATA
const CipherCase kCiphers[] = {{CKK_AES, 16, NAMES(AES)},
                               {CKK_AES, 24, NAMES(AES)},
                               {CKK_AES, 32, NAMES(AES)},
                               {CKK_DES2, 16, NAMES(DES3)},
                               {CKK_DES3, 24, NAMES(DES3)}};

Bytes key_for(const CipherCase& cipher) {
  Bytes key = sample(cipher.key_size, 7);
  if (cipher.type != CKK_AES) des_fix_parity(key.size(), key.data(), key.data());
  return key;
}

Bytes nettle_ecb(const NettleCipher& cipher, Bytes data) {
  NettleCipher::encrypt(&cipher, data.size(), data.data(), data.data());
  return data;
}

Bytes nettle_cbc(const NettleCipher& cipher, Bytes iv, Bytes data) {
  cbc_encrypt(&cipher, NettleCipher::encrypt, iv.size(), iv.data(), data.size(), data.data(),
              data.data());
  return data;
}

Bytes nettle_cmac(const NettleCipher& cipher, const Bytes& data) {
  Bytes mac(cipher.block_size());
  const auto run = [&](auto key, auto state, auto set_key, auto init, auto update, auto digest) {
    set_key(&key, &cipher, NettleCipher::encrypt);
    init(&state);
    if (!data.empty()) update(&state, &cipher, NettleCipher::encrypt, data.size(), data.data());
    digest(&state, &key, &cipher, NettleCipher::encrypt, mac.size(), mac.data());
  };
  if (mac.size() == 16) {
    run(cmac128_key(), cmac128_ctx(), cmac128_set_key, cmac128_init, cmac128_update,
        cmac128_digest);
  } else {
    run(cmac64_key(), cmac64_ctx(), cmac64_set_key, cmac64_init, cmac64_update, cmac64_digest);
  }
  return mac;
}

const nettle_hash& nettle_hash_for(const HashCase& hash) {
  // Nettle's list by name lacks these two.
  if (hash.digest == CKM_SHA512_224) return nettle_sha512_224;
  if (hash.digest == CKM_SHA512_256) return nettle_sha512_256;
  std::string name = hash.name;
  for (char& letter : name) letter = letter == '-' ? '_' : static_cast<char>(std::tolower(letter));
  return *nettle_lookup_hash(name.c_str());
}

Bytes padded(const Bytes& data, std::size_t block) {
  const std::size_t count = block - data.size() % block;
  return concat({data, Bytes(count, static_cast<std::uint8_t>(count))});
}

// The module takes some hashes from each library, so both are asked.
TEST_F(Symmetric, DigestsEqualNettlesAndOpenSsls) {
  for (const HashCase& hash : hashes()) {
    const nettle_hash& other = nettle_hash_for(hash);
    for (const std::size_t size : {0, 3, 1000}) {
      SCOPED_TRACE(hash.name);
      const Bytes data = sample(size);
      Bytes state(other.context_size), expected(other.digest_size);
      other.init(state.data());
      if (size != 0) other.update(state.data(), size, data.data());
      other.digest(state.data(), expected.size(), expected.data());
      EXPECT_EQ(hash.of(data), expected);
      CK_MECHANISM how = mechanism(hash.digest);
      EXPECT_EQ(session.digest(how, data), expected);
      if (size == 0) continue;

      Bytes result(expected.size());
      CK_ULONG length = result.size();
      ASSERT_OK(p11().C_DigestInit(session, &how));
      ASSERT_OK(p11().C_DigestUpdate(session, in(data), 1));
      ASSERT_OK(p11().C_DigestKey(session, secret(CKK_GENERIC_SECRET, slice(data, 1, size - 1))));
      ASSERT_OK(p11().C_DigestFinal(session, result.data(), &length));
      EXPECT_EQ(result, expected);
    }
  }
}

TEST_F(Symmetric, HmacsEqualNettles) {
  const Bytes data = sample(333);
  for (const HashCase& hash : hashes()) {
    const nettle_hash& other = nettle_hash_for(hash);
    for (const std::size_t size :
         {std::size_t{4}, std::size_t{other.block_size}, std::size_t{300}}) {
      const Bytes value = sample(size, 2);
      Bytes outer(other.context_size), inner = outer, state = outer, expected(other.digest_size);
      hmac_set_key(outer.data(), inner.data(), state.data(), &other, size, value.data());
      hmac_update(state.data(), &other, data.size(), data.data());
      hmac_digest(outer.data(), inner.data(), state.data(), &other, expected.size(),
                  expected.data());
      const CK_OBJECT_HANDLE key = secret(CKK_GENERIC_SECRET, value);
      expect_mac(mechanism(hash.hmac), key, data, expected);
      CK_ULONG length = 10;
      expect_mac(mechanism(hash.hmac_general, length), key, data, slice(expected, 0, length));
      for (CK_ULONG bad : {0UL, expected.size() + 1}) {
        EXPECT_EQ(try_sign(mechanism(hash.hmac_general, bad), key, data),
                  CKR_MECHANISM_PARAM_INVALID);
      }
    }
  }
}

TEST_F(Symmetric, AKeyServesOnlyItsOwnAlgorithm) {
  const Bytes value = sample(32);
  const CK_MECHANISM how = mechanism(CKM_SHA256_HMAC);
  EXPECT_OK(try_sign(how, secret(CKK_SHA256_HMAC, value), value));
  for (const CK_KEY_TYPE type : {CKK_SHA384_HMAC, CKK_AES}) {
    EXPECT_EQ(try_sign(how, secret(type, value), value), CKR_KEY_TYPE_INCONSISTENT);
  }
  EXPECT_EQ(try_sign(how, secret(CKK_AES, value, {{CKA_SIGN, false}}), value),
            CKR_KEY_TYPE_INCONSISTENT);
  EXPECT_EQ(try_encrypt(mechanism(CKM_AES_ECB), secret(CKK_GENERIC_SECRET, value), value),
            CKR_KEY_TYPE_INCONSISTENT);
}

TEST_F(Symmetric, AnEmptyListOfAllowedMechanismsIsRefused) {
  EXPECT_EQ(session.try_create({{CKA_CLASS, CKO_SECRET_KEY},
                                {CKA_KEY_TYPE, CKK_AES},
                                {CKA_VALUE, sample(16)},
                                {CKA_ALLOWED_MECHANISMS, Bytes()}}),
            CKR_ATTRIBUTE_VALUE_INVALID);
}

TEST_F(Symmetric, BlockModesAndCmacEqualNettles) {
  for (const CipherCase& names : kCiphers) {
    const NettleCipher cipher(names.type, key_for(names));
    const CK_OBJECT_HANDLE key = secret(names.type, key_for(names));
    const Bytes iv = sample(cipher.block_size(), 3);
    EXPECT_EQ(session.get(key, CKA_CHECK_VALUE), slice(nettle_ecb(cipher, Bytes(16)), 0, 3));
    for (const std::size_t size : {0, 1, 8, 15, 16, 17, 96, 2051, 4096}) {
      const Bytes data = sample(size);
      expect_cipher(with_bytes(names.cbc_pad, iv), key, data,
                    nettle_cbc(cipher, iv, padded(data, iv.size())));
      const Bytes mac = nettle_cmac(cipher, data);
      expect_mac(mechanism(names.cmac), key, data, mac);
      CK_ULONG length = 6;
      expect_mac(mechanism(names.cmac_general, length), key, data, slice(mac, 0, length));
      if (size % iv.size() == 0) {
        expect_cipher(mechanism(names.ecb), key, data, nettle_ecb(cipher, data));
        expect_cipher(with_bytes(names.cbc, iv), key, data, nettle_cbc(cipher, iv, data));
      } else {
        EXPECT_EQ(try_encrypt(mechanism(names.ecb), key, data), CKR_DATA_LEN_RANGE);
        EXPECT_EQ(try_decrypt(with_bytes(names.cbc, iv), key, data), CKR_ENCRYPTED_DATA_LEN_RANGE);
      }
    }
  }
}

TEST_F(Symmetric, BadCbcPaddingIsRefused) {
  const CK_OBJECT_HANDLE key = secret(CKK_AES, sample(16));
  const Bytes iv = sample(16, 3);
  for (const Bytes& block : {Bytes(16), Bytes(16, 17), flipped(Bytes(16, 16), 0)}) {
    const Bytes encrypted = session.encrypt(with_bytes(CKM_AES_CBC, iv), key, block);
    EXPECT_EQ(try_decrypt(with_bytes(CKM_AES_CBC_PAD, iv), key, encrypted),
              CKR_ENCRYPTED_DATA_INVALID);
  }
  EXPECT_EQ(try_decrypt(with_bytes(CKM_AES_CBC_PAD, iv), key, {}), CKR_ENCRYPTED_DATA_LEN_RANGE);
}

TEST_F(Symmetric, CounterModeEqualsNettlesAndNeverWrapsItsCounter) {
  CK_AES_CTR_PARAMS parameter{128, {}};
  std::ranges::copy(hex("000102030405060708090a0bfffffffd"), parameter.cb);
  const CK_MECHANISM how = mechanism(CKM_AES_CTR, parameter);
  const Bytes data = sample(131);
  CK_OBJECT_HANDLE key = 0;
  for (const std::size_t size : {16, 24, 32}) {
    const NettleCipher cipher(CKK_AES, sample(size));
    Bytes counter = to_bytes(parameter.cb), expected(data.size());
    ctr_crypt(&cipher, NettleCipher::encrypt, 16, counter.data(), data.size(), expected.data(),
              data.data());
    key = secret(CKK_AES, sample(size));
    expect_cipher(how, key, data, expected);
  }
  for (const CK_ULONG bits : {2, 13, 34}) {
    parameter.ulCounterBits = bits;
    EXPECT_OK(try_encrypt(how, key, sample(48)));
    EXPECT_EQ(try_encrypt(how, key, sample(49)), CKR_DATA_LEN_RANGE);
  }
  for (const CK_ULONG bits : {0, 129}) {
    parameter.ulCounterBits = bits;
    EXPECT_EQ(try_encrypt(how, key, data), CKR_MECHANISM_PARAM_INVALID);
  }
}

TEST_F(Symmetric, DerivationByEncryptionEqualsNettles) {
  const Bytes data = sample(48);
  for (const CipherCase& names : kCiphers) {
    const NettleCipher cipher(names.type, key_for(names));
    const CK_OBJECT_HANDLE key = secret(names.type, key_for(names));
    CK_KEY_DERIVATION_STRING_DATA string{in(data), data.size()};
    EXPECT_EQ(derive(mechanism(names.ecb_data, string), key), nettle_ecb(cipher, data));
    CK_AES_CBC_ENCRYPT_DATA_PARAMS aes{{9}, in(data), data.size()};
    CK_DES_CBC_ENCRYPT_DATA_PARAMS des{{9}, in(data), data.size()};
    const bool is_aes = names.type == CKK_AES;
    EXPECT_EQ(
        derive(is_aes ? mechanism(names.cbc_data, aes) : mechanism(names.cbc_data, des), key, 20),
        slice(nettle_cbc(cipher, is_aes ? to_bytes(aes.iv) : to_bytes(des.iv), data), 0, 20));
    string.ulLen = 47;
    EXPECT_EQ(try_derive(mechanism(names.ecb_data, string), key, {}), CKR_MECHANISM_PARAM_INVALID);
  }
}

TEST_F(Symmetric, CbcWrapsAsItEncrypts) {
  const Bytes value = sample(21);
  const CK_OBJECT_HANDLE content = secret(CKK_GENERIC_SECRET, value);
  for (const CipherCase& names : kCiphers) {
    const NettleCipher cipher(names.type, key_for(names));
    const CK_OBJECT_HANDLE key = secret(names.type, key_for(names));
    const Bytes iv = sample(cipher.block_size(), 3);
    const Bytes with_padding = padded(value, iv.size());
    const Bytes with_zeros = concat({value, Bytes(with_padding.size() - value.size())});
    for (const auto& [type, plain] :
         {std::pair(names.cbc_pad, with_padding), std::pair(names.cbc, with_zeros)}) {
      const Bytes wrapped = nettle_cbc(cipher, iv, plain);
      EXPECT_EQ(wrap(with_bytes(type, iv), key, content), wrapped);
      EXPECT_EQ(unwrap_value(with_bytes(type, iv), key, wrapped, {{CKA_VALUE_LEN, 21}}), value);
    }
  }
}

TEST_F(Symmetric, KeyWrapEqualsNettles) {
  const Bytes value = sample(40);
  const Bytes own_iv = sample(8, 5);
  for (const std::size_t size : {16, 24, 32}) {
    const NettleCipher cipher(CKK_AES, sample(size));
    const CK_OBJECT_HANDLE key = secret(CKK_AES, sample(size));
    const auto nettle_wrap = [&](const Bytes& iv, const Bytes& plain) {
      Bytes wrapped(plain.size() + 8);
      nist_keywrap16(&cipher, NettleCipher::encrypt, iv.data(), wrapped.size(), wrapped.data(),
                     plain.data());
      return wrapped;
    };
    const Bytes usual_iv(8, 0xa6);
    for (const auto& [how, wrapped] :
         {std::pair(mechanism(CKM_AES_KEY_WRAP), nettle_wrap(usual_iv, value)),
          std::pair(with_bytes(CKM_AES_KEY_WRAP, own_iv), nettle_wrap(own_iv, value)),
          std::pair(mechanism(CKM_AES_KEY_WRAP_PKCS7), nettle_wrap(usual_iv, padded(value, 8)))}) {
      expect_cipher(how, key, value, wrapped);
      EXPECT_EQ(wrap(how, key, secret(CKK_GENERIC_SECRET, value)), wrapped);
      EXPECT_EQ(unwrap_value(how, key, wrapped), value);
      EXPECT_EQ(try_unwrap(how, key, flipped(wrapped, 9), {}), CKR_WRAPPED_KEY_INVALID);
      EXPECT_EQ(try_unwrap(how, key, slice(wrapped, 0, 41), {}), CKR_WRAPPED_KEY_LEN_RANGE);
    }
  }
}

// RFC 5649, section 6.
TEST_F(Symmetric, KeyWrapWithPaddingGivesThePublishedResults) {
  const CK_OBJECT_HANDLE key =
      secret(CKK_AES, hex("5840df6e29b02af1ab493b705bf16ea1ae8338f4dcc176a8"));
  for (const auto& [value, wrapped] :
       {std::pair(hex("c37b7e6492584340bed12207808941155068f738"),
                  hex("138bdeaa9b8fa7fc61f97742e72248ee5ae6ae5360d1ae6a5f54f373fa543b6a")),
        std::pair(hex("466f7250617369"), hex("afbeb0f07dfbf5419200f2ccb50bb24f"))}) {
    for (const CK_MECHANISM_TYPE type : {CKM_AES_KEY_WRAP_KWP, CKM_AES_KEY_WRAP_PAD}) {
      expect_cipher(mechanism(type), key, value, wrapped);
      EXPECT_EQ(wrap(mechanism(type), key, secret(CKK_GENERIC_SECRET, value)), wrapped);
      EXPECT_EQ(unwrap_value(mechanism(type), key, wrapped), value);
      EXPECT_EQ(try_unwrap(mechanism(type), key, flipped(wrapped, 0), {}), CKR_WRAPPED_KEY_INVALID);
    }
  }
}

TEST_F(Symmetric, UnwrappingCutsOffOnlyTheZerosThatWrappingAdded) {
  const CK_OBJECT_HANDLE key = secret(CKK_AES, sample(16));
  const CK_MECHANISM how = mechanism(CKM_AES_KEY_WRAP);
  const Bytes value(20, 7);
  const Bytes wrapped = wrap(how, key, secret(CKK_GENERIC_SECRET, value));
  EXPECT_EQ(unwrap_value(how, key, wrapped, {{CKA_VALUE_LEN, 20}}), value);
  for (const int size : {1, 16, 19, 25}) {
    EXPECT_EQ(try_unwrap(how, key, wrapped, {{CKA_VALUE_LEN, size}}), CKR_WRAPPED_KEY_LEN_RANGE);
  }
}

TEST_F(Symmetric, GeneratedKeysHaveTheirTypeAndLength) {
  const std::tuple<CK_MECHANISM_TYPE, CK_KEY_TYPE, CK_ULONG> generators[] = {
      {CKM_AES_KEY_GEN, CKK_AES, 24},
      {CKM_DES2_KEY_GEN, CKK_DES2, 16},
      {CKM_DES3_KEY_GEN, CKK_DES3, 24},
      {CKM_CHACHA20_KEY_GEN, CKK_CHACHA20, 32},
      {CKM_GENERIC_SECRET_KEY_GEN, CKK_GENERIC_SECRET, 99},
      {CKM_HKDF_KEY_GEN, CKK_HKDF, 48},
      {CKM_SHA256_KEY_GEN, CKK_SHA256_HMAC, 32},
      {CKM_SHA3_512_KEY_GEN, CKK_SHA3_512_HMAC, 64}};
  for (const auto& [generator, type, size] : generators) {
    const bool is_des = type == CKK_DES2 || type == CKK_DES3;
    const Template wanted = is_des ? readable() : readable() + Template{{CKA_VALUE_LEN, size}};
    const CK_OBJECT_HANDLE key = session.generate(mechanism(generator), wanted);
    const Bytes value = value_of(key);
    EXPECT_EQ(session.number(key, CKA_KEY_TYPE), type);
    EXPECT_EQ(value.size(), size);
    EXPECT_NE(value, value_of(session.generate(mechanism(generator), wanted)));
    EXPECT_TRUE(!is_des || des_check_parity(value.size(), value.data()) == 1);
  }
}

}  // namespace
}  // namespace qhsm::test
