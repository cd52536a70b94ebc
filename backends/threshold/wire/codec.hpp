// put() and get() for everything that messages are made of. A struct takes part by listing its
// members in fields(), and is written as an array of them. get() throws MalformedCbor or Abort.
#pragma once

#include <algorithm>
#include <concepts>
#include <limits>
#include <string>
#include <tuple>

#include "threshold/protocol/certificate.hpp"

namespace qhsm::wire {

template <class T>
concept HasFields = requires(T& value) { T::fields(value); };
template <class T>
concept Count = std::unsigned_integral<T> && !std::same_as<T, bool>;
// Such an enumeration ends with `last = ` its highest value.
template <class T>
concept Bounded = std::is_enum_v<T> && requires { T::last; };

void put(CborWriter& out, const Bytes& value);
void get(CborReader& in, Bytes& value);
void put(CborWriter& out, const SecretBytes& value);
void get(CborReader& in, SecretBytes& value);
void put(CborWriter& out, const std::string& value);
void get(CborReader& in, std::string& value);
void put(CborWriter& out, const PublicKey& value);
void get(CborReader& in, PublicKey& value);
void put(CborWriter& out, const threshold::Uses& value);
void get(CborReader& in, threshold::Uses& value);
// These two read records but do not verify them.
void put(CborWriter& out, const threshold::CertifiedRecord& value);
void get(CborReader& in, threshold::CertifiedRecord& value);
void put(CborWriter& out, const std::vector<threshold::CertifiedRecord>& value);
void get(CborReader& in, std::vector<threshold::CertifiedRecord>& value);

template <std::same_as<bool> T>
void put(CborWriter& out, T value) {
  out.boolean(value);
}
inline void get(CborReader& in, bool& value) { value = in.boolean(); }

template <Count T>
void put(CborWriter& out, T value) {
  out.uint(value);
}
template <Count T>
void get(CborReader& in, T& value) {
  value = static_cast<T>(in.uint(std::numeric_limits<T>::max()));
}

template <Bounded T>
void put(CborWriter& out, T value) {
  out.uint(static_cast<std::uint64_t>(value));
}
template <Bounded T>
void get(CborReader& in, T& value) {
  value = static_cast<T>(in.uint(static_cast<std::uint64_t>(T::last)));
}

template <std::size_t Size>
void put(CborWriter& out, const std::array<std::uint8_t, Size>& value) {
  out.bytes(value);
}
template <std::size_t Size>
void get(CborReader& in, std::array<std::uint8_t, Size>& value) {
  std::ranges::copy(in.bytes_of_size(Size), value.begin());
}

// Declared first, since each may hold the others.
template <HasFields T>
void put(CborWriter& out, const T& value);
template <HasFields T>
void get(CborReader& in, T& value);

template <class T>
void put(CborWriter& out, const std::vector<T>& values) {
  out.array(values.size());
  for (const T& value : values) put(out, value);
}
template <class T>
void get(CborReader& in, std::vector<T>& values) {
  values.clear();
  for (std::size_t left = in.array(); left > 0; --left) get(in, values.emplace_back());
}

// An array of no item or one.
template <class T>
void put(CborWriter& out, const std::optional<T>& value) {
  out.array(value ? 1 : 0);
  if (value) put(out, *value);
}
template <class T>
void get(CborReader& in, std::optional<T>& value) {
  const std::size_t count = in.array();
  if (count > 1) throw MalformedCbor("malformed data: an optional item is repeated");
  value.reset();
  if (count == 1) get(in, value.emplace());
}

template <class... Items>
void put_array(CborWriter& out, const Items&... items) {
  out.array(sizeof...(items));
  (put(out, items), ...);
}

template <HasFields T>
void put(CborWriter& out, const T& value) {
  std::apply([&](const auto&... items) { put_array(out, items...); }, T::fields(value));
}
template <HasFields T>
void get(CborReader& in, T& value) {
  std::apply(
      [&](auto&... items) {
        in.array_of(sizeof...(items));
        (get(in, items), ...);
      },
      T::fields(value));
}

template <class T>
SecretBytes to_secret_cbor(const T& value) {
  CborWriter out;
  put(out, value);
  return out.take_secret();
}
template <class T>
Bytes to_cbor(const T& value) {
  return to_bytes(to_secret_cbor(value).expose());
}
template <class T>
T from_cbor(ByteView encoded) {
  CborReader in(encoded);
  T value{};
  get(in, value);
  in.finish();
  return value;
}

// The input of a hash or a signature: an array that starts with its own label.
template <class... Items>
Bytes labelled(const char* label, const Items&... items) {
  CborWriter out;
  put_array(out, std::string(label), items...);
  return out.to_bytes();
}

}  // namespace qhsm::wire
