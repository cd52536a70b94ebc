#pragma once

#include "base/secret.hpp"
#include "mechanism/raw_cipher.hpp"

namespace qhsm {

// The chain that CMAC and CCM share. It is no MAC by itself.
class CbcMac {
 public:
  CbcMac(CK_KEY_TYPE type, ByteView key);

  // The encryption of a block of zeros. Only before the first update().
  void encrypt_zeros(MutableBytes block);

  void update(ByteView data);
  // The last block so far, whole or not, which has not gone into the chain yet.
  MutableBytes last_block() { return held_.expose_for_write().first(held_size_); }
  // Fills the last block with zeros.
  void fill_block();
  // The same, then writes the front of the chain's end. The object is then spent.
  void finish(MutableBytes out);

 private:
  RawCipher cipher_;
  std::size_t block_size_;
  SecretArray<kMaxCipherBlock> held_;
  std::size_t held_size_ = 0;
};

// NIST SP 800-38B, over AES or triple DES.
class Cmac {
 public:
  Cmac(CK_KEY_TYPE type, ByteView key);

  void update(ByteView data) { chain_.update(data); }
  void finish(MutableBytes out);

 private:
  CbcMac chain_;
  std::size_t block_size_;
  SecretArray<kMaxCipherBlock> subkey_;
};

}  // namespace qhsm
