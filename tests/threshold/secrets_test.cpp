// Once nodes hold a key, the host's memory and its token file, even decrypted, do not.
#include <openssl/bn.h>

#include "faults/secrets/host.hpp"
#include "faults/secrets/templates.hpp"
#include "store/store.hpp"
#include "threshold/local_group.hpp"

namespace qhsm::test {
namespace {

using Bignum = Owned<BIGNUM, BN_free>;
constexpr std::size_t kPrimeSize = 64;

// For a generated key, which the test does not know: any run of bytes that divides its modulus.
bool holds_factor(std::string_view memory, ByteView modulus) {
  const Owned<BN_CTX, BN_CTX_free> context(BN_CTX_new());
  const Bignum n(BN_bin2bn(modulus.data(), static_cast<int>(modulus.size()), nullptr));
  const Bignum candidate(BN_new());
  const Bignum remainder(BN_new());
  for (ByteView rest = bytes_of(memory); rest.size() >= kPrimeSize; rest = rest.subspan(1)) {
    const auto divides = [&](auto read, std::uint8_t top, std::uint8_t bottom) {
      if (top < 0x80 || bottom % 2 == 0) return false;
      read(rest.data(), kPrimeSize, candidate.get());
      BN_mod(remainder.get(), n.get(), candidate.get(), context.get());
      return BN_is_zero(remainder.get()) == 1;
    };
    const std::uint8_t first = rest[0];
    const std::uint8_t last = rest[kPrimeSize - 1];
    if (divides(BN_bin2bn, first, last) || divides(BN_lebin2bn, last, first)) return true;
  }
  return false;
}

class HostSecrets : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    Words options;
    if (GetParam() == "threshold") options = group.emplace(Shape{}).token_options();
    if (GetParam() == "remote") options = group.emplace(Shape{1, 1}).token_options();
    home.init_token("test", options);
    must(host.call(p11().C_Initialize, nullptr), "C_Initialize");
    CK_SLOT_ID* slots = host.put_value(std::array<CK_SLOT_ID, 4>{})->data();
    must(host.call(p11().C_GetSlotList, CK_TRUE, slots, host.put_value<CK_ULONG>(4)), "slots");
    token_file = home / ("tokens/" + std::to_string(slots[0]) + "/token.db");
    CK_SESSION_HANDLE* opened = host.put_value<CK_SESSION_HANDLE>(0);
    must(host.call(p11().C_OpenSession, slots[0], CKF_SERIAL_SESSION | CKF_RW_SESSION, nullptr,
                   nullptr, opened),
         "C_OpenSession");
    session = *opened;
    must(host.call(p11().C_Login, session, CKU_USER, host.put(bytes_of(kUserPin)), kUserPin.size()),
         "C_Login");
  }

  void import_and_sign(const std::string& name, const KeyPair& pair, CK_MECHANISM_TYPE how) {
    const Template key = template_of(pair) + stored;
    CK_OBJECT_HANDLE* place = host.put_value<CK_OBJECT_HANDLE>(0);
    must(host.call(p11().C_CreateObject, session, host.put(key), key.size(), place), "importing");
    const CK_OBJECT_HANDLE handle = *place;
    host.dump_to(dumps, "importing " + name);
    must(host.call(p11().C_SignInit, session, host.put(mechanism(how)), handle), "C_SignInit");
    must(host.call(p11().C_Sign, session, host.put(Bytes(32, 1)), 32, host.put(Bytes(128)),
                   host.put_value<CK_ULONG>(128)),
         "C_Sign");
    host.dump_to(dumps, "signing with " + name);
  }

  Bytes generate_rsa() {
    const Template size{{CKA_MODULUS_BITS, 16 * kPrimeSize}};
    CK_OBJECT_HANDLE* handle = host.put_value<CK_OBJECT_HANDLE>(0);
    must(host.call(p11().C_GenerateKeyPair, session, host.put(mechanism(CKM_RSA_PKCS_KEY_PAIR_GEN)),
                   host.put(size), size.size(), host.put(stored), stored.size(), handle,
                   host.put_value<CK_OBJECT_HANDLE>(0)),
         "generating");
    CK_ATTRIBUTE* attribute = host.put(Template{{CKA_MODULUS, Bytes(2 * kPrimeSize)}});
    must(host.call(p11().C_GetAttributeValue, session, *handle, attribute, 1), "the modulus");
    Bytes modulus = to_bytes({static_cast<CK_BYTE*>(attribute->pValue), attribute->ulValueLen});
    host.dump_to(dumps, "generating");
    return modulus;
  }

  std::string decrypted_token() const {
    store::Store store(token_file);
    store.login({.pin = bytes_of(kUserPin)});
    std::string all(text_of(store.load_vault().expose()));
    for (const store::RecordId id : store.find({}).ids()) {
      const store::Record record = store.read(id).value();
      all.append(text_of(record.attributes.expose())).append(text_of(record.secret.expose()));
    }
    return all;
  }

  const Template stored{{CKA_TOKEN, true}, {CKA_ID, "id"}};
  Home home;
  Host host{""};
  std::optional<LocalGroup> group;
  Dumps dumps;
  std::string token_file;
  CK_SESSION_HANDLE session = 0;
};

TEST_P(HostSecrets, NoKeyIsLeftInMemoryOrInTheToken) {
  const KeyPair rsa = generate_key_pair({{}, 16 * kPrimeSize});
  const KeyPair ecdsa = key_on(Curve::p256);
  const KeyPair eddsa = key_on(Curve::ed25519);
  import_and_sign("RSA", rsa, CKM_RSA_PKCS);
  import_and_sign("P-256", ecdsa, CKM_ECDSA);
  import_and_sign("Ed25519", eddsa, CKM_EDDSA);
  const Bytes generated = generate_rsa();
  dumps.read_core(host.pid());

  Secrets secrets;
  secrets.add("RSA", rsa);
  secrets.add("P-256", ecdsa);
  secrets.add("Ed25519", eddsa);
  EXPECT_EQ(secrets.found_in(dumps), "");
  for (const auto& [page, step] : dumps.pages()) {
    ASSERT_FALSE(holds_factor(page, generated)) << step;
  }

  // A hedged token does hold its keys, which shows that these searches work.
  const bool is_local = GetParam() == "hedged";
  const std::string token = decrypted_token();
  EXPECT_EQ(holds_factor(token, generated), is_local);
  EXPECT_EQ(holds_factor(token, rsa.public_key.modulus), is_local);
  for (const KeyPair* pair : {&rsa, &ecdsa, &eddsa}) {
    EXPECT_EQ(token.find(text_of(pair->secret.expose().last(16))) != token.npos, is_local);
  }
}

INSTANTIATE_TEST_SUITE_P(, HostSecrets, testing::Values("threshold", "remote", "hedged"),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace qhsm::test
