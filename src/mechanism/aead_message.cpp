#include "mechanism/aead_message.hpp"

#include "mechanism/request.hpp"

namespace qhsm {
namespace {

constexpr std::size_t kMaxScratch = std::size_t{64} << 10;

}  // namespace

AeadMessage::AeadMessage(std::shared_ptr<const Key> key, bool encrypts, const AeadSetup& setup,
                         ByteView associated)
    : key_(std::move(key)), encrypts_(encrypts), setup_(setup), associated_(to_bytes(associated)) {}

AeadCipher AeadMessage::start() const {
  return {setup_, direction_of(encrypts_), Unshielded(key_->secret).expose(), associated_};
}

AeadCipher& AeadMessage::encrypt(ByteView in, MutableBytes out) {
  AeadCipher& cipher = cipher_ ? *cipher_ : cipher_.emplace(start());
  cipher.process(in, out);
  encrypted_ += in.size();
  return cipher;
}

void AeadMessage::update(ByteView part, Output& out) {
  if (!encrypts_) {
    if (out.reserve(0)) collected_.add(part);
    return;
  }
  require(encrypted_ + part.size() <= setup_.most(), CKR_DATA_LEN_RANGE,
          "the message is longer than the mechanism or its parameter allows");
  if (const auto room = out.reserve(part.size())) encrypt(part, *room);
}

void AeadMessage::require_end(std::size_t more) const {
  require(setup_.allows(encrypted_ + more), length_code(encrypts_),
          "the message's length is not one that the mechanism or its parameter allows");
}

void AeadMessage::seal(ByteView last, MutableBytes ciphertext, MutableBytes tag) {
  encrypt(last, ciphertext).write_tag(tag);
}

// A message that came in parts is decrypted where it was collected. Any other goes through scratch
// space, and if it outgrows that it is decrypted twice: for its tag, then for the caller.
bool AeadMessage::open(ByteView ciphertext, ByteView tag, MutableBytes plaintext) {
  const bool is_collected = collected_.size() != 0;
  SecretBytes spare(is_collected ? 0 : std::min(ciphertext.size(), kMaxScratch));
  const MutableBytes scratch =
      is_collected ? collected_.room().first(ciphertext.size()) : spare.expose_for_write();
  AeadCipher trial = start();
  for (ByteView rest = ciphertext; !rest.empty();) {
    const std::size_t size = std::min(rest.size(), scratch.size());
    trial.process(rest.first(size), scratch.first(size));
    rest = rest.subspan(size);
  }
  if (!trial.has_tag(tag)) return false;
  if (ciphertext.size() == scratch.size()) {
    std::ranges::copy(scratch, plaintext.begin());
    return true;
  }
  // The tag is checked again, since a mapped file can change between the passes.
  const Bytes expected = to_bytes(tag);
  AeadCipher again = start();
  again.process(ciphertext, plaintext);
  if (again.has_tag(expected)) return true;
  wipe(plaintext);
  return false;
}

}  // namespace qhsm
