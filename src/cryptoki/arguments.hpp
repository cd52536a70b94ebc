// From a caller's pointers to checked values. A bad pointer or length gives CKR_ARGUMENTS_BAD.
#pragma once

#include "mechanism/output.hpp"
#include "object/attributes.hpp"

namespace qhsm::cryptoki {

template <class T>
T& required(T* pointer) {
  require(pointer != nullptr, CKR_ARGUMENTS_BAD, "an argument is null");
  return *pointer;
}

// Null is an empty array.
template <class T>
std::span<T> array_at(T* first, CK_ULONG count) {
  require((first != nullptr || count == 0) && count <= PTRDIFF_MAX / 2 / sizeof(T),
          CKR_ARGUMENTS_BAD, "an array is null, or its length is impossible");
  return {first, count};
}

inline MutableBytes bytes_at(void* first, CK_ULONG size) {
  return array_at(static_cast<CK_BYTE*>(first), size);
}

inline Output output_at(CK_BYTE* buffer, CK_ULONG* length) { return {buffer, required(length)}; }

inline CK_RV verdict(bool is_valid) { return is_valid ? CKR_OK : CKR_SIGNATURE_INVALID; }

// Gives a list under the same convention as Output.
template <class List, class T>
CK_RV write_list(const List& list, T* buffer, CK_ULONG* count) {
  const CK_ULONG room = std::exchange(required(count), std::size(list));
  if (buffer == nullptr) return CKR_OK;
  if (room < std::size(list)) return CKR_BUFFER_TOO_SMALL;
  std::ranges::copy(list, buffer);
  return CKR_OK;
}

// A field of an info structure: padded with spaces, and cut if it is too long.
void write_text(std::string_view text, MutableBytes field);

Attributes template_at(CK_ATTRIBUTE* first, CK_ULONG count);

// C_GetAttributeValue for one attribute. Returns CKR_OK or CKR_BUFFER_TOO_SMALL.
CK_RV write_attribute(const Attribute& attribute, CK_ATTRIBUTE& out);

}  // namespace qhsm::cryptoki
