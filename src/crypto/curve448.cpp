#include "crypto/curve448.hpp"

#include <openssl/core_names.h>

#include "crypto/openssl.hpp"

namespace qhsm {
namespace {

using PkeyContext = Owned<EVP_PKEY_CTX, EVP_PKEY_CTX_free>;
using DigestContext = Owned<EVP_MD_CTX, EVP_MD_CTX_free>;

// Either half may be empty. Giving both saves computing the public one.
Pkey load(Curve curve, ByteView secret, ByteView value) {
  std::array<OSSL_PARAM, 3> parameters{};
  OSSL_PARAM* next = parameters.data();
  for (const auto& [name, half] :
       {std::pair<const char*, ByteView>{OSSL_PKEY_PARAM_PRIV_KEY, secret},
        {OSSL_PKEY_PARAM_PUB_KEY, value}}) {
    if (half.empty()) continue;
    *next++ = OSSL_PARAM_construct_octet_string(name, const_cast<std::uint8_t*>(half.data()),
                                                half.size());
  }
  const char* algorithm = curve == Curve::ed448 ? "ED448" : "X448";
  const PkeyContext context(
      check(EVP_PKEY_CTX_new_from_name(library_context(), algorithm, nullptr), algorithm));
  check(EVP_PKEY_fromdata_init(context.get()), algorithm);
  EVP_PKEY* key = nullptr;
  check(EVP_PKEY_fromdata(context.get(), &key, EVP_PKEY_KEYPAIR, parameters.data()), algorithm);
  return Pkey(key);
}

DigestContext begin(decltype(EVP_DigestSignInit_ex) start, const Pkey& key) {
  DigestContext context(check(EVP_MD_CTX_new(), "EVP_MD_CTX_new"));
  check(start(context.get(), nullptr, nullptr, library_context(), nullptr, key.get(), nullptr),
        "starting Ed448");
  return context;
}

}  // namespace

Bytes curve448_public_value(Curve curve, ByteView secret) {
  Bytes value(secret.size());
  std::size_t size = value.size();
  check(EVP_PKEY_get_raw_public_key(load(curve, secret, {}).get(), value.data(), &size),
        "computing a public key");
  return value;
}

void ed448_sign(ByteView secret, ByteView value, ByteView message, MutableBytes signature) {
  const DigestContext context = begin(EVP_DigestSignInit_ex, load(Curve::ed448, secret, value));
  std::size_t size = signature.size();
  check(EVP_DigestSign(context.get(), signature.data(), &size, message.data(), message.size()),
        "signing with Ed448");
}

bool ed448_verify(ByteView value, ByteView message, ByteView signature) {
  const ErrorMark mark;
  const DigestContext context = begin(EVP_DigestVerifyInit_ex, load(Curve::ed448, {}, value));
  return EVP_DigestVerify(context.get(), signature.data(), signature.size(), message.data(),
                          message.size()) == 1;
}

bool x448(ByteView secret, ByteView value, ByteView peer, MutableBytes shared) {
  const ErrorMark mark;
  const Pkey ours = load(Curve::x448, secret, value);
  const PkeyContext context(
      check(EVP_PKEY_CTX_new_from_pkey(library_context(), ours.get(), nullptr), "X448"));
  check(EVP_PKEY_derive_init(context.get()), "X448");
  check(EVP_PKEY_derive_set_peer(context.get(), load(Curve::x448, {}, peer).get()), "X448");
  std::size_t size = shared.size();
  return EVP_PKEY_derive(context.get(), shared.data(), &size) == 1;
}

}  // namespace qhsm
