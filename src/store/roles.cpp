#include "store/roles.hpp"

#include <sodium.h>

#include "base/error.hpp"
#include "crypto/hedge.hpp"
#include "crypto/sodium.hpp"

namespace qhsm::store {
namespace {

using Key = SecretArray<kKeySize>;

Key parse_recovery_key(ByteView text) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  if (text_of(text).starts_with(kByteOrderMark)) text = text.subspan(kByteOrderMark.size());
  Key key;
  std::size_t size = 0;
  const bool valid = !text.empty() &&
                     sodium_hex2bin(key.expose_for_write().data(), kKeySize,
                                    reinterpret_cast<const char*>(text.data()), text.size(),
                                    "- \t\r\n", &size, nullptr) == 0 &&
                     size == kKeySize;
  require(valid, CKR_PIN_INCORRECT, "a recovery key has 64 hexadecimal digits");
  return key;
}

Key stretch(const RoleSlot& slot, ByteView pin) {
  if (slot.role == Role::recovery) return parse_recovery_key(pin);
  start_sodium();
  Key stretched;
  const int status = crypto_pwhash_argon2id(
      stretched.expose_for_write().data(), kKeySize, pin.empty() ? "" : text_of(pin).data(),
      pin.size(), slot.salt.data(), slot.cost.passes, std::size_t{slot.cost.memory_mib} << 20,
      crypto_pwhash_argon2id_ALG_ARGON2ID13);
  require(status == 0, CKR_HOST_MEMORY, "there is not enough memory to check the PIN");
  return stretched;
}

SecretBytes guard_auth_of(const Key& stretched) {
  SecretBytes auth(kKeySize);
  derive(stretched.expose(), "guard", {}, auth.expose_for_write());
  return auth;
}

Cipher wrapping_cipher(const StoreId& store, const RoleSlot& slot, const Key& stretched,
                       const SecretBytes& guard_secret) {
  return {stretched.expose(),
          "wrap",
          {store, big_endian(static_cast<std::uint64_t>(slot.role)), guard_secret.expose()}};
}

Bytes public_key_of(ByteView private_key) {
  Bytes public_key(kKeySize);
  crypto_scalarmult_curve25519_base(public_key.data(), private_key.data());
  return public_key;
}

std::optional<Key> agree(ByteView private_key, ByteView public_key) {
  Key shared;
  if (crypto_scalarmult_curve25519(shared.expose_for_write().data(), private_key.data(),
                                   public_key.data()) != 0) {
    return std::nullopt;
  }
  return shared;
}

Bytes mac_of(ByteView authentication_key, ByteView master_key, ByteView context) {
  Bytes mac(kKeySize);
  derive(authentication_key, "master key", {master_key, context}, mac);
  return mac;
}

}  // namespace

std::string_view name_of(Role role) {
  constexpr std::string_view kNames[] = {"user", "so", "recovery"};
  return kNames[static_cast<std::size_t>(role)];
}

SecretBytes make_recovery_key(ByteView secret) {
  constexpr std::size_t kGroup = 4;
  Key key;
  hedge("store recovery key", secret, {}, key.expose_for_write());
  SecretBytes text;
  for (std::size_t at = 0; at < kKeySize; at += kGroup) {
    SecretArray<2 * kGroup + 1> digits;
    sodium_bin2hex(reinterpret_cast<char*>(digits.expose_for_write().data()), digits.size(),
                   &key.expose()[at], kGroup);
    if (at != 0) text.append(bytes_of("-"));
    text.append(digits.expose().first<2 * kGroup>());
  }
  return text;
}

