#pragma once

#include <algorithm>
#include <optional>

#include "base/bytes.hpp"
#include "base/pkcs11.hpp"

namespace qhsm {

// A caller's output buffer, under PKCS#11's convention for lengths (section 5.2).
class Output {
 public:
  Output(CK_BYTE* buffer, CK_ULONG& length) : buffer_(buffer), room_(length), length_(length) {}

  bool is_query() const { return buffer_ == nullptr; }

  // Reports `size`, and returns that much room. If it returns none the caller will come again, so
  // the operation must be left as it was. A later call may lower the size.
  std::optional<MutableBytes> reserve(std::size_t size) {
    length_ = size;
    delivered_ = !is_query() && size <= room_;
    return delivered_ ? std::optional(MutableBytes(buffer_, size)) : std::nullopt;
  }

  bool write(ByteView result) {
    const auto room = reserve(result.size());
    if (room) std::ranges::copy(result, room->begin());
    return room.has_value();
  }

  bool delivered() const { return delivered_; }
  CK_RV rv() const { return delivered_ || is_query() ? CKR_OK : CKR_BUFFER_TOO_SMALL; }

 private:
  CK_BYTE* buffer_;
  std::size_t room_;
  CK_ULONG& length_;
  bool delivered_ = false;
};

}  // namespace qhsm
