#include "crypto/hash.hpp"
#include "mechanism/mechanisms.hpp"
#include "mechanism/raw_cipher.hpp"

namespace qhsm {

// The first three bytes of a block of zeros, encrypted, or else of the key's SHA-1 digest.
Bytes check_value(CK_KEY_TYPE type, ByteView value) {
  if (type == CKK_CHACHA20) return {};
  SecretArray<kMaxCipherBlock> buffer;
  const MutableBytes block = buffer.expose_for_write().first(cipher_block_size(type));
  if (type == CKK_AES || type == CKK_DES2 || type == CKK_DES3) {
    RawCipher(type, CipherMode::ecb, Direction::encrypt, value).process(block, block);
  } else {
    digest(Hash::sha1, value, block);
  }
  return to_bytes(block.first(3));
}

}  // namespace qhsm
