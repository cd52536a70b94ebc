// After each kind of operation, the memory and registers of the module's host hold no secret.
#include "crypto/hash.hpp"
#include "crypto/hedge.hpp"
#include "crypto/modexp/engine.hpp"
#include "crypto/modexp/kernel.hpp"
#include "crypto/weierstrass.hpp"
#include "host.hpp"
#include "templates.hpp"

namespace qhsm::test {
namespace {

const Template kStored{{CKA_TOKEN, true}, {CKA_SENSITIVE, false}, {CKA_EXTRACTABLE, true}};

Bytes fresh(std::size_t size) {
  Bytes bytes(size);
  random_bytes("test", bytes);
  return bytes;
}

Template secret_key(CK_KEY_TYPE type) {
  return kStored + Template{{CKA_CLASS, CKO_SECRET_KEY}, {CKA_KEY_TYPE, type}};
}

// Every step ends with a dump. They are searched last, when all the secrets are known.
class HostMemory : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    pin = to_bytes(bytes_of(to_hex(fresh(12))));
    setenv("QHSM_PIN", std::string(text_of(pin)).c_str(), 1);
    home.init_token("test");
    unsetenv("QHSM_PIN");
    note_store_keys();

    must(host.call(p11().C_Initialize, nullptr), "C_Initialize");
    CK_SLOT_ID* slots = host.put_value(std::array<CK_SLOT_ID, 4>{})->data();
    must(host.call(p11().C_GetSlotList, CK_TRUE, slots, host.put_value<CK_ULONG>(4)), "slots");
    CK_SESSION_HANDLE* opened = host.put_value<CK_SESSION_HANDLE>(0);
    must(host.call(p11().C_OpenSession, slots[0], CKF_SERIAL_SESSION | CKF_RW_SESSION, nullptr,
                   nullptr, opened),
         "C_OpenSession");
    session = *opened;
    step("login", host.call(p11().C_Login, session, CKU_USER, host.put(pin), pin.size()));
  }

  std::string leaks() {
    dumps.read_core(host.pid());
    return secrets.found_in(dumps);
  }

  void note_store_keys() {
    for (const auto& token : std::filesystem::directory_iterator(home / "tokens")) {
      if (token.is_directory()) {
        secrets.add_store_keys(token.path() / "token.db", store::Role::user, pin);
      }
    }
  }

  void step(const std::string& name, CK_RV rv, CK_RV expected = CKR_OK) {
    EXPECT_EQ(rv, expected) << name;
    host.dump_to(dumps, name);
  }

  // For the calls whose last argument is a new handle.
  CK_OBJECT_HANDLE make(const std::string& name, auto function, auto... arguments) {
    CK_OBJECT_HANDLE* place = host.put_value<CK_OBJECT_HANDLE>(0);
    const CK_RV rv = host.call(function, session, arguments..., place);
    const CK_OBJECT_HANDLE handle = *place;
    step(name, rv);
    return handle;
  }

  // For the calls whose last two arguments are a buffer and its size.
  Bytes output(const std::string& name, CK_RV expected, auto function, auto... arguments) {
    CK_BYTE* place = host.put(Bytes(4096));
    CK_ULONG* size = host.put_value<CK_ULONG>(4096);
    const CK_RV rv = host.call(function, session, arguments..., place, size);
    Bytes result(place, place + *size);
    step(name, rv, expected);
    return result;
  }

  CK_OBJECT_HANDLE create(const std::string& name, const Template& object) {
    return make("creating " + name, p11().C_CreateObject, host.put(object), object.size());
  }

  CK_OBJECT_HANDLE import(const std::string& name, const KeyPair& pair, const Template& more = {}) {
    secrets.add(name, pair);
    return create(name, template_of(pair) + kStored + more);
  }

  CK_OBJECT_HANDLE import(const std::string& name, CK_KEY_TYPE type, const Bytes& value,
                          const Template& more = {}) {
    secrets.add(name, value);
    return create(name, secret_key(type) + Template{{CKA_VALUE, value}} + more);
  }

