#pragma once

#include "threshold/local_group.hpp"
#include "threshold/oracle.hpp"

#define EXPECT_HAS(text, part) EXPECT_TRUE(mentions(text, part))

namespace qhsm::test {

inline void expect_failure(const Words& words, int status, const std::string& cause) {
  EXPECT_TRUE(refused(qhsm(words), cause, status));
}

// A token named "test" on a group that the test itself starts, with begin().
class GroupTest : public ModuleTest {
 protected:
  void SetUp() override {}

  void begin(const Shape& shape, const std::string& timeout = "60") {
    home.init_token("test", group.emplace(shape).token_options(true, timeout));
    restart();
  }

  // The token has its own copy of the group file, and so has to learn of changes from the nodes.
  void begin_with_own_copy(const Shape& shape, const std::string& timeout) {
    write_file(home / "copy.toml", read_file(group.emplace(shape).file()));
    home.init_token("test", {"--backend", "threshold", "--group", home / "copy.toml", "--admin-key",
                             group->path("admin.key"), "--timeout", timeout});
    restart();
  }

  // ECDSA, which takes the most nodes, is last.
  std::vector<TokenKey> one_key_of_each_protocol() const {
    return {generate_key(session, "rsa1024", {{CKA_ID, "r"}}),
            generate_key(session, "ED25519", {{CKA_ID, "e"}}),
            generate_key(session, "prime256v1", {{CKA_ID, "p"}})};
  }

  // Often enough that every node has its turn.
  void expect_all_sign(const std::vector<TokenKey>& keys, const Session& in) const {
    for (const TokenKey& key : keys) {
      for (int turn = 0; turn < 5; ++turn) ASSERT_OK(try_signing(in, key)) << key.kind;
    }
  }
  void expect_all_sign(const std::vector<TokenKey>& keys) const { expect_all_sign(keys, session); }

  std::optional<LocalGroup> group;
};

}  // namespace qhsm::test
