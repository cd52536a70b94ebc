#pragma once

#include "mechanism/aead_cipher.hpp"
#include "mechanism/collector.hpp"
#include "mechanism/mechanisms.hpp"

namespace qhsm {

// One message being encrypted or decrypted, for both of PKCS#11's ways of doing so. The key is
// opened when there is something to encrypt, or at the end of a decryption.
class AeadMessage {
 public:
  AeadMessage(std::shared_ptr<const Key> key, bool encrypts, const AeadSetup& setup,
              ByteView associated);

  bool encrypts() const { return encrypts_; }
  std::size_t tag_size() const { return setup_.tag_size(); }

  // Encryption streams. Decryption keeps the part and gives nothing.
  void update(ByteView part, Output& out);

  // Throws unless the message can end with `more` bytes after those that were encrypted.
  void require_end(std::size_t more) const;
  void seal(ByteView last, MutableBytes ciphertext, MutableBytes tag);

  // All that a decryption was given.
  ByteView collected(ByteView last) { return collected_.with(last); }
  // `ciphertext` is the front of that. Does not touch `plaintext` unless the tag is right.
  [[nodiscard]] bool open(ByteView ciphertext, ByteView tag, MutableBytes plaintext);

 private:
  AeadCipher start() const;
  AeadCipher& encrypt(ByteView in, MutableBytes out);

  std::shared_ptr<const Key> key_;
  bool encrypts_;
  AeadSetup setup_;
  Bytes associated_;
  std::optional<AeadCipher> cipher_;
  std::uint64_t encrypted_ = 0;
  Collector collected_{kMaxCollected, CKR_ENCRYPTED_DATA_LEN_RANGE};
};

}  // namespace qhsm