  Bytes note_attribute(const std::string& name, CK_OBJECT_HANDLE object, CK_ATTRIBUTE_TYPE type) {
    CK_ATTRIBUTE* attribute = host.put(Template{{type, Bytes(1024)}});
    const CK_RV rv = host.call(p11().C_GetAttributeValue, session, object, attribute, 1);
    must(rv, name.c_str());
    Bytes value = to_bytes({static_cast<CK_BYTE*>(attribute->pValue), attribute->ulValueLen});
    secrets.add(name, value);
    step("reading " + name, rv);
    return value;
  }

  Bytes run(const std::string& name, CK_C_SignInit start, CK_C_Sign finish, CK_MECHANISM how,
            CK_OBJECT_HANDLE key, ByteView data, CK_RV expected = CKR_OK) {
    must(host.call(start, session, host.put(how), key), name.c_str());
    return output(name, expected, finish, host.put(data), data.size());
  }
  Bytes sign(const std::string& name, CK_MECHANISM how, CK_OBJECT_HANDLE key, ByteView data) {
    return run("signing with " + name, p11().C_SignInit, p11().C_Sign, how, key, data);
  }
  Bytes encrypt(const std::string& name, CK_MECHANISM how, CK_OBJECT_HANDLE key, ByteView data) {
    return run("encrypting with " + name, p11().C_EncryptInit, p11().C_Encrypt, how, key, data);
  }
  Bytes decrypt(const std::string& name, CK_MECHANISM how, CK_OBJECT_HANDLE key, ByteView data,
                CK_RV expected = CKR_OK) {
    return run("decrypting with " + name, p11().C_DecryptInit, p11().C_Decrypt, how, key, data,
               expected);
  }

  void derive(const std::string& name, CK_MECHANISM how, CK_OBJECT_HANDLE base,
              const Template& more = {}) {
    const Template key = secret_key(CKK_GENERIC_SECRET) + more;
    const CK_OBJECT_HANDLE derived = make("deriving with " + name, p11().C_DeriveKey, host.put(how),
                                          base, host.put(key), key.size());
    note_attribute("what " + name + " derived", derived, CKA_VALUE);
  }

  // One nonce is as good as the key: k = (h + r x) / s.
  void sign_and_note_nonce(const std::string& name, CK_MECHANISM_TYPE how, const KeyPair& pair,
                           const Modulus& q) {
    const Bytes digest(20, 7), signature = sign(name, mechanism(how), import(name, pair), digest);
    const Number r = Number::from_bytes(ByteView(signature).first(q.size()));
    const Number s = Number::from_bytes(ByteView(signature).last(q.size()));
    const Number product = q.multiply(r, Number::from_bytes(pair.secret.expose()));
    const Number nonce =
        q.multiply(q.add(Number::from_bytes(digest), product), *public_inverse(s, q.value()));
    for (const Number& value : {product, nonce, *public_inverse(nonce, q.value())}) {
      secrets.add(name + ", nonce", value.to_public_bytes());
    }
  }

  Home home;
  Host host{GetParam()};
  Dumps dumps;
  Secrets secrets;
  Bytes pin;
  CK_SESSION_HANDLE session = 0;
};

