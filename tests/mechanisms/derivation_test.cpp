#include "reference.hpp"

namespace qhsm::test {
namespace {

using Derivation = MechanismTest;

Template of_size(int size) { return readable() + Template{{CKA_VALUE_LEN, size}}; }

TEST_F(Derivation, HkdfEqualsOpenSsls) {
  const Bytes value = sample(22), salt = sample(13, 2), info = sample(10, 3);
  const CK_OBJECT_HANDLE key = secret(CKK_HKDF, value);
  for (const HashCase& hash : hashes()) {
    if (hash.digest == CKM_MD5) continue;
    SCOPED_TRACE(hash.name);
    const auto expected = [&](const char* mode, const Bytes& with_salt, std::size_t size) {
      return reference::kdf("HKDF",
                            {{"mode", mode},
                             {"digest", hash.name},
                             {"hexkey", to_hex(value)},
                             {"hexsalt", to_hex(with_salt)},
                             {"hexinfo", to_hex(info)}},
                            size);
    };
    CK_HKDF_PARAMS hkdf{CK_TRUE,     CK_TRUE, hash.digest, CKF_HKDF_SALT_DATA, in(salt),
                        salt.size(), 0,       in(info),    info.size()};
    const CK_MECHANISM how = mechanism(CKM_HKDF_DERIVE, hkdf);
    const std::size_t longest = 255 * hash.size();
    EXPECT_EQ(derive(how, key, longest), expected("EXTRACT_AND_EXPAND", salt, longest));
    EXPECT_EQ(try_derive(how, key, {{CKA_VALUE_LEN, longest + 1}}), CKR_KEY_SIZE_RANGE);
    EXPECT_EQ(derive(how, key), expected("EXTRACT_AND_EXPAND", salt, hash.size()));
    hkdf.ulSaltType = CKF_HKDF_SALT_KEY;
    hkdf.hSaltKey = secret(CKK_GENERIC_SECRET, info);
    EXPECT_EQ(derive(how, key, 42), expected("EXTRACT_AND_EXPAND", info, 42));
    hkdf.bExtract = CK_FALSE;
    EXPECT_EQ(derive(how, key, 42), expected("EXPAND_ONLY", salt, 42));
    hkdf.bExpand = CK_FALSE;
    EXPECT_EQ(try_derive(how, key, of_size(16)), CKR_MECHANISM_PARAM_INVALID);
    hkdf.bExtract = CK_TRUE;
    hkdf.ulSaltType = CKF_HKDF_SALT_NULL;
    EXPECT_EQ(derive(how, key), expected("EXTRACT_ONLY", Bytes(hash.size()), hash.size()));
  }
}

TEST_F(Derivation, Pbkdf2EqualsOpenSslsAndLimitsItsWork) {
  const Bytes password = sample(9), salt = sample(16, 2);
  for (const HashCase& hash : hashes()) {
    if (hash.pbkdf2_prf == 0) continue;
    CK_PKCS5_PBKD2_PARAMS2 pbkdf2{CKZ_SALT_SPECIFIED, in(salt), salt.size(), 100,
                                  hash.pbkdf2_prf,    nullptr,  0,           in(password),
                                  password.size()};
    CK_MECHANISM how = mechanism(CKM_PKCS5_PBKD2, pbkdf2);
    const Template wanted = of_size(70);
    EXPECT_EQ(value_of(session.generate(how, wanted)),
              reference::kdf("PBKDF2",
                             {{"digest", hash.name},
                              {"hexpass", to_hex(password)},
                              {"hexsalt", to_hex(salt)},
                              {"iter", "100"}},
                             70))
        << hash.name;
    for (const CK_ULONG iterations : {0UL, 5'000'001UL, ULONG_MAX}) {
      pbkdf2.iterations = iterations;
      CK_OBJECT_HANDLE key = 0;
      EXPECT_EQ(p11().C_GenerateKey(session, &how, wanted.data(), wanted.size(), &key),
                CKR_MECHANISM_PARAM_INVALID);
    }
  }
}

TEST_F(Derivation, HashOfAKeyEqualsOpenSsls) {
  const Bytes value = sample(32);
  const CK_OBJECT_HANDLE key = secret(CKK_AES, value);
  for (const HashCase& hash : hashes()) {
    if (hash.derivation == 0) continue;
    EXPECT_EQ(derive(mechanism(hash.derivation), key), hash.of(value));
    EXPECT_EQ(derive(mechanism(hash.derivation), key, 16), slice(hash.of(value), 0, 16));
  }
}

// The examples in the specification's section on simple key derivation.
TEST_F(Derivation, SplicingGivesThePublishedResults) {
  const CK_OBJECT_HANDLE base = secret(CKK_GENERIC_SECRET, hex("01234567"));
  const Bytes data = hex("89abcdef");
  CK_OBJECT_HANDLE other = secret(CKK_GENERIC_SECRET, data);
  CK_KEY_DERIVATION_STRING_DATA string{in(data), data.size()};
  EXPECT_EQ(derive(mechanism(CKM_CONCATENATE_BASE_AND_KEY, other), base), hex("0123456789abcdef"));
  EXPECT_EQ(derive(mechanism(CKM_CONCATENATE_BASE_AND_DATA, string), base),
            hex("0123456789abcdef"));
  EXPECT_EQ(derive(mechanism(CKM_CONCATENATE_DATA_AND_BASE, string), base),
            hex("89abcdef01234567"));
  EXPECT_EQ(derive(mechanism(CKM_XOR_BASE_AND_DATA, string), base), hex("88888888"));
  CK_ULONG bit = 21;
  EXPECT_EQ(derive(mechanism(CKM_EXTRACT_KEY_FROM_KEY, bit),
                   secret(CKK_GENERIC_SECRET, hex("329f84a9")), 2),
            hex("9526"));
  EXPECT_EQ(try_derive(mechanism(CKM_CONCATENATE_BASE_AND_DATA, string), base, of_size(9)),
            CKR_KEY_SIZE_RANGE);
}

TEST_F(Derivation, SplicingNeitherUnprotectsNorSplitsAProtectedKey) {
  const Bytes data = sample(16);
  CK_KEY_DERIVATION_STRING_DATA string{in(data), data.size()};
  CK_ULONG bit = 3;
  for (const Template& protection :
       {Template{{CKA_SENSITIVE, true}}, Template{{CKA_EXTRACTABLE, false}}}) {
    CK_OBJECT_HANDLE guarded = secret(CKK_GENERIC_SECRET, sample(16, 2), protection);
    const CK_OBJECT_HANDLE known = secret(CKK_GENERIC_SECRET, data);
    // Each with the least size that holds all of the protected key.
    const std::tuple<CK_MECHANISM, CK_OBJECT_HANDLE, int> cases[] = {
        {mechanism(CKM_CONCATENATE_BASE_AND_DATA, string), guarded, 16},
        {mechanism(CKM_CONCATENATE_DATA_AND_BASE, string), guarded, 32},
        {mechanism(CKM_CONCATENATE_BASE_AND_KEY, guarded), known, 32},
        {mechanism(CKM_XOR_BASE_AND_DATA, string), guarded, 16},
        {mechanism(CKM_SHA256_KEY_DERIVATION), secret(CKK_GENERIC_SECRET, sample(65), protection),
         32}};
    for (const auto& [how, base, whole] : cases) {
      SCOPED_TRACE(how.mechanism);
      CK_OBJECT_HANDLE derived = 0;
      ASSERT_OK(try_derive(how, base, of_size(whole), &derived));
      CK_ATTRIBUTE value{CKA_VALUE, nullptr, 0};
      EXPECT_EQ(p11().C_GetAttributeValue(session, derived, &value, 1), CKR_ATTRIBUTE_SENSITIVE);
      EXPECT_EQ(try_derive(how, base, of_size(whole - 1)), CKR_KEY_SIZE_RANGE);
      EXPECT_EQ(try_derive(how, base, of_size(1)), CKR_KEY_SIZE_RANGE);
    }
    EXPECT_EQ(try_derive(mechanism(CKM_EXTRACT_KEY_FROM_KEY, bit), guarded, of_size(16)),
              CKR_KEY_SIZE_RANGE);
    const CK_MECHANISM mix = mechanism(CKM_XOR_BASE_AND_DATA, string);
    EXPECT_EQ(try_derive(mix, guarded, {{CKA_KEY_TYPE, CKK_DES2}}), CKR_KEY_SIZE_RANGE);
    EXPECT_OK(try_derive(mix, known, {{CKA_KEY_TYPE, CKK_DES2}}));
    EXPECT_EQ(try_derive(mix, session.copy(guarded, {{CKA_COPYABLE, false}}), {}),
              CKR_KEY_FUNCTION_NOT_PERMITTED);
    CK_KEY_DERIVATION_STRING_DATA one_byte{in(data), 1};
    EXPECT_EQ(try_derive(mechanism(CKM_XOR_BASE_AND_DATA, one_byte), guarded, {}),
              CKR_KEY_SIZE_RANGE);
  }
}

TEST_F(Derivation, ADeriveTemplateThatDemandsSecrecyAllowsNoGuessableKey) {
  CK_BBOOL yes = CK_TRUE;
  const CK_ATTRIBUTE sensitive{CKA_SENSITIVE, &yes, sizeof yes};
  const Bytes demand = to_bytes({reinterpret_cast<const CK_BYTE*>(&sensitive), sizeof sensitive});
  const CK_OBJECT_HANDLE base = secret(CKK_AES, sample(16), {{CKA_DERIVE_TEMPLATE, demand}});
  const CK_MECHANISM how = mechanism(CKM_SHA256_KEY_DERIVATION);
  EXPECT_OK(try_derive(how, base, {{CKA_VALUE_LEN, 16}}));
  EXPECT_EQ(try_derive(how, base, {{CKA_VALUE_LEN, 15}}), CKR_KEY_SIZE_RANGE);
}

TEST_F(Derivation, TheDigestOfALongProtectedKeyIsWithheld) {
  CK_MECHANISM how = mechanism(CKM_SHA256);
  const Template sensitive{{CKA_SENSITIVE, true}};
  ASSERT_OK(p11().C_DigestInit(session, &how));
  EXPECT_OK(p11().C_DigestKey(session, secret(CKK_GENERIC_SECRET, sample(64), sensitive)));
  EXPECT_EQ(p11().C_DigestKey(session, secret(CKK_GENERIC_SECRET, sample(65), sensitive)),
            CKR_KEY_INDIGESTIBLE);
}

}  // namespace
}  // namespace qhsm::test
