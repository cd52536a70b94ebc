// The seam between a token and the place where its private keys live. A backend knows nothing of
// sessions, attributes, hashing or padding. Failures are thrown as Error; a holder that cannot be
// reached by its deadline gives CKR_DEVICE_ERROR, and a retry is safe. Every method may be called
// from several threads at once, and in a forked child (see base/fork.hpp). None starts a thread.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "crypto/keys.hpp"
#include "crypto/sign_input.hpp"
#include "crypto/unlock_guard.hpp"

namespace qhsm {

enum class KeyUse : std::uint8_t { sign, decrypt, agree };

// What a key is made for. A backend that keeps keys elsewhere enforces it there too.
struct KeyPolicy {
  bool sign = false;
  bool decrypt = false;  // Includes unwrapping.
  bool agree = false;
  bool temporary = false;  // A session object, until KeyHolder::keep.
};

// What the token stores, encrypted, for a private key.
struct HeldKey {
  PublicKey public_key;
  // Only the backend reads this. It may be the key itself.
  SecretBytes reference;
  // RSA only: keys implicit rejection and PSS salts. It is padding_key_of() wherever the backend
  // ever sees d, so that all copies of a key answer bad padding alike; else 32 random bytes.
  SecretBytes padding_key;
};

// One key, ready for use. It keeps secrets only shielded, and may outlive its KeyHolder. The caller
// has checked the key's type and uses. Results have been verified if they are RSA's or came from
// another machine.
class PrivateKey {
 public:
  virtual ~PrivateKey() = default;
  // result = block^d mod n. Both have the length of n, and block is below n.
  virtual void rsa(KeyUse use, ByteView block, MutableBytes result) const = 0;
  // ECDSA and DSA write r then s, each as long as the order; EdDSA writes RFC 8032's form.
  virtual void sign(const SignInput& input, MutableBytes signature) const = 0;
  // The shared secret with `peer`, which is in the form of PublicKey::value and has been checked.
  virtual SecretBytes agree(ByteView peer) const = 0;
  // Throws CKR_KEY_UNEXTRACTABLE unless Backend::can_export.
  virtual KeyPair reveal() const = 0;
};

// A key that another client has made and this one may use.
struct SharedKey {
  HeldKey key;
  Bytes description;  // As last given to KeyHolder::describe.
};

// A backend after login. Making one costs no round trip.
class KeyHolder {
 public:
  virtual ~KeyHolder() = default;
  // Both refuse a key that they cannot hold: CKR_KEY_SIZE_RANGE, CKR_CURVE_NOT_SUPPORTED or
  // CKR_ATTRIBUTE_VALUE_INVALID. `pair` has been through checked_key_pair.
  virtual HeldKey generate(const KeySpec& spec, const KeyPolicy& policy) = 0;
  virtual HeldKey import(const KeyPair& pair, const KeyPolicy& policy) = 0;
  // Costs no round trip, and little else: consumers read the attributes of every key.
  virtual std::unique_ptr<PrivateKey> open(const HeldKey& key) = 0;
  // A temporary key is about to be stored. It may already have been kept.
  virtual void keep(const HeldKey& /*key*/) {}
  // The last object that refers to the key is gone.
  virtual void destroy(const HeldKey& /*key*/) {}
  // The same where nobody can try again, so that doing a part is better than doing nothing.
  virtual void abandon(const HeldKey& key) { destroy(key); }

  // For backends whose keys several tokens can share. The token passes the attributes of a stored
  // key and its companions to describe() whenever they change, and calls shared_keys() for a search
  // that names no object or finds none. That returns all the live keys granted by other clients, or
  // throws if it cannot tell.
  virtual bool shares_keys() const { return false; }
  virtual void describe(const HeldKey& /*key*/, ByteView /*description*/) {}
  virtual std::vector<SharedKey> shared_keys() { return {}; }
};

// A backend's own state in the token, encrypted. It is valid for as long as any KeyHolder or
// PrivateKey that holds it, but throws CKR_USER_NOT_LOGGED_IN after logout.
class Vault {
 public:
  virtual ~Vault() = default;
  virtual SecretBytes load() const = 0;
  // Durable on return. Throws CKR_TOKEN_WRITE_PROTECTED on a read-only token.
  virtual void save(ByteView state) = 0;
};

// A line for an operator, such as {"pcrs", "0,7"}.
struct Fact {
  std::string name;
  std::string value;
};

// One token's backend, before login.
class Backend {
 public:
  virtual ~Backend() = default;
  // Whether it holds keys of this type for this use; with Curve::none, on any curve. No I/O.
  virtual bool offers(KeyType type, Curve curve, KeyUse use) const = 0;
  // The least and greatest PublicKey::bits() of a type that it offers.
  virtual std::pair<unsigned, unsigned> key_bits(KeyType type) const = 0;
  virtual bool can_export() const = 0;
  // Null if a PIN alone opens the store.
  virtual UnlockGuard* unlock_guard() { return nullptr; }
  // For `qhsm token info`. It may ask the device, and reports trouble as a fact.
  virtual std::vector<Fact> facts() const { return {}; }
  virtual std::unique_ptr<KeyHolder> connect(std::shared_ptr<Vault> vault) = 0;
};

// The options of `qhsm token init` that a backend declares, by name, without the dashes.
using BackendOptions = std::map<std::string, std::string, std::less<>>;

struct BackendOption {
  std::string_view name;
  std::string_view value_name;  // Empty for a flag.
  std::string_view help;
};

// The backend's part of a new token.
struct Provisioned {
  Bytes settings;             // Readable before login, and authenticated at login.
  SecretBytes vault;          // What Vault::load first returns.
  std::vector<Fact> notices;  // Shown once.
};

// A row of the registry.
struct BackendKind {
  std::string_view name;
  std::span<const BackendOption> options;
  Provisioned (*provision)(std::string_view label, const BackendOptions& options);
  // No I/O. `settings` comes from the file, unauthenticated until a login succeeds.
  std::unique_ptr<Backend> (*load)(ByteView settings);
};

using BackendList = std::span<const BackendKind* const>;

}  // namespace qhsm