TEST_P(HostMemory, KeysWithAModulusLeaveNothing) {
  for (const unsigned bits : {1024, 2048}) {
    const std::string name = "RSA-" + std::to_string(bits);
    const KeyPair pair = generate_key_pair({{}, bits});
    const CK_OBJECT_HANDLE key = import(name, pair);
    const CK_OBJECT_HANDLE public_key =
        create("a public key", public_fields(pair.public_key, CKO_PUBLIC_KEY));
    CK_RSA_PKCS_PSS_PARAMS pss{CKM_SHA256, CKG_MGF1_SHA256, 32};
    CK_RSA_PKCS_OAEP_PARAMS oaep{CKM_SHA256, CKG_MGF1_SHA256, CKZ_DATA_SPECIFIED};
    sign(name, mechanism(CKM_SHA256_RSA_PKCS), key, bytes_of("text"));
    sign(name + " PSS", mechanism(CKM_SHA256_RSA_PKCS_PSS, pss), key, bytes_of("text"));
    for (const CK_MECHANISM how : {mechanism(CKM_RSA_PKCS), mechanism(CKM_RSA_PKCS_OAEP, oaep)}) {
      const Bytes plain = fresh(48);
      secrets.add("an RSA plaintext", plain);
      decrypt(name, how, key, encrypt(name, how, public_key, plain));
      decrypt(name + " and bad padding", how, key, Bytes(bits / 8, 1),
              how.mechanism == CKM_RSA_PKCS ? CKR_OK : CKR_ENCRYPTED_DATA_INVALID);
    }
  }
  const KeyPair bare = generate_key_pair({{}, 1024});
  secrets.add("an RSA key given without its primes", bare);
  create("an RSA key without its primes",
         public_fields(bare.public_key, CKO_PRIVATE_KEY) +
             Template{{CKA_PRIVATE_EXPONENT, to_bytes(bare.secret.expose())}});

  const Template size{{CKA_MODULUS_BITS, 1024}};
  const CK_OBJECT_HANDLE made = make(
      "generating RSA", p11().C_GenerateKeyPair, host.put(mechanism(CKM_RSA_PKCS_KEY_PAIR_GEN)),
      host.put(size), size.size(), host.put(kStored), kStored.size(), host.put_value<CK_ULONG>(0));
  Attributes generated;
  generated.set_number(CKA_KEY_TYPE, CKK_RSA).set_bytes(CKA_MODULUS, {});
  generated.set_bytes(CKA_PUBLIC_EXPONENT, Bytes{1, 0, 1});
  for (const Attribute& part : secret_attributes(bare)) {
    generated.set_bytes(part.type(), note_attribute("a generated RSA key", made, part.type()));
  }
  secrets.add("a generated RSA key", checked_key_pair(key_pair_in(generated)));

  const KeyPair dsa = generate_key_pair({generate_domain(KeyType::dsa, 1024, 0)});
  sign_and_note_nonce("DSA", CKM_DSA, dsa, Modulus(dsa.public_key.order));
  const KeySpec group{generate_domain(KeyType::dh, 2048, 0)};
  Bytes peer = generate_key_pair(group).public_key.value;
  derive("DH", {CKM_DH_PKCS_DERIVE, peer.data(), peer.size()},
         import("DH", generate_key_pair(group), {{CKA_DERIVE, true}}));
  EXPECT_EQ(leaks(), "");
}

std::vector<const char*> modexp_names() {
  std::vector<const char*> names = {"openssl"};
  for (const modexp::Kernel* kernel : modexp::usable_kernels()) names.push_back(kernel->name);
  return names;
}

INSTANTIATE_TEST_SUITE_P(, HostMemory, testing::ValuesIn(modexp_names()),
                         [](const auto& path) { return path.param; });

// The rest does not depend on modexp.
class HostMemoryOnce : public HostMemory {};
INSTANTIATE_TEST_SUITE_P(, HostMemoryOnce, testing::Values(""));

TEST_P(HostMemoryOnce, KeysOnCurvesLeaveNothing) {
  for (const CurveInfo& info : all_curves()) {
    const std::string name(info.name);
    if (info.type == KeyType::ec) {
      sign_and_note_nonce(name, CKM_ECDSA, key_on(info.curve),
                          WeierstrassCurve::of(info.curve).order());
    }
    if (info.type == KeyType::edwards) {
      sign(name, mechanism(CKM_EDDSA), import(name, key_on(info.curve)), bytes_of("text"));
    } else {
      const CK_OBJECT_HANDLE key = import(name, key_on(info.curve), {{CKA_DERIVE, true}});
      const Bytes peer = key_on(info.curve).public_key.value;
      CK_ECDH1_DERIVE_PARAMS parameters{CKD_NULL, 0, nullptr, peer.size(), host.put(peer)};
      derive(name, mechanism(CKM_ECDH1_DERIVE, parameters), key);
    }

    const Template curve{{CKA_EC_PARAMS, to_ec_params(info.curve)}};
    const CK_MECHANISM_TYPE how = info.type == KeyType::ec        ? CKM_EC_KEY_PAIR_GEN
                                  : info.type == KeyType::edwards ? CKM_EC_EDWARDS_KEY_PAIR_GEN
                                                                  : CKM_EC_MONTGOMERY_KEY_PAIR_GEN;
    const CK_OBJECT_HANDLE made = make(
        "generating " + name, p11().C_GenerateKeyPair, host.put(mechanism(how)), host.put(curve),
        curve.size(), host.put(kStored), kStored.size(), host.put_value<CK_ULONG>(0));
    note_attribute("a generated " + name + " key", made, CKA_VALUE);
  }
  EXPECT_EQ(leaks(), "");
}

