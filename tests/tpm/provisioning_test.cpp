// The owner's token and the target's token share a home here; only files pass between them.
#include "tpm/provisioning/provisioning.hpp"

#include "tpm/root.hpp"
#include "tpm/tpm_token.hpp"

namespace qhsm::test {
namespace {

using tpm::Bundle;
using tpm::Request;

const Bytes kMessage(32, 5);

// Certificates take long to make, so the tests share two chips from one maker.
struct Factory {
  TpmMaker maker;
  Swtpm target{{.maker = &maker}};
  Swtpm sibling{{.maker = &maker}};
};

class ProvisioningTest : public ::testing::Test {
 protected:
  static void SetUpTestSuite() { factory = std::make_unique<Factory>(); }
  static void TearDownTestSuite() { factory.reset(); }

  void SetUp() override {
    chip.extend(7);
    expected_pcrs = "0=" + chip.pcr(0) + ",7=" + chip.pcr(7);
    write_file(home / "cas", read_file(factory->maker.root_certificate()) +
                                 read_file(factory->maker.issuer_certificate()));
    home.init_token("owner");
    recovery_key = recovery_key_in(make_target("target", chip));
    ASSERT_TRUE(done(qhsm({"key", "generate", "web", "--token", "owner", "--type", "p256"})));
    ASSERT_TRUE(done(request_from("target")));
  }

  void TearDown() override {
    p11().C_Finalize(nullptr);
    EXPECT_EQ(chip.loaded() + factory->sibling.loaded(), "");
  }

  std::string make_target(const std::string& label, const Swtpm& on, const Words& more = {}) const {
    return home.init_token(label, Words{"--backend", "tpm", "--tcti", on.tcti()} + more);
  }

  Finished request_from(const std::string& token, const Words& more = {}) const {
    std::filesystem::remove(home / "request");
    return qhsm(Words{"provision", "request", home / "request", "--token", token} + more);
  }

  // A refusal must leave no bundle.
  Finished send(const Words& more = {"--key", "web"}) const {
    std::filesystem::remove(home / "bundle");
    Finished sent = qhsm(Words{"provision", "send", home / "request", home / "bundle", "--token",
                               "owner", "--ca", home / "cas", "--pcrs", expected_pcrs} +
                         more);
    EXPECT_EQ(std::filesystem::exists(home / "bundle"), sent.status == 0);
    return sent;
  }

  Finished receive(const std::string& token = "target", const Words& more = {}) const {
    return qhsm(Words{"provision", "receive", home / "bundle", "--token", token} + more);
  }

  Request request() const { return tpm::decode_request(bytes_of(read_file(home / "request"))); }
  Bundle bundle() const { return tpm::decode_bundle(bytes_of(read_file(home / "bundle"))); }
  void put(const Request& request) const { write_file(home / "request", text_of(encode(request))); }
  void put(const Bundle& bundle) const { write_file(home / "bundle", text_of(encode(bundle))); }

  static Session user_of(const std::string& token) {
    p11().C_Initialize(nullptr);
    const Session session(slot_of(token));
    session.login();
    return session;
  }

  static void expect_key_arrived(const std::string& token = "target") {
    const Session owner = user_of("owner");
    const Session target = user_of(token);
    const auto key = target.find({{CKA_CLASS, CKO_PRIVATE_KEY}, {CKA_LABEL, "web"}});
    ASSERT_EQ(key.size(), 1);
    EXPECT_FALSE(target.flag(key[0], CKA_EXTRACTABLE));
    EXPECT_OK(owner.verify(mechanism(CKM_ECDSA),
                           owner.find({{CKA_CLASS, CKO_PUBLIC_KEY}, {CKA_LABEL, "web"}}).at(0),
                           kMessage, target.sign(mechanism(CKM_ECDSA), key[0], kMessage)));
  }

  static void expect_nothing_arrived() { EXPECT_TRUE(user_of("target").find({}).empty()); }

