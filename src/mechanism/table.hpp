// The one list of mechanisms. The mechanism list, mechanism info, every check of a mechanism's use
// or key, and the table in the docs all come from it.
#pragma once

#include "crypto/hash.hpp"
#include "mechanism/mechanisms.hpp"

namespace qhsm {

struct Request;

// The logic behind one or more rows. It has the functions that its uses need.
struct Scheme {
  CK_FLAGS uses = 0;
  // Wrapping and unwrapping are operations too, run in one part.
  std::unique_ptr<Operation> (*begin)(const Request&) = nullptr;
  std::unique_ptr<MessageCipher> (*begin_messages)(const Request&) = nullptr;
  Derived (*derive)(const Request&) = nullptr;
  SecretBytes (*generate)(const Request&) = nullptr;
  CK_OBJECT_CLASS makes = CKO_SECRET_KEY;
  // A key to be wrapped is filled with zeros to a multiple of this.
  std::size_t (*wrap_unit)(CK_KEY_TYPE) = nullptr;
  bool wraps_private_keys = true;
};

// For Mechanism::key: there is no key, or any secret key will do.
inline constexpr CK_KEY_TYPE kNoKey = CK_UNAVAILABLE_INFORMATION;
inline constexpr CK_KEY_TYPE kAnySecret = CK_UNAVAILABLE_INFORMATION - 1;

struct Mechanism {
  CK_MECHANISM_TYPE type;
  std::string_view name;
  const Scheme* scheme;
  // The type of key that it uses or makes. See also takes().
  CK_KEY_TYPE key;
  Hash hash = Hash::none;

  bool takes(CK_KEY_TYPE secret_type) const;
  bool takes(KeyType type) const;
};

std::span<const Mechanism> all_mechanisms();

// Throws CKR_MECHANISM_INVALID unless there is such a mechanism, with that use if one is given.
const Mechanism& mechanism_for(CK_MECHANISM_TYPE type, CK_FLAGS use = 0);

}  // namespace qhsm