TEST_P(HostMemoryOnce, SecretKeysLeaveNothing) {
  const Bytes text(64, 1);
  std::array<CK_BYTE, 16> iv{};
  const CK_OBJECT_HANDLE aes = import("AES", CKK_AES, fresh(32));
  for (const CK_MECHANISM how : {mechanism(CKM_AES_ECB), mechanism(CKM_AES_CBC_PAD, iv)}) {
    decrypt("AES", how, aes, encrypt("AES", how, aes, text));
  }
  CK_GCM_PARAMS parameters;
  const auto with_gcm = [&] {
    parameters = {host.put(iv), 12, 96, nullptr, 0, 128};
    return mechanism(CKM_AES_GCM, parameters);
  };
  const Bytes sealed = encrypt("AES-GCM", with_gcm(), aes, text);
  decrypt("AES-GCM", with_gcm(), aes, sealed);
  decrypt("AES-GCM and a bad tag", with_gcm(), aes, text, CKR_ENCRYPTED_DATA_INVALID);
  CK_CCM_PARAMS ccm{text.size(), host.put(iv), 12, nullptr, 0, 16};
  encrypt("AES-CCM", mechanism(CKM_AES_CCM, ccm), aes, text);
  sign("AES-CMAC", mechanism(CKM_AES_CMAC), aes, text);

  const Bytes mac_key = fresh(32);
  const CK_OBJECT_HANDLE mac = import("HMAC", CKK_GENERIC_SECRET, mac_key);
  for (const Hash hash : {Hash::sha256, Hash::sha512}) {
    // The state after the key's block forges as well as the key does.
    const Hmac keyed(hash, mac_key);
    const auto* state = reinterpret_cast<const std::uint8_t*>(&keyed);
    for (const std::size_t half : {std::size_t{0}, sizeof(Hasher)}) {
      secrets.add("a keyed HMAC state", {state + half + 8, digest_size(hash)});
    }
    sign("HMAC", mechanism(hash == Hash::sha256 ? CKM_SHA256_HMAC : CKM_SHA512_HMAC), mac, text);
  }

  CK_OBJECT_HANDLE other = import("a second key", CKK_GENERIC_SECRET, fresh(32));
  derive("concatenation", mechanism(CKM_CONCATENATE_BASE_AND_KEY, other),
         import("a base key", CKK_GENERIC_SECRET, fresh(32), {{CKA_DERIVE, true}}));
  const Template wanted = kStored + Template{{CKA_VALUE_LEN, 32}};
  note_attribute("a generated AES key",
                 make("generating AES", p11().C_GenerateKey, host.put(mechanism(CKM_AES_KEY_GEN)),
                      host.put(wanted), wanted.size()),
                 CKA_VALUE);
  EXPECT_EQ(leaks(), "");
}