  // The request, with a key that the real TPM has made to other orders.
  void put_request_with(TPMA_OBJECT attributes, const Bytes& policy) const {
    Request changed = request();
    tpm::with_root(
        tpm::parse_address(chip.tcti()), {}, [&](tpm::Chip& real, const tpm::LoadedObject& root) {
          changed.binding_key =
              tpm::create(real, root, tpm::object_template(TPM2_ALG_ECC, attributes, policy));
        });
    put(changed);
  }

  static inline std::unique_ptr<Factory> factory;
  Swtpm& chip = factory->target;
  Home home;
  std::string expected_pcrs;
  std::string recovery_key;
};

TEST_F(ProvisioningTest, OneKeyTravelsWithItsPublicHalfAndNothingElse) {
  ASSERT_TRUE(done(qhsm({"key", "generate", "ca", "--token", "owner", "--type", "ed25519"})));
  ASSERT_TRUE(done(send()));
  ASSERT_TRUE(done(receive()));
  EXPECT_TRUE(refused(receive(), "already"));
  expect_key_arrived();
  EXPECT_EQ(user_of("target").find({}).size(), 2);
  EXPECT_TRUE(refused(send({"--key", "absent"}), "absent"));
  EXPECT_TRUE(refused(send({}), "--all", 2));
}

TEST_F(ProvisioningTest, AWholeTokenTravelsEncryptedWithItsAttributes) {
  const Session owner = user_of("owner");
  const std::string secret = "thirty-two bytes of AES key here";
  const CK_OBJECT_HANDLE aes = owner.create({{CKA_CLASS, CKO_SECRET_KEY},
                                             {CKA_KEY_TYPE, CKK_AES},
                                             {CKA_TOKEN, true},
                                             {CKA_VALUE, secret},
                                             {CKA_ENCRYPT, true}});
  owner.create(
      {{CKA_CLASS, CKO_DATA}, {CKA_TOKEN, true}, {CKA_PRIVATE, true}, {CKA_VALUE, "note"}});
  owner.generate_rsa(2048, {{CKA_TOKEN, true}});

  ASSERT_TRUE(done(send({"--all"})));
  EXPECT_FALSE(mentions(read_file(home / "bundle"), secret));
  ASSERT_TRUE(done(receive()));

  expect_key_arrived();
  const Session target = user_of("target");
  EXPECT_EQ(target.find({}).size(), owner.find({}).size());
  EXPECT_EQ(target.find({{CKA_CLASS, CKO_DATA}, {CKA_PRIVATE, true}, {CKA_VALUE, "note"}}).size(),
            1);
  const CK_OBJECT_HANDLE copy = target.find({{CKA_CLASS, CKO_SECRET_KEY}}).at(0);
  EXPECT_FALSE(target.flag(copy, CKA_DECRYPT));
  EXPECT_EQ(target.encrypt(mechanism(CKM_AES_ECB), copy, kMessage),
            owner.encrypt(mechanism(CKM_AES_ECB), aes, kMessage));
}

TEST_F(ProvisioningTest, AKeyMigratesOnToAResidentTokenAndNoFurther) {
  ASSERT_TRUE(done(send()));
  ASSERT_TRUE(done(receive()));
  const Swtpm& next = factory->sibling;
  make_target("next", next, {"--resident", "--pcrs", "4"});
  ASSERT_TRUE(done(request_from("next")));
  const auto send_from = [&](const std::string& token) {
    std::filesystem::remove(home / "bundle");
    return qhsm({"provision", "send", home / "request", home / "bundle", "--token", token, "--all",
                 "--ca", home / "cas", "--pcrs", "4=" + next.pcr(4)});
  };
  ASSERT_TRUE(done(send_from("target")));
  ASSERT_TRUE(done(receive("next")));
  expect_key_arrived("next");
  EXPECT_TRUE(refused(send_from("next"), "cannot leave"));
}

TEST_F(ProvisioningTest, AKeyIsHandedOnToARemoteNode) {
  ASSERT_TRUE(done(send()));
  ASSERT_TRUE(done(receive()));
  const OnExit stop([&] { qhsm({"group", "stop", home / "domain"}); });
  ASSERT_TRUE(done(qhsm({"group", "local", home / "domain", "--nodes", "1", "--unix"})));
  home.init_token("far", {"--backend", "remote", "--group", home / "domain/group.toml",
                          "--admin-key", home / "domain/admin.key"});
  ASSERT_TRUE(done(qhsm(
      {"key", "move", "web", "--token", "target", "--to", "far", "--to-pin-file", "-", "--yes"},
      kUserPin)));
  expect_key_arrived("far");
}

TEST_F(ProvisioningTest, AnUnextractableKeyNeedsTheSoPinToo) {
  setenv("QHSM_SO_PIN", "not the PIN", 1);
  EXPECT_TRUE(refused(send(), "PIN"));
  unsetenv("QHSM_SO_PIN");
  EXPECT_TRUE(refused(send(), "SO PIN", 2));
}

TEST_F(ProvisioningTest, ATrustedObjectNeedsTheTargetsSoPin) {
  must(p11().C_Initialize(nullptr), "C_Initialize");
  const Session officer(slot_of("owner"));
  ASSERT_OK(officer.login(CKU_SO, kSoPin));
  ASSERT_OK(officer.set(officer.find({{CKA_CLASS, CKO_PUBLIC_KEY}}).at(0), {{CKA_TRUSTED, true}}));
  ASSERT_TRUE(done(send()));
  setenv("QHSM_SO_PIN", "not the PIN", 1);
  EXPECT_TRUE(refused(receive(), "PIN"));
  expect_nothing_arrived();
  setenv("QHSM_SO_PIN", kSoPin.c_str(), 1);
  EXPECT_TRUE(done(receive()));
}

TEST_F(ProvisioningTest, AWrongCaIsRefused) {
  // The right names, on other keys.
  const TpmMaker impostor;
  const Swtpm fake({.maker = &impostor});
  write_file(home / "cas",
             read_file(impostor.root_certificate()) + read_file(impostor.issuer_certificate()));
  EXPECT_TRUE(refused(send(), "no valid chain to the given CAs"));
  write_file(home / "cas", read_file(factory->maker.root_certificate()));
  EXPECT_TRUE(refused(send(), "unable to get local issuer"));

  std::string as_saved = "\xef\xbb\xbfOur maker\r\n";
  for (const char letter : read_file(factory->maker.issuer_certificate())) {
    as_saved += letter == '\n' ? "\r\n" : std::string(1, letter);
  }
  write_file(home / "cas", as_saved);
  EXPECT_TRUE(done(send()));
}

TEST_F(ProvisioningTest, ACertificateThatIsNotATpmsIsRefused) {
  const auto new_certificate = [&](const std::string& name, const Words& more) {
    run_ok(Words{"openssl", "req", "-x509", "-newkey", "rsa:2048", "-noenc", "-subj", "/CN=" + name,
                 "-keyout", home / (name + ".key"), "-out", home / name} +
           more);
  };
  new_certificate("cas", {});
  new_certificate("server", {"-CA", home / "cas", "-CAkey", home / "cas.key", "-addext",
                             "basicConstraints=CA:false"});
  ASSERT_TRUE(done(request_from("target", {"--certificate", home / "server"})));
  EXPECT_TRUE(refused(send(), "not that of a TPM's endorsement key"));
}

TEST_F(ProvisioningTest, ATpmWithNoCertificateOrATokenWithNoPcrsSaysSo) {
  const Swtpm bare;
  make_target("bare", bare);
  EXPECT_TRUE(refused(request_from("bare"), "--certificate"));
  make_target("unbound", chip, {"--pcrs", "none"});
  EXPECT_TRUE(refused(request_from("unbound"), "no PCR"));
}

TEST_F(ProvisioningTest, WrongPcrsAreRefusedByTheOwner) {
  const std::string right = expected_pcrs;
  expected_pcrs = "0=" + chip.pcr(0) + ",7=" + chip.pcr_after_extend(7);
  EXPECT_TRUE(refused(send(), "expected value of PCR 7"));

  // The claim is not what counts.
  Request lying = request();
  const tpm::Pcrs truth = std::exchange(lying.claimed, tpm::parse_pcrs(expected_pcrs));
  put(lying);
  EXPECT_TRUE(refused(send(), "policy is not that of the PCR values"));
  lying.claimed = truth;
  put(lying);

  expected_pcrs = right + ",4=" + chip.pcr(4);
  EXPECT_TRUE(refused(send(), "expected value of PCR 4"));
  expected_pcrs = "0=" + chip.pcr(0);
  EXPECT_TRUE(refused(send(), "also tied to PCR 7"));
  for (const char* no_values : {"0,7", "none"}) {
    expected_pcrs = no_values;
    EXPECT_TRUE(refused(send(), "give the value", 2));
  }
}

TEST_F(ProvisioningTest, WrongPcrsAreRefusedByTheTpm) {
  ASSERT_TRUE(done(send()));
  make_target("weaker", chip, {"--pcrs", "0"});
  EXPECT_TRUE(refused(receive("weaker"), "not bound to the bundle's value of PCR 7"));

  chip.extend(7);
  ASSERT_TRUE(done(qhsm({"token", "reseal", "target", "--recovery-key-file", "-"}, recovery_key)));
  EXPECT_TRUE(refused(receive(), "made for in PCR 7"));
  Bundle edited = bundle();
  edited.pcrs[7] = from_hex(chip.pcr(7)).value();
  put(edited);
  EXPECT_TRUE(refused(receive(), "policy check failed"));
  expect_nothing_arrived();
}

TEST_F(ProvisioningTest, AnotherTpmIsRefused) {
  const std::string name = chip.tool({"tpm2_readpublic", "-c", "0x81010001"}).substr(6, 68);
  EXPECT_TRUE(mentions(request_from("target").out, name));
  ASSERT_TRUE(done(send({"--all", "--endorsement-name", name})));

  make_target("sibling", factory->sibling, {"--pcrs", expected_pcrs});
  ASSERT_TRUE(done(request_from("sibling")));
  EXPECT_TRUE(refused(send({"--all", "--endorsement-name", name}), "from another TPM"));

  make_target("elsewhere", factory->sibling);
  ASSERT_TRUE(done(request_from("target")));
  ASSERT_TRUE(done(send()));
  EXPECT_TRUE(refused(receive("elsewhere"), "made for another TPM"));
}

TEST_F(ProvisioningTest, ABindingKeyThatCouldLeaveOrIgnoreItsPolicyIsRefused) {
  const TPMT_PUBLIC honest = request().binding_key.public_area;
  const Bytes policy = to_bytes(tpm::view_of(honest.authPolicy));
  const std::pair<TPMA_OBJECT, const char*> flips[] = {
      {tpm::kStaysInTpm, "could leave its TPM"},
      {TPMA_OBJECT_USERWITHAUTH, "with a password, in any boot state"},
      {TPMA_OBJECT_SIGN_ENCRYPT, "for decryption alone"},
  };
  for (const auto& [flipped, cause] : flips) {
    put_request_with(honest.objectAttributes ^ flipped, policy);
    EXPECT_TRUE(refused(send(), cause));
  }
  put_request_with(honest.objectAttributes, Bytes(32));
  EXPECT_TRUE(refused(send(), "policy is not"));

  Request imported = request();
  imported.binding_key.public_area.objectAttributes ^= TPMA_OBJECT_SENSITIVEDATAORIGIN;
  put(imported);
  EXPECT_TRUE(refused(send(), "made outside its TPM"));
}

// The owner cannot tell such lies from the request. They only earn a bundle that nobody can open.
TEST_F(ProvisioningTest, ABindingKeyOutsideTheCertifiedTpmOpensNothing) {
  const Request honest = request();
  const Swtpm uncertified;
  expected_pcrs = "4=" + uncertified.pcr(4);
  make_target("liar", uncertified, {"--pcrs", "4"});
  write_file(home / "borrowed", text_of(honest.certificate));
  ASSERT_TRUE(done(request_from("liar", {"--certificate", home / "borrowed"})));
  ASSERT_TRUE(done(send()));

  // The TPM that has the certified key lacks the binding key, and the other way round.
  EXPECT_TRUE(refused(receive(), "its binding key is not in this TPM"));
  Bundle edited = bundle();
  edited.endorsement_name =
      tpm::endorsement_name(tpm::bind({}, {{"tcti", uncertified.tcti()}}).settings);
  put(edited);
  EXPECT_TRUE(refused(receive("liar"), "its binding key is not in this TPM"));

  // Nor does the certified TPM give the credential up for a key of its own.
  ASSERT_TRUE(done(send()));
  edited = bundle();
  edited.binding_key = honest.binding_key;
  put(edited);
  EXPECT_TRUE(refused(receive(), "command 0x147"));
  expect_nothing_arrived();
}

// A liar with access to the certified TPM can load the bare public key there, under the same name.
TEST_F(ProvisioningTest, APublicKeyAloneDoesNotActivateTheCredential) {
  ASSERT_TRUE(done(send()));
  const Bundle sent = bundle();
  tpm::with_root(
      tpm::parse_address(chip.tcti()), {}, [&](tpm::Chip& real, const tpm::LoadedObject& root) {
        const TPM2B_PUBLIC key{.publicArea = sent.binding_key.public_area};
        TPM2_HANDLE handle = 0;
        real.call(Tss2_Sys_LoadExternal, nullptr, nullptr, &key, TPM2_RH_OWNER, &handle, nullptr,
                  nullptr);
        const tpm::LoadedObject bare{{real, handle}, key.publicArea, tpm::name_of(key.publicArea)};
        EXPECT_TRUE(fails_with(CKR_DEVICE_ERROR, "not available", [&] {
          tpm::activate_credential(real, root, bare, tpm::endorsement_key(real), sent.credential);
        }));
      });
}

TEST_F(ProvisioningTest, AnAlteredBundleIsRefused) {
  const Finished sent = send();
  const std::string file = read_file(home / "bundle");
  const Bundle original = bundle();
  for (const std::string& damaged : {file.substr(0, file.size() - 1), file + "\n", std::string()}) {
    write_file(home / "bundle", damaged);
    EXPECT_TRUE(refused(receive(), "altered"));
  }

  // With the checksum made right again. The library is called directly, since this is every byte.
  const tpm::Settings token = tpm::bind({}, {{"tcti", chip.tcti()}, {"pcrs", "0,7"}}).settings;
  EXPECT_FALSE(tpm::open_bundle(token, original).empty());
  for (std::size_t at = 0; at < file.size() - 32; at += long_mode() ? 1 : 7) {
    Bytes body = to_bytes(bytes_of(file).first(file.size() - 32));
    body[at] ^= 1 << at % 8;
    const Bytes forged = concat({body, tpm::sha256({body})});
    EXPECT_TRUE(fails_with(CKR_DATA_INVALID, "bundle", [&] {
      tpm::open_bundle(token, tpm::decode_bundle(forged));
    })) << at;
  }
  Bundle edited = original;
  edited.ciphertext[0] ^= 1;
  put(edited);
  EXPECT_TRUE(refused(receive(), "not authentic"));

  // Anyone who has the request can make a valid bundle; the fingerprint tells the owner's.
  const std::string fingerprint = tpm::fingerprint_of(bytes_of(file));
  EXPECT_TRUE(mentions(sent.out, fingerprint));
  ASSERT_TRUE(done(send()));
  EXPECT_TRUE(refused(receive("target", {"--fingerprint", fingerprint}), "fingerprint"));
  expect_nothing_arrived();
  put(original);
  EXPECT_TRUE(done(receive("target", {"--fingerprint", fingerprint})));
}

TEST_F(ProvisioningTest, ATpmThatMustDeriveItsEndorsementKeyWorksToo) {
  const Swtpm fresh({.maker = &factory->maker});
  fresh.tool({"tpm2_evictcontrol", "-c", "0x81010001"});
  make_target("fresh", fresh, {"--pcrs", "4"});
  expected_pcrs = "4=" + fresh.pcr(4);
  ASSERT_TRUE(done(request_from("fresh")));
  ASSERT_TRUE(done(send()));
  ASSERT_TRUE(done(receive("fresh")));
  expect_key_arrived("fresh");
  EXPECT_EQ(fresh.loaded(), "");
}

}  // namespace
}  // namespace qhsm::test
