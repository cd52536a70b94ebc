#include "threshold/wire/key_messages.hpp"

#include <atomic>

namespace qhsm::wire {
namespace {

Bytes text_to_sign(const KeyNote& note) {
  return labelled("qhsm key note 1", note.key, note.kind, note.time, note.description);
}

Millis rising_time() {
  static std::atomic<Millis> latest;
  const Millis now = unix_time_ms();
  Millis before = latest.load();
  while (!latest.compare_exchange_weak(before, std::max(before + 1, now))) {
  }
  return std::max(before + 1, now);
}

}  // namespace

KeyNote make_note(const Identity& owner, const ItemId& key, NoteKind kind, ByteView description) {
  require(description.size() <= kMaxDescriptionSize, CKR_DEVICE_MEMORY,
          "the attributes of a shared key may take at most 128 KiB");
  KeyNote note{
      .key = key, .kind = kind, .time = rising_time(), .description = to_bytes(description)};
  note.signature = owner.sign(text_to_sign(note));
  return note;
}

bool is_by(const KeyNote& note, const IdentityKey& owner) {
  return threshold::signed_by(owner, text_to_sign(note), note.signature);
}

std::string type_name(const PublicKey& key) {
  if (key.curve != Curve::none) return std::string(curve_info(key.curve).name);
  const std::string bits = std::to_string(key.bits());
  if (key.type == KeyType::rsa) return "rsa" + bits;
  return (key.type == KeyType::dsa ? "dsa" : "dh") + bits;
}

}  // namespace qhsm::wire
