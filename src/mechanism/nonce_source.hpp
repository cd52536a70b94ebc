#pragma once

#include "base/fork.hpp"
#include "object/key.hpp"

namespace qhsm {

// What a message's parameter says about its nonce.
struct NonceRequest {
  MutableBytes nonce;
  CK_ULONG fixed_bits = 0;
  CK_ULONG generator = CKG_NO_GENERATE;
};

// Makes the nonces of one message-based encryption.
class NonceSource {
 public:
  // Writes all but the fixed bits of the nonce. A random one also depends on the key and on as much
  // of the message as is known, so a stuck generator does not repeat it for another message.
  void fill(const NonceRequest& request, const Key& key, ByteView associated, ByteView plaintext);

 private:
  struct Claim {
    Bytes first, last;
    CK_ULONG generator = CKG_NO_GENERATE;
    bool operator==(const Claim&) const = default;
  };

  void claim_range(NonceHistory& history, const NonceRequest& request, std::size_t counted_bits);
  Bytes next_count(const NonceRequest& request, std::size_t free_bits);

  std::uint64_t counter_ = 0;
  std::uint64_t process_ = fork_generation();
  Bytes xor_base_;
  Claim claim_;
};

}  // namespace qhsm
