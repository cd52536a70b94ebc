// Nettle's block ciphers, to check the module's, which are OpenSSL's.
#pragma once

// The one AES interface that takes every key size is marked as deprecated.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

#include <nettle/aes.h>
#include <nettle/des.h>

#include "fixture.hpp"

namespace qhsm::test {

// Encrypts only. Nettle's modes take `this` and `encrypt`.
class NettleCipher {
 public:
  NettleCipher(CK_KEY_TYPE type, const Bytes& key) : is_aes_(type == CKK_AES) {
    if (is_aes_) {
      aes_set_encrypt_key(&aes_, key.size(), key.data());
    } else {
      des3_set_key(&des_, concat({key, key}).data());
    }
  }

  std::size_t block_size() const { return is_aes_ ? 16 : 8; }

  static void encrypt(const void* self, std::size_t size, std::uint8_t* out,
                      const std::uint8_t* from) {
    const auto& cipher = *static_cast<const NettleCipher*>(self);
    if (cipher.is_aes_) {
      aes_encrypt(&cipher.aes_, size, out, from);
    } else {
      des3_encrypt(&cipher.des_, size, out, from);
    }
  }

 private:
  bool is_aes_;
  aes_ctx aes_{};
  des3_ctx des_{};
};

}  // namespace qhsm::test
