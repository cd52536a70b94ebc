#include "threshold/wire/custodian.hpp"

#include <sodium.h>

#include "crypto/hedge.hpp"
#include "threshold/wire/codec.hpp"

namespace qhsm::wire {
namespace {

constexpr std::string_view kBackupHeader = "qhsm node backup 1\n";

// The sender's key is new for each part, so one nonce serves.
constexpr std::array<std::uint8_t, crypto_box_NONCEBYTES> kNonce{};
constexpr std::size_t kOverhead = crypto_box_PUBLICKEYBYTES + crypto_box_MACBYTES;

struct BoxKey {
  explicit BoxKey(ByteView seed) {
    require(seed.size() == kSeedSize, CKR_DATA_INVALID, "a custodian key has the wrong length");
    crypto_box_seed_keypair(public_key.data(), secret.expose_for_write().data(), seed.data());
  }

  CustodianKey public_key{};
  SecretArray<crypto_box_SECRETKEYBYTES> secret;
};

}  // namespace

CustodianKey custodian_key_of(ByteView seed) {
  const WipeScope wipe;
  return BoxKey(seed).public_key;
}

// Not crypto_box_seal, which would draw the sender's key past the hedge.
Bytes seal_for_custodian(const CustodianKey& key, ByteView part) {
  const WipeScope wipe;
  SecretArray<kSeedSize> seed;
  hedge("backup sender key", part, {key}, seed.expose_for_write());
  const BoxKey sender(seed.expose());
  Bytes sealed(kOverhead + part.size());
  std::ranges::copy(sender.public_key, sealed.begin());
  require(crypto_box_easy(&sealed[crypto_box_PUBLICKEYBYTES], part.data(), part.size(),
                          kNonce.data(), key.data(), sender.secret.expose().data()) == 0,
          CKR_DATA_INVALID, "the custodian's key is not a valid X25519 key");
  return sealed;
}

SecretBytes open_as_custodian(ByteView seed, ByteView sealed) {
  const char* why = "the backup is for another custodian, or is damaged";
  require(sealed.size() > kOverhead, CKR_ENCRYPTED_DATA_INVALID, why);
  const WipeScope wipe;
  const BoxKey custodian(seed);
  const ByteView box = sealed.subspan(crypto_box_PUBLICKEYBYTES);
  SecretBytes part(sealed.size() - kOverhead);
  require(crypto_box_open_easy(part.expose_for_write().data(), box.data(), box.size(),
                               kNonce.data(), sealed.data(), custodian.secret.expose().data()) == 0,
          CKR_ENCRYPTED_DATA_INVALID, why);
  return part;
}

Bytes format_backup(const BackupFile& backup) {
  return concat({bytes_of(kBackupHeader), to_cbor(backup)});
}

BackupFile parse_backup(ByteView file) {
  require(text_of(file).starts_with(kBackupHeader), CKR_DATA_INVALID,
          "it is not a node's backup, or a later release has made it");
  try {
    return from_cbor<BackupFile>(file.subspan(kBackupHeader.size()));
  } catch (const MalformedCbor&) {
    fail(CKR_DATA_INVALID, "the backup is cut short or damaged");
  }
}

}  // namespace qhsm::wire
