// Derivations that only rearrange a key's bits, so that the result gives the key away.
#include "mechanism/derivation.hpp"
#include "mechanism/parameter.hpp"
#include "mechanism/schemes.hpp"

namespace qhsm {
namespace {

// The front of `material`. With fewer than `whole` bytes, it has lost a part of some key.
Derived cut(const Request& request, SecretBytes material, std::size_t whole) {
  material.resize(derived_size(request, material.size()));
  const bool splits = material.size() < whole;
  return {.value = std::move(material), .reveals_inputs = true, .splits_inputs = splits};
}

Derived base_and_key(const Request& request) {
  const auto handle = parameter_as<CK_OBJECT_HANDLE>(request.parameter);
  SecretBytes joined = request.key->secret.open();
  const std::size_t base_size = joined.size();
  joined.append(secret_in_parameter(*request.lookup, handle).expose());
  // Exactly the base key is whole too, and has nothing of the other.
  const std::size_t whole = request.new_key_size == base_size ? base_size : joined.size();
  return cut(request, std::move(joined), whole);
}

Derived base_and_data(const Request& request) {
  SecretBytes joined = request.key->secret.open();
  joined.append(derivation_string(request.parameter));
  return cut(request, std::move(joined), request.key->secret.size());
}

Derived data_and_base(const Request& request) {
  SecretBytes joined(derivation_string(request.parameter));
  joined.append(request.key->secret.open().expose());
  const std::size_t whole = joined.size();
  return cut(request, std::move(joined), whole);
}

Derived base_xor_data(const Request& request) {
  const ByteView data = derivation_string(request.parameter);
  require_parameter(!data.empty(), "there is no data to combine the key with");
  SecretBytes mixed = request.key->secret.open();
  mixed.resize(std::min(mixed.size(), data.size()));
  for (std::size_t i = 0; i < mixed.size(); ++i) mixed.expose_for_write()[i] ^= data[i];
  return cut(request, std::move(mixed), request.key->secret.size());
}

// The bits from a given one on, around the end of the key.
Derived extract(const Request& request) {
  const auto first_bit = parameter_as<CK_ULONG>(request.parameter);
  const Unshielded base(request.key->secret);
  require_parameter(first_bit / 8 < base.size(), "the key has no such bit");
  const auto byte_at = [&](std::size_t i) {
    return base.expose()[(first_bit / 8 + i) % base.size()];
  };
  require(request.new_key_size.has_value(), CKR_TEMPLATE_INCOMPLETE,
          "the template needs CKA_VALUE_LEN, or a key type of fixed length");
  SecretBytes part(derived_size(request, base.size()));
  for (std::size_t i = 0; i < part.size(); ++i) {
    const unsigned pair = unsigned{byte_at(i)} << 8U | byte_at(i + 1);
    part.expose_for_write()[i] = static_cast<std::uint8_t>(pair >> (8 - first_bit % 8));
  }
  // Even a whole turn splits the key: turning it before and after appending a byte gives equal keys
  // exactly when that byte is its first.
  return {.value = std::move(part), .reveals_inputs = true, .splits_inputs = true};
}

}  // namespace

constinit const Scheme kBaseAndKey{.uses = CKF_DERIVE, .derive = base_and_key};
constinit const Scheme kBaseAndData{.uses = CKF_DERIVE, .derive = base_and_data};
constinit const Scheme kDataAndBase{.uses = CKF_DERIVE, .derive = data_and_base};
constinit const Scheme kBaseXorData{.uses = CKF_DERIVE, .derive = base_xor_data};
constinit const Scheme kExtract{.uses = CKF_DERIVE, .derive = extract};

}  // namespace qhsm