NewRole make_role(const StoreId& store, std::uint64_t generation, const Credential& credential,
                  const PinCost& cost) {
  NewRole made;
  RoleSlot& slot = made.slot;
  slot.role = credential.role;
  slot.cost = cost;
  slot.salt.resize(crypto_pwhash_argon2id_SALTBYTES);
  // Not hedged with the PIN: with a stuck RNG, that would allow guesses without Argon2id's cost.
  hedge("store salt", {}, {store, big_endian(generation), bytes_of(name_of(slot.role))}, slot.salt);
  const Key stretched = stretch(slot, credential.pin);

  if (credential.guard != nullptr && slot.role != Role::recovery) {
    made.escrow.guard_auth = guard_auth_of(stretched);
    made.escrow.guard_secret = SecretBytes(kKeySize);
    hedge("store guard secret", stretched.expose(), {},
          made.escrow.guard_secret.expose_for_write());
    slot.guard_blob =
        credential.guard->seal(made.escrow.guard_auth.expose(), made.escrow.guard_secret.expose());
  }

  SecretArray<2 * kKeySize> secrets;
  hedge("store role keys", stretched.expose(), {store}, secrets.expose_for_write());
  slot.public_key = public_key_of(secrets.expose());
  slot.wrapped_keys = wrapping_cipher(store, slot, stretched, made.escrow.guard_secret)
                          .seal(slot.public_key, secrets.expose());
  made.escrow.authentication_key = SecretBytes(secrets.expose().last<kKeySize>());
  made.keys = {slot.role, slot.public_key, Shielded(secrets.expose())};
  return made;
}

RoleKeys unlock_role(const StoreId& store, const RoleSlot& slot, const Credential& credential) {
  const bool guarded = !slot.guard_blob.empty();
  require(!guarded || credential.guard != nullptr, CKR_DEVICE_ERROR,
          "this PIN can only be checked by the device that the token is sealed to");
  const Key stretched = stretch(slot, credential.pin);
  const SecretBytes guard_secret =
      guarded ? credential.guard->unseal(guard_auth_of(stretched).expose(), slot.guard_blob)
              : SecretBytes();
  const auto secrets = wrapping_cipher(store, slot, stretched, guard_secret)
                           .open(slot.public_key, slot.wrapped_keys);
  if (!secrets || secrets->size() != 2 * kKeySize) {
    require(!guarded, CKR_DEVICE_ERROR, "the device's secret does not open the token");
    fail(CKR_PIN_INCORRECT,
         slot.role == Role::recovery ? "the recovery key is wrong" : "the PIN is wrong");
  }
  return {slot.role, slot.public_key, Shielded(secrets->expose())};
}

void seal_master_key(RoleSlot& slot, const RoleEscrow& escrow, ByteView master_key,
                     ByteView context) {
  Key ephemeral;
  hedge("store ephemeral key", master_key, {slot.public_key}, ephemeral.expose_for_write());
  const Bytes sender = public_key_of(ephemeral.expose());
  const auto shared = agree(ephemeral.expose(), slot.public_key);
  require(shared.has_value(), CKR_DEVICE_ERROR, "a role's public key is invalid");
  const Cipher cipher(shared->expose(), "seal", {sender, slot.public_key});
  slot.sealed_master_key = concat({sender, cipher.seal(context, master_key)});
  slot.master_key_mac = mac_of(escrow.authentication_key.expose(), master_key, context);
}

std::optional<SecretBytes> open_master_key(const RoleSlot& slot, const RoleKeys& keys,
                                           ByteView context) {
  const Unshielded secrets(keys.secrets);
  const ByteView sealed = slot.sealed_master_key;
  const ByteView sender = sealed.first(kKeySize);
  const auto shared = agree(secrets.expose(), sender);
  if (!shared) return std::nullopt;
  auto master_key = Cipher(shared->expose(), "seal", {sender, slot.public_key})
                        .open(context, sealed.subspan(kKeySize));
  if (!master_key || !same_secret(slot.master_key_mac, mac_of(secrets.expose().last(kKeySize),
                                                              master_key->expose(), context))) {
    return std::nullopt;
  }
  return master_key;
}

}  // namespace qhsm::store
