// A session, and the operations in progress on it.
#pragma once

#include "mechanism/mechanisms.hpp"
#include "token/objects.hpp"

namespace qhsm::cryptoki {

// A token, with what its sessions share.
struct Slot {
  Slot(CK_SLOT_ID slot_id, std::shared_ptr<Token> slot_token)
      : id(slot_id), token(std::move(slot_token)) {}

  const CK_SLOT_ID id;
  const std::shared_ptr<Token> token;  // Null in the free slot.
  // For the counts, and for logging in and out. Taken after a session's.
  std::mutex mutex;
  CK_ULONG sessions = 0;
  CK_ULONG read_write_sessions = 0;
};

// What an operation needs in order to go on with its key.
class KeyPermit {
 public:
  KeyPermit() = default;
  KeyPermit(const Token& token, const Object& key);

  // Throws CKR_USER_NOT_LOGGED_IN after a logout, or if the key's own login is still due.
  void check(const Token& token) const;
  bool awaits_pin() const { return awaits_pin_; }
  void pin_given() { awaits_pin_ = false; }
  // One PIN buys one signature.
  void signed_message() { awaits_pin_ = always_authenticates_; }

 private:
  std::optional<std::uint64_t> login_epoch_;
  bool always_authenticates_ = false;
  bool awaits_pin_ = false;
};

// One use of a mechanism, such as signing. A session has one of each.
struct Activity {
  const CK_FLAGS use;
  const CK_ATTRIBUTE_TYPE key_flag;

  bool is_active = false;
  bool has_parts = false;
  KeyPermit permit;
  std::unique_ptr<Operation> operation;
  std::unique_ptr<MessageCipher> cipher;                     // Message-based encryption.
  std::function<std::unique_ptr<Operation>()> next_message;  // Message-based signing.

  void end();
};

enum Use : std::uint8_t {
  kDigest,
  kEncrypt,
  kDecrypt,
  kSign,
  kVerify,
  kSignRecover,
  kVerifyRecover,
  kMessageEncrypt,
  kMessageDecrypt,
  kMessageSign,
  kMessageVerify,
};

struct Search {
  Handles found;
  std::size_t given = 0;
};

// Calls on one session take turns, by its mutex.
struct Session {
  Session(CK_SESSION_HANDLE session, std::shared_ptr<Slot> its_slot, bool can_write)
      : handle(session), slot(std::move(its_slot)), read_write(can_write) {}

  Token& token() const { return *slot->token; }
  Caller caller() const { return {token(), handle, read_write}; }

  // Every C_*Init. `start` gets the mechanism and the key, and sets the activity going. A null
  // mechanism cancels it.
  void begin(Use use, const CK_MECHANISM* mechanism, CK_OBJECT_HANDLE key,
             void (*start)(Activity&, const CK_MECHANISM&, std::shared_ptr<const Key>));
  // Throws CKR_OPERATION_NOT_INITIALIZED.
  Activity& active(Use use);

  const CK_SESSION_HANDLE handle;
  const std::shared_ptr<Slot> slot;
  const bool read_write;

  std::mutex mutex;
  bool is_closed = false;
  std::optional<Search> search;
  SecretArray<32> seed;  // What C_SeedRandom has added to this session's random numbers.
  // In the order of Use.
  std::array<Activity, 11> activities{{
      {CKF_DIGEST, 0},
      {CKF_ENCRYPT, CKA_ENCRYPT},
      {CKF_DECRYPT, CKA_DECRYPT},
      {CKF_SIGN, CKA_SIGN},
      {CKF_VERIFY, CKA_VERIFY},
      {CKF_SIGN_RECOVER, CKA_SIGN_RECOVER},
      {CKF_VERIFY_RECOVER, CKA_VERIFY_RECOVER},
      {CKF_MESSAGE_ENCRYPT, CKA_ENCRYPT},
      {CKF_MESSAGE_DECRYPT, CKA_DECRYPT},
      {CKF_MESSAGE_SIGN, CKA_SIGN},
      {CKF_MESSAGE_VERIFY, CKA_VERIFY},
  }};
};

}  // namespace qhsm::cryptoki
