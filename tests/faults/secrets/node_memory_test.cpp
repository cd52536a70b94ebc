// Once it has answered, a node's memory holds no share, seed, whole key or key to its store. A node
// makes itself undumpable, so only root can look.
#include <thread>

#include "dumps.hpp"
#include "templates.hpp"
#include "threshold/local_group.hpp"
#include "threshold/node/opened_node.hpp"
#include "threshold/node/rows.hpp"
#include "threshold/protocol/certificate.hpp"
#include "threshold/wire/key_file.hpp"

namespace qhsm::test {
namespace {

class NodeMemory : public ModuleTest, public testing::WithParamInterface<const char*> {
 protected:
  void SetUp() override { setenv("QHSM_MODEXP", GetParam(), 1); }

  void begin(const Shape& shape) {
    home.init_token("test", group.emplace(shape).token_options());
    restart();
    nodes = shape.nodes;
    for (unsigned node = 1; node <= nodes; ++node) {
      const std::string file = read_file(group->folder(node) + "/credential");
      secrets.add_store_keys(
          group->folder(node) + "/node.db", store::Role::so,
          wire::parse_key_file(wire::KeyFileKind::credential, bytes_of(file)).expose());
    }
    expect_clean("starting");
  }

  // Those of earlier versions stay on the list.
  void note_shares(unsigned node) {
    node::OpenedNode opened({.path = group->folder(node)});
    const SecretBytes vault = opened.store.load_vault();
    CborReader vault_reader(vault.expose());
    vault_reader.array();
    vault_reader.uint();
    secrets.add("the identity key", vault_reader.bytes());
    node::Rows(opened.store).read(node::Table::protocol, [&](ByteView key, ByteView row) {
      if (key.size() != sizeof(threshold::ItemId)) return;
      CborReader in(row);
      in.array_of(2);
      in.uint();
      in.array_of(2);
      in.boolean();
      for (std::size_t left = in.array(); left != 0; --left) {
        in.array_of(3);
        const threshold::Record record =
            in.boolean() ? threshold::read_certified_record(in).record : threshold::read_record(in);
        const ByteView secret = in.bytes();
        secrets.add(record.is_key() ? "a share" : "the epoch's seeds", secret);
        if (record.is_key()) a_share = to_bytes(secret);
      }
    });
  }

  std::string leaks(const std::string& step, bool in_core) {
    Dumps dumps;
    for (unsigned node = 1; node <= nodes; ++node) {
      note_shares(node);
      const pid_t pid = node::running_daemon(group->folder(node));
      dumps.read_memory(pid, step);
      if (in_core && node == 1) dumps.read_core(pid);
    }
    return secrets.found_in(dumps);
  }

  // A node that was not waited for may still be at work; a leak stays.
  void expect_clean(const std::string& step, bool in_core = false) {
    std::string found = leaks(step, in_core);
    for (int again = 0; again < 5 && !found.empty(); ++again) {
      std::this_thread::sleep_for(std::chrono::milliseconds(300));
      found = leaks(step, in_core);
    }
    EXPECT_EQ(found, "");
  }

  void import_and_use(const std::string& name, const KeyPair& pair, CK_MECHANISM_TYPE how) {
    secrets.add(name, pair);
    const CK_OBJECT_HANDLE key = session.create(
        template_of(pair) +
        Template{{CKA_TOKEN, true}, {CKA_SIGN, true}, {CKA_DERIVE, how == CKM_ECDSA}});
    expect_clean("importing " + name);
    session.sign(mechanism(how), key, Bytes(32, 1));
    expect_clean("signing with " + name);
    if (how != CKM_ECDSA) return;

    Bytes peer = key_on(pair.public_key.curve).public_key.value;
    CK_ECDH1_DERIVE_PARAMS parameters{CKD_NULL, 0, nullptr, peer.size(), peer.data()};
    CK_MECHANISM ecdh = mechanism(CKM_ECDH1_DERIVE, parameters);
    const Template wanted{{CKA_CLASS, CKO_SECRET_KEY}, {CKA_KEY_TYPE, CKK_GENERIC_SECRET}};
    CK_OBJECT_HANDLE derived = 0;
    ASSERT_OK(p11().C_DeriveKey(session, &ecdh, key, wanted.data(), wanted.size(), &derived));
    expect_clean("deriving with " + name);
  }

  void use_every_kind_of_key() {
    import_and_use("RSA", generate_key_pair({{}, 1024}), CKM_RSA_PKCS);
    if (GetParam() == std::string("openssl")) return;  // The rest does not depend on modexp.
    import_and_use("P-256", key_on(Curve::p256), CKM_ECDSA);
    import_and_use("P-384", key_on(Curve::p384), CKM_ECDSA);
    import_and_use("Ed25519", key_on(Curve::ed25519), CKM_EDDSA);
  }

  std::optional<LocalGroup> group;
  unsigned nodes = 0;
  Secrets secrets;
  Bytes a_share;
};

TEST_P(NodeMemory, SharesLeaveNothing) {
  begin({.unix_sockets = true});
  use_every_kind_of_key();
  session.generate_on_curve("prime256v1", {{CKA_TOKEN, true}});
  expect_clean("generating");
  const Bytes old_share = a_share;
  qhsm_ok(group->signed_command("refresh"));
  expect_clean("a refresh", true);
  EXPECT_NE(a_share, old_share);
}

TEST_P(NodeMemory, WholeKeysLeaveNothing) {
  begin({.nodes = 1, .threshold = 1, .unix_sockets = true});
  use_every_kind_of_key();
  expect_clean("everything", true);

  // What a node does keep in the clear is found, in its memory and in its core dump.
  secrets.add("its public key", node::node_identity({.path = group->folder(1)}));
  const std::string found = leaks("nothing", true);
  EXPECT_NE(found.find("its public key: after nothing"), std::string::npos);
  EXPECT_NE(found.find("its public key: after the core dump"), std::string::npos);
}

INSTANTIATE_TEST_SUITE_P(, NodeMemory, testing::Values("fastest", "openssl"),
                         [](const auto& path) { return path.param; });

}  // namespace
}  // namespace qhsm::test
