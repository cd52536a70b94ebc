#include "mechanism/aead_message.hpp"

namespace qhsm {
namespace {

constexpr std::size_t kMaxScratch = std::size_t{64} << 10;

}  // namespace

AeadMessage::AeadMessage(std::shared_ptr<const Key> key, bool encrypts, AeadSetup setup,
                         ByteView associated)
    : key_(std::move(key)),
      encrypts_(encrypts),
      setup_(std::move(setup)),
      associated_(to_bytes(associated)) {}

std::unique_ptr<AeadCipher> AeadMessage::start() const {
  return start_aead(setup_, encrypts_ ? Direction::encrypt : Direction::decrypt,
                    Unshielded(key_->secret).expose(), associated_);
}

void AeadMessage::encrypt(ByteView in, MutableBytes out) {
  if (!cipher_) cipher_ = start();
  cipher_->process(in, out);
  encrypted_ += in.size();
}

void AeadMessage::update(ByteView part, Output& out) {
  if (!encrypts_) {
    if (out.reserve(0)) collected_.add(part);
    return;
  }
  require(setup_.allows(encrypted_ + part.size(), false), CKR_DATA_LEN_RANGE,
          "the message is longer than the mechanism or its parameter allows");
  if (const auto room = out.reserve(part.size())) encrypt(part, *room);
}

void AeadMessage::require_end(std::size_t more) const {
  require(setup_.allows(encrypted_ + more, true), length_code(encrypts_),
          "the message's length is not one that the mechanism or its parameter allows");
}

void AeadMessage::seal(ByteView last, MutableBytes ciphertext, MutableBytes tag) {
  encrypt(last, ciphertext);
  cipher_->write_tag(tag);
}

// A message that outgrows the scratch space is decrypted twice: for its tag, then for the caller.
bool AeadMessage::open(ByteView ciphertext, ByteView tag, MutableBytes plaintext) const {
  SecretBytes scratch(std::min(ciphertext.size(), kMaxScratch));
  const auto trial = start();
  for (ByteView rest = ciphertext; !rest.empty();) {
    const std::size_t size = std::min(rest.size(), scratch.size());
    trial->process(rest.first(size), scratch.expose_for_write().first(size));
    rest = rest.subspan(size);
  }
  if (!trial->has_tag(tag)) return false;
  if (ciphertext.size() == scratch.size()) {
    std::ranges::copy(scratch.expose(), plaintext.begin());
    return true;
  }
  // The tag is checked again, since a mapped file can change between the passes.
  const Bytes expected = to_bytes(tag);
  const auto again = start();
  again->process(ciphertext, plaintext);
  if (again->has_tag(expected)) return true;
  wipe(plaintext);
  return false;
}

}  // namespace qhsm
