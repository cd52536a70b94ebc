// What the token and the entry points ask of the mechanisms. The caller has checked sessions, login
// and the key's policy attributes. These functions check the rest: the mechanism and its use
// (CKR_MECHANISM_INVALID), its parameter, and the key's class, type and size.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "mechanism/output.hpp"
#include "object/key.hpp"

namespace qhsm {

// What C_GetMechanismList and C_GetMechanismInfo say for a token on `backend`.
std::vector<CK_MECHANISM_TYPE> offered_mechanisms(const Backend& backend);
CK_MECHANISM_INFO mechanism_info(CK_MECHANISM_TYPE type, const Backend& backend);

// Throws if the mechanism is not for keys of this type, whatever their class.
void require_key_type(CK_FLAGS use, CK_MECHANISM_TYPE mechanism, const Key& key);

// One digest, signature, verification, encryption or decryption in progress. A call that the use
// or mechanism does not have throws. After a throw, the operation is destroyed.
class Operation {
 public:
  virtual ~Operation() = default;
  // C_DigestUpdate, C_SignUpdate, C_VerifyUpdate.
  virtual void absorb(ByteView part);
  // C_EncryptUpdate, C_DecryptUpdate. The input and the output may be the same memory.
  virtual void update(ByteView part, Output& out);
  // Takes the last input and gives the result: C_Sign and its like, and with no input C_SignFinal.
  virtual void finish(ByteView last, Output& out);
  // C_Verify, and with no input C_VerifyFinal. May throw CKR_SIGNATURE_LEN_RANGE.
  virtual bool verify(ByteView last, ByteView signature);
};

// `use` is one of CKF_DIGEST (with no key), CKF_SIGN, CKF_VERIFY, CKF_SIGN_RECOVER,
// CKF_VERIFY_RECOVER, CKF_ENCRYPT and CKF_DECRYPT. Message-based signing passes CKF_MESSAGE_SIGN or
// CKF_MESSAGE_VERIFY, once for each message. Nothing that `mechanism` points to is kept.
std::unique_ptr<Operation> begin_operation(CK_FLAGS use, const CK_MECHANISM& mechanism,
                                           std::shared_ptr<const Key> key);

// Message-based AEAD. `parameter` is the caller's CK_GCM_MESSAGE_PARAMS or its like.
class MessageCipher {
 public:
  virtual ~MessageCipher() = default;
  virtual void whole(MutableBytes parameter, ByteView associated, ByteView input, Output& out) = 0;
  virtual void begin(MutableBytes parameter, ByteView associated) = 0;
  virtual void next(MutableBytes parameter, ByteView part, bool is_last, Output& out) = 0;
};

// `use` is CKF_MESSAGE_ENCRYPT or CKF_MESSAGE_DECRYPT.
std::unique_ptr<MessageCipher> begin_messages(CK_FLAGS use, const CK_MECHANISM& mechanism,
                                              std::shared_ptr<const Key> key);

// What a generation mechanism makes. `use` is CKF_GENERATE or CKF_GENERATE_KEY_PAIR.
struct Product {
  CK_OBJECT_CLASS object_class;         // CKO_SECRET_KEY, CKO_DOMAIN_PARAMETERS or CKO_PRIVATE_KEY.
  std::optional<CK_KEY_TYPE> key_type;  // None where the template chooses, as with PBKDF2.
};
Product product_of(CK_FLAGS use, const CK_MECHANISM& mechanism);

// A new secret key's value. The token sets DES parity and checks the length against the key type.
SecretBytes generate_secret(const CK_MECHANISM& mechanism, std::size_t size);

// Resolves a key handle inside a mechanism's parameter, with the same policy checks as the base
// key. The token lets the derived key inherit the protection of every key resolved.
using KeyLookup = std::function<std::shared_ptr<const Key>(CK_OBJECT_HANDLE)>;

struct Derived {
  SecretBytes value;
  // The value shows the input keys or can be used to find them, as with concatenation: the new key
  // must be as sensitive and as unextractable as they are.
  bool reveals_inputs = false;
  // The value holds only a part of an input key, and parts can be guessed one by one however well
  // they are protected. The token refuses it if an input is sensitive or unextractable.
  bool splits_inputs = false;
};
// With no `size`, the mechanism's natural one, or CKR_TEMPLATE_INCOMPLETE if it has none.
Derived derive_secret(const CK_MECHANISM& mechanism, std::shared_ptr<const Key> base,
                      std::optional<std::size_t> size, const KeyLookup& lookup);

// `content` is a secret key's value or a private key's PKCS#8, as `content_class` says.
Bytes wrap_key(const CK_MECHANISM& mechanism, std::shared_ptr<const Key> wrapping,
               CK_OBJECT_CLASS content_class, ByteView content);

// `size` is the secret key's length if the template or key type fixes it: the result then has
// exactly that length. Bad RSA PKCS#1 v1.5 padding gives a made-up result, never an error.
SecretBytes unwrap_key(const CK_MECHANISM& mechanism, std::shared_ptr<const Key> unwrapping,
                       ByteView wrapped, std::optional<std::size_t> size);

// CKA_CHECK_VALUE of a secret key; empty for a type that has none.
Bytes check_value(CK_KEY_TYPE type, ByteView value);

}  // namespace qhsm
