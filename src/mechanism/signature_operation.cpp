#include "mechanism/signature_operation.hpp"

namespace qhsm {

SignatureOperation::SignatureOperation(std::shared_ptr<const Key> key, Hash hash, InputSizes sizes)
    : key_(std::move(key)),
      sizes_(sizes),
      message_(std::min(sizes.most, kMaxCollected), CKR_DATA_LEN_RANGE) {
  if (hash != Hash::none) hasher_.emplace(hash);
}

void SignatureOperation::absorb(ByteView part) {
  if (hasher_) {
    hasher_->update(part);
  } else {
    message_.add(part);
  }
}

void SignatureOperation::require_size(ByteView last) const {
  const std::size_t size = message_.size() + last.size();
  require(hasher_ || (size >= sizes_.least && size <= sizes_.most), CKR_DATA_LEN_RANGE,
          "the mechanism and key take no input of this length");
}

ByteView SignatureOperation::take_input(ByteView last) {
  return hasher_ ? hasher_->update(last).finish(digest_) : message_.with(last);
}

void SignatureOperation::finish(ByteView last, Output& out) {
  require_size(last);
  if (const auto room = out.reserve(key_->public_part->signature_size())) {
    sign_input(take_input(last), *room);
  }
}

bool SignatureOperation::verify(ByteView last, ByteView signature) {
  require(signature.size() == key_->public_part->signature_size(), CKR_SIGNATURE_LEN_RANGE,
          "the signature has the wrong length for the key");
  require_size(last);
  return verify_input(take_input(last), signature);
}

}  // namespace qhsm
