#include "reference.hpp"

#include <openssl/dh.h>
#include <openssl/ec.h>
#include <openssl/kdf.h>

#include "base/owned.hpp"

namespace qhsm::test::reference {
namespace {

using Context = Owned<EVP_PKEY_CTX, EVP_PKEY_CTX_free>;
using Signature = Owned<ECDSA_SIG, ECDSA_SIG_free>;

void succeed(int result) {
  if (result <= 0) throw std::runtime_error("a call to OpenSSL failed");
}

Context begin(int (*init)(EVP_PKEY_CTX*), const Pkey& key, const Options& options) {
  Context context(EVP_PKEY_CTX_new(key.get(), nullptr));
  succeed(init(context.get()));
  for (const auto& [name, value] : options) {
    succeed(EVP_PKEY_CTX_ctrl_str(context.get(), name.c_str(), value.c_str()));
  }
  return context;
}

Bytes result_of(const std::function<int(std::uint8_t*, std::size_t*)>& call) {
  Bytes result(2048);
  std::size_t size = result.size();
  succeed(call(result.data(), &size));
  result.resize(size);
  return result;
}

Bytes apply(decltype(EVP_PKEY_sign)* call, const Context& context, ByteView input) {
  return result_of([&](std::uint8_t* out, std::size_t* size) {
    return call(context.get(), out, size, input.data(), input.size());
  });
}

}  // namespace

Bytes sign(const Pkey& key, const Options& options, ByteView digest) {
  return apply(EVP_PKEY_sign, begin(EVP_PKEY_sign_init, key, options), digest);
}

bool verify(const Pkey& key, const Options& options, ByteView digest, ByteView signature) {
  return EVP_PKEY_verify(begin(EVP_PKEY_verify_init, key, options).get(), signature.data(),
                         signature.size(), digest.data(), digest.size()) == 1;
}

Bytes sign_message(const Pkey& key, ByteView message) {
  const Owned<EVP_MD_CTX, EVP_MD_CTX_free> context(EVP_MD_CTX_new());
  succeed(EVP_DigestSignInit(context.get(), nullptr, nullptr, nullptr, key.get()));
  return result_of([&](std::uint8_t* out, std::size_t* size) {
    return EVP_DigestSign(context.get(), out, size, message.data(), message.size());
  });
}

Bytes encrypt(const Pkey& key, const Options& options, ByteView message) {
  return apply(EVP_PKEY_encrypt, begin(EVP_PKEY_encrypt_init, key, options), message);
}

Bytes decrypt(const Pkey& key, const Options& options, ByteView ciphertext) {
  return apply(EVP_PKEY_decrypt, begin(EVP_PKEY_decrypt_init, key, options), ciphertext);
}

Pkey peer_of(const Pkey& key) {
  EVP_PKEY* peer = nullptr;
  succeed(EVP_PKEY_keygen(begin(EVP_PKEY_keygen_init, key, {}).get(), &peer));
  return {peer, EVP_PKEY_free};
}

Bytes public_value(const Pkey& key) {
  return result_of([&](std::uint8_t* out, std::size_t* size) {
    return EVP_PKEY_get_octet_string_param(key.get(), "encoded-pub-key", out, *size, size);
  });
}

Bytes agree(const Pkey& key, const Pkey& peer) {
  const Context context = begin(EVP_PKEY_derive_init, key, {});
  if (EVP_PKEY_is_a(key.get(), "DH") == 1) succeed(EVP_PKEY_CTX_set_dh_pad(context.get(), 1));
  succeed(EVP_PKEY_derive_set_peer(context.get(), peer.get()));
  return result_of([&](std::uint8_t* out, std::size_t* size) {
    return EVP_PKEY_derive(context.get(), out, size);
  });
}

Bytes kdf(const char* name, const Options& options, std::size_t size) {
  const Owned<EVP_KDF, EVP_KDF_free> algorithm(EVP_KDF_fetch(nullptr, name, nullptr));
  const Owned<EVP_KDF_CTX, EVP_KDF_CTX_free> context(EVP_KDF_CTX_new(algorithm.get()));
  for (const auto& [option, value] : options) {
    OSSL_PARAM parameters[2] = {};
    succeed(OSSL_PARAM_allocate_from_text(parameters, EVP_KDF_settable_ctx_params(algorithm.get()),
                                          option.c_str(), value.c_str(), value.size(), nullptr));
    succeed(EVP_KDF_CTX_set_params(context.get(), parameters));
    OPENSSL_free(parameters[0].data);
  }
  Bytes result(size);
  succeed(EVP_KDF_derive(context.get(), result.data(), size, nullptr));
  return result;
}

Bytes to_der(ByteView signature) {
  const int half = static_cast<int>(signature.size() / 2);
  const Signature pair(ECDSA_SIG_new());
  succeed(ECDSA_SIG_set0(pair.get(), BN_bin2bn(signature.data(), half, nullptr),
                         BN_bin2bn(signature.data() + half, half, nullptr)));
  Bytes der(i2d_ECDSA_SIG(pair.get(), nullptr));
  std::uint8_t* next = der.data();
  succeed(i2d_ECDSA_SIG(pair.get(), &next));
  return der;
}

Bytes from_der(ByteView der, std::size_t size) {
  const std::uint8_t* next = der.data();
  const Signature pair(d2i_ECDSA_SIG(nullptr, &next, static_cast<long>(der.size())));
  Bytes signature(size);
  const int half = static_cast<int>(size / 2);
  succeed(BN_bn2binpad(ECDSA_SIG_get0_r(pair.get()), signature.data(), half));
  succeed(BN_bn2binpad(ECDSA_SIG_get0_s(pair.get()), signature.data() + half, half));
  return signature;
}

}  // namespace qhsm::test::reference
