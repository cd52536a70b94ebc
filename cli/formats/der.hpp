// Between DER and OpenSSL's objects.
#pragma once

#include <stdexcept>

#include "base/owned.hpp"
#include "base/secret.hpp"

namespace qhsm::cli {

// Null unless `der` starts with a T.
template <auto Free, class T>
Owned<T, Free> from_der(T* (*decode)(T**, const unsigned char**, long), ByteView der) {
  const unsigned char* next = der.data();
  return Owned<T, Free>(der.empty() ? nullptr
                                    : decode(nullptr, &next, static_cast<long>(der.size())));
}

SecretBytes to_secret_der(auto encode, auto* object) {
  const int size = object == nullptr ? 0 : encode(object, nullptr);
  if (size <= 0) throw std::runtime_error("OpenSSL could not encode a key or certificate");
  SecretBytes der(static_cast<std::size_t>(size));
  unsigned char* next = der.expose_for_write().data();
  encode(object, &next);
  return der;
}

Bytes to_der(auto encode, auto* object) { return to_bytes(to_secret_der(encode, object).expose()); }

}  // namespace qhsm::cli