TEST_P(HostMemoryOnce, TheLifeOfKeysAndPinsLeavesNothing) {
  const CK_OBJECT_HANDLE wrapper =
      import("a wrapping key", CKK_AES, fresh(32), {{CKA_WRAP, true}, {CKA_UNWRAP, true}});
  const CK_MECHANISM how = mechanism(CKM_AES_KEY_WRAP_PAD);
  const std::pair<CK_OBJECT_HANDLE, Template> keys[] = {
      {import("RSA", generate_key_pair({{}, 1024})),
       {{CKA_CLASS, CKO_PRIVATE_KEY}, {CKA_KEY_TYPE, CKK_RSA}}},
      {import("P-256", key_on(Curve::p256)),
       {{CKA_CLASS, CKO_PRIVATE_KEY}, {CKA_KEY_TYPE, CKK_EC}}},
      {import("AES", CKK_AES, fresh(32)), secret_key(CKK_AES)}};
  const Template label{{CKA_LABEL, "another"}};
  for (const auto& [key, kind] : keys) {
    const Bytes wrapped = output("wrapping", CKR_OK, p11().C_WrapKey, host.put(how), wrapper, key);
    make("unwrapping", p11().C_UnwrapKey, host.put(how), wrapper, host.put(wrapped), wrapped.size(),
         host.put(kind), kind.size());
    const CK_OBJECT_HANDLE copy = make("copying", p11().C_CopyObject, key, nullptr, 0UL);
    step("renaming", host.call(p11().C_SetAttributeValue, session, copy, host.put(label), 1));
    step("destroying", host.call(p11().C_DestroyObject, session, copy));
  }

  const Bytes old_pin = std::exchange(pin, to_bytes(bytes_of(to_hex(fresh(12)))));
  step("changing the PIN", host.call(p11().C_SetPIN, session, host.put(old_pin), old_pin.size(),
                                     host.put(pin), pin.size()));
  note_store_keys();
  step("logout", host.call(p11().C_Logout, session));
  step("a wrong PIN",
       host.call(p11().C_Login, session, CKU_USER, host.put(old_pin), old_pin.size()),
       CKR_PIN_INCORRECT);
  step("a second login", host.call(p11().C_Login, session, CKU_USER, host.put(pin), pin.size()));

  // These keys now come from the file.
  const Template wanted{{CKA_KEY_TYPE, CKK_RSA}};
  step("searching", host.call(p11().C_FindObjectsInit, session, host.put(wanted), 1));
  CK_OBJECT_HANDLE* found = host.put_value<CK_OBJECT_HANDLE>(0);
  must(host.call(p11().C_FindObjects, session, found, 1, host.put_value<CK_ULONG>(0)), "finding");
  sign("a key from the file", mechanism(CKM_RSA_PKCS), *found, bytes_of("text"));
  step("C_Finalize", host.call(p11().C_Finalize, nullptr));
  EXPECT_EQ(leaks(), "");
}

// Each leaves a secret behind in its own way.
void keep_reversed(const CK_BYTE* secret) {
  static Bytes kept;
  kept.assign(std::make_reverse_iterator(secret + 32), std::make_reverse_iterator(secret));
}

void leave_digits_on_the_stack(const CK_BYTE* secret) {
  const Number number = Number::from_bytes({secret, 32});
  volatile std::uint64_t digits[2000] = {};
  for (std::size_t bit = 0; bit < 256; ++bit) {
    digits[bit / 28 * 2] = digits[bit / 28 * 2] | number.bit(bit) << (bit % 28);
  }
}

void leave_in_a_register([[maybe_unused]] const CK_BYTE* secret) {
#ifdef __x86_64__
  asm volatile("movups (%0), %%xmm13" : : "r"(secret) : "xmm13");
#else
  keep_reversed(secret);
#endif
}

TEST_P(HostMemoryOnce, PlantedLeaksAreFound) {
  for (const auto leak : {leave_in_a_register, leave_digits_on_the_stack, keep_reversed}) {
    const Bytes secret = fresh(32);
    Secrets planted;
    planted.add("planted", secret);
    Dumps memory, core;
    host.put(secret);
    host.dump_to(memory, "nothing");
    EXPECT_EQ(planted.found_in(memory), "");
    host.call(leak, host.put(secret));
    host.dump_to(memory, "the leak");
    EXPECT_NE(planted.found_in(memory), "");
    if (leak != keep_reversed) continue;
    core.read_core(host.pid());
    EXPECT_NE(planted.found_in(core), "");
  }
}

}  // namespace
}  // namespace qhsm::test
