// Where tokens live. Each is HOME/SLOT/token.db: the folder's name is its slot ID, and the folder
// holds its journal, so that one token can be shared with a group without the others.
#pragma once

#include <map>

#include "token/token.hpp"

namespace qhsm {

struct NewToken {
  std::string label;
  std::string backend;  // Empty: the default.
  BackendOptions options;
  ByteView so_pin;
  std::optional<ByteView> user_pin;
  store::Settings settings;
  std::optional<gid_t> group;
  std::optional<CK_SLOT_ID> slot;  // Else the free slot.
  std::string serial;              // Else 16 random hex digits.
  // Runs before anyone else can see the token, which is not made if this throws.
  std::function<void(Token&)> fill;
};

struct CreatedToken {
  CK_SLOT_ID slot = 0;
  std::vector<Fact> notices;
  SecretBytes recovery_key;  // As text; made whenever the backend guards the PINs.
};

// Not for use from several threads at once; its tokens are.
class TokenDirectory {
 public:
  struct Listing {
    std::map<CK_SLOT_ID, std::shared_ptr<Token>> tokens;
    CK_SLOT_ID free_slot = 0;           // Above every slot in use.
    std::vector<std::string> problems;  // Tokens that cannot be opened, with path and cause.
  };

  // $QHSM_HOME alone if it is set; else /var/lib/qhsm for root, and for others
  // $XDG_DATA_HOME/qhsm and whichever system tokens they may read.
  explicit TokenDirectory(BackendList backends);
  // Only `home`.
  TokenDirectory(BackendList backends, std::filesystem::path home);

  // Where new tokens go. It is made when the first one is.
  const std::filesystem::path& home() const { return home_; }

  // A token that was listed before is the same object. Throws CKR_FUNCTION_FAILED if home() exists
  // but cannot be listed.
  Listing scan();

  CreatedToken create(const NewToken& wanted);
  // For a token that is made otherwise, as by a restore: calls `make` with the path at which the
  // slot's file must appear. Throws if the slot is in use.
  void place(CK_SLOT_ID slot, std::optional<gid_t> group,
             const std::function<void(const std::filesystem::path&)>& make);

  // With no group, makes the token its owner's alone.
  static void share(Token& token, std::optional<gid_t> group);
  static void destroy(Token& token);

 private:
  void scan(const std::filesystem::path& folder, bool is_home, Listing& listing);
  std::shared_ptr<Token> open(const std::filesystem::path& file);

  BackendList backends_;
  std::filesystem::path home_;
  bool sees_system_ = false;
  std::map<std::filesystem::path, std::shared_ptr<Token>> opened_;
};

}  // namespace qhsm
