#include "crypto/cache_key.hpp"

#include <nettle/gcm.h>
#include <nettle/memops.h>
#include <nettle/nettle-meta.h>

#include <cstring>

#include "base/secret.hpp"
#include "crypto/hedge.hpp"
#include "crypto/wipe_scope.hpp"

namespace qhsm {
namespace {

// Nettle's GCM, unlike OpenSSL's, leaves the key schedule where we put it and only reads it.
struct Schedule {
  gcm_key hash;
  aes256_ctx cipher;
};

// A sealed value is its serial, the tag and the ciphertext.
constexpr std::size_t kSerialSize = sizeof(std::uint64_t);
static_assert(CacheKey::kOverhead == kSerialSize + GCM_DIGEST_SIZE);

class Message {
 public:
  Message(const HiddenPages& pages, ByteView sealed) : key_(*static_cast<Schedule*>(pages.get())) {
    const auto place = static_cast<std::uint32_t>(reinterpret_cast<std::uintptr_t>(sealed.data()));
    std::array<std::uint8_t, GCM_IV_SIZE> iv;
    std::memcpy(iv.data(), sealed.data(), kSerialSize);
    std::memcpy(iv.data() + kSerialSize, &place, sizeof(place));
    gcm_set_iv(&state_, &key_.hash, iv.size(), iv.data());
  }
  Message(const Message&) = delete;
  Message& operator=(const Message&) = delete;
  ~Message() {
    wipe(&state_, sizeof(state_));
    wipe_registers();
  }

  void run(decltype(gcm_encrypt) direction, ByteView in, MutableBytes out, std::uint8_t* tag) {
    direction(&state_, &key_.hash, &key_.cipher, nettle_aes256.encrypt, in.size(), out.data(),
              in.data());
    gcm_digest(&state_, &key_.hash, &key_.cipher, nettle_aes256.encrypt, GCM_DIGEST_SIZE, tag);
  }

 private:
  const Schedule& key_;
  gcm_ctx state_;
};

}  // namespace

CacheKey::CacheKey() : pages_(sizeof(Schedule)) {
  auto& schedule = *static_cast<Schedule*>(pages_.get());
  SecretArray<AES256_KEY_SIZE> key;
  random_bytes("cache key", key.expose_for_write());
  aes256_set_encrypt_key(&schedule.cipher, key.expose().data());
  gcm_set_key(&schedule.hash, &schedule.cipher, nettle_aes256.encrypt);
}

void CacheKey::seal(std::uint64_t serial, ByteView plain, MutableBytes sealed) const {
  std::memcpy(sealed.data(), &serial, kSerialSize);
  Message(pages_, sealed).run(gcm_encrypt, plain, sealed.subspan(kOverhead), &sealed[kSerialSize]);
}

bool CacheKey::open(ByteView sealed, MutableBytes plain) const {
  std::array<std::uint8_t, GCM_DIGEST_SIZE> tag;
  Message(pages_, sealed).run(gcm_decrypt, sealed.subspan(kOverhead), plain, tag.data());
  const bool intact = memeql_sec(tag.data(), &sealed[kSerialSize], tag.size()) != 0;
  if (!intact) wipe(plain);
  return intact;
}

}  // namespace qhsm
