#include "mechanism/raw_cipher.hpp"

#include <openssl/core_dispatch.h>
#include <openssl/core_names.h>
#include <openssl/provider.h>

#include <algorithm>
#include <cstring>
#include <mutex>

#include "base/secret.hpp"
#include "crypto/openssl.hpp"

namespace qhsm {

struct RawCipher::Functions {
  void* provider_context;
  OSSL_FUNC_cipher_newctx_fn* make;
  OSSL_FUNC_cipher_freectx_fn* release;
  OSSL_FUNC_cipher_encrypt_init_fn* begin_encrypting;
  OSSL_FUNC_cipher_decrypt_init_fn* begin_decrypting;
  OSSL_FUNC_cipher_cipher_fn* process;
  OSSL_FUNC_cipher_final_fn* finish;
  OSSL_FUNC_cipher_get_ctx_params_fn* get;
  OSSL_FUNC_cipher_set_ctx_params_fn* set;
};

namespace {

struct CipherName {
  CK_KEY_TYPE type;
  std::size_t key_size;
  CipherMode mode;
  const char* name;
};

constexpr CipherName kCiphers[] = {
    {CKK_AES, 32, CipherMode::gcm, "AES-256-GCM"},
    {CKK_AES, 24, CipherMode::gcm, "AES-192-GCM"},
    {CKK_AES, 16, CipherMode::gcm, "AES-128-GCM"},
    {CKK_AES, 32, CipherMode::cbc, "AES-256-CBC"},
    {CKK_AES, 24, CipherMode::cbc, "AES-192-CBC"},
    {CKK_AES, 16, CipherMode::cbc, "AES-128-CBC"},
    {CKK_AES, 32, CipherMode::ctr, "AES-256-CTR"},
    {CKK_AES, 24, CipherMode::ctr, "AES-192-CTR"},
    {CKK_AES, 16, CipherMode::ctr, "AES-128-CTR"},
    {CKK_AES, 32, CipherMode::ecb, "AES-256-ECB"},
    {CKK_AES, 24, CipherMode::ecb, "AES-192-ECB"},
    {CKK_AES, 16, CipherMode::ecb, "AES-128-ECB"},
    {CKK_CHACHA20, 32, CipherMode::chacha20_poly1305, "ChaCha20-Poly1305"},
    {CKK_DES3, 24, CipherMode::cbc, "DES-EDE3-CBC"},
    {CKK_DES3, 24, CipherMode::ecb, "DES-EDE3-ECB"},
    {CKK_DES2, 16, CipherMode::cbc, "DES-EDE-CBC"},
    {CKK_DES2, 16, CipherMode::ecb, "DES-EDE-ECB"},
};

RawCipher::Functions read_dispatch(const OSSL_DISPATCH* entry, void* provider_context) {
  RawCipher::Functions found{.provider_context = provider_context};
  for (; entry->function_id != 0; ++entry) {
    const auto take = [&](int id, auto& function, auto cast) {
      if (entry->function_id == id) function = cast(entry);
    };
    take(OSSL_FUNC_CIPHER_NEWCTX, found.make, OSSL_FUNC_cipher_newctx);
    take(OSSL_FUNC_CIPHER_FREECTX, found.release, OSSL_FUNC_cipher_freectx);
    take(OSSL_FUNC_CIPHER_ENCRYPT_INIT, found.begin_encrypting, OSSL_FUNC_cipher_encrypt_init);
    take(OSSL_FUNC_CIPHER_DECRYPT_INIT, found.begin_decrypting, OSSL_FUNC_cipher_decrypt_init);
    take(OSSL_FUNC_CIPHER_CIPHER, found.process, OSSL_FUNC_cipher_cipher);
    take(OSSL_FUNC_CIPHER_FINAL, found.finish, OSSL_FUNC_cipher_final);
    take(OSSL_FUNC_CIPHER_GET_CTX_PARAMS, found.get, OSSL_FUNC_cipher_get_ctx_params);
    take(OSSL_FUNC_CIPHER_SET_CTX_PARAMS, found.set, OSSL_FUNC_cipher_set_ctx_params);
  }
  require(found.make && found.release && found.begin_encrypting && found.begin_decrypting &&
              found.process && found.finish && found.get && found.set,
          CKR_FUNCTION_FAILED, "OpenSSL's provider lacks one of a cipher's functions");
  return found;
}

// The fetched cipher is never freed, which keeps its provider loaded.
RawCipher::Functions load(const char* name) {
  const EVP_CIPHER* cipher = fetch_cipher(name);
  const OSSL_PROVIDER* provider = EVP_CIPHER_get0_provider(cipher);
  int no_cache = 0;
  const OSSL_ALGORITHM* algorithms =
      check(OSSL_PROVIDER_query_operation(provider, OSSL_OP_CIPHER, &no_cache), "listing ciphers");
  const OnExit unquery(
      [&] { OSSL_PROVIDER_unquery_operation(provider, OSSL_OP_CIPHER, algorithms); });
  for (const OSSL_ALGORITHM* entry = algorithms; entry->algorithm_names != nullptr; ++entry) {
    const std::string_view names = entry->algorithm_names;
    if (names.substr(0, names.find(':')) == name) {
      return read_dispatch(entry->implementation, OSSL_PROVIDER_get0_provider_ctx(provider));
    }
  }
  fail(CKR_FUNCTION_FAILED, "OpenSSL's provider does not list a cipher that it offers");
}

const RawCipher::Functions& functions_for(CK_KEY_TYPE type, std::size_t key_size, CipherMode mode) {
  const auto* row = std::ranges::find_if(kCiphers, [&](const CipherName& cipher) {
    return cipher.type == type && cipher.key_size == key_size && cipher.mode == mode;
  });
  require(row != std::end(kCiphers), CKR_KEY_SIZE_RANGE, "the cipher has no key of this size");
  static constinit struct {
    std::once_flag loaded;
    RawCipher::Functions functions;
  } cache[std::size(kCiphers)]{};
  auto& entry = cache[row - kCiphers];
  std::call_once(entry.loaded, [&] { entry.functions = load(row->name); });
  return entry.functions;
}

bool overlap_partly(ByteView a, ByteView b) {
  const auto first = reinterpret_cast<std::uintptr_t>(a.data());
  const auto second = reinterpret_cast<std::uintptr_t>(b.data());
  return first != second && first < second + b.size() && second < first + a.size();
}

std::array<OSSL_PARAM, 2> tag_parameter(const std::uint8_t* tag, std::size_t size) {
  return {
      {OSSL_PARAM_octet_string(OSSL_CIPHER_PARAM_AEAD_TAG, const_cast<std::uint8_t*>(tag), size),
       OSSL_PARAM_END}};
}

}  // namespace

RawCipher::RawCipher(CK_KEY_TYPE type, CipherMode mode, Direction direction, ByteView key,
                     ByteView iv)
    : functions_(functions_for(type, key.size(), mode)),
      direction_(direction),
      context_(check(functions_.make(functions_.provider_context), "making a cipher"),
               functions_.release) {
  begin(key, iv);
}

// An empty view is passed as null, which leaves that part as it is.
void RawCipher::begin(ByteView key, ByteView iv) {
  const auto call =
      direction_ == Direction::encrypt ? functions_.begin_encrypting : functions_.begin_decrypting;
  const auto data = [](ByteView view) { return view.empty() ? nullptr : view.data(); };
  check(call(context_.get(), data(key), key.size(), data(iv), iv.size(), nullptr),
        "keying a cipher");
}

void RawCipher::process(ByteView in, MutableBytes out) {
  // To an AEAD, a null input means the end.
  if (in.empty()) return;
  if (overlap_partly(in, out)) {
    std::memmove(out.data(), in.data(), in.size());
    in = out;
  }
  std::size_t written = 0;
  check(functions_.process(context_.get(), out.data(), &written, out.size(), in.data(), in.size()),
        "running a cipher");
}

void RawCipher::authenticate(ByteView associated) {
  if (associated.empty()) return;
  std::size_t written = 0;
  check(functions_.process(context_.get(), nullptr, &written, associated.size(), associated.data(),
                           associated.size()),
        "authenticating data");
}

bool RawCipher::finish() {
  std::array<std::uint8_t, kMaxCipherBlock> unused;
  std::size_t written = 0;
  return functions_.finish(context_.get(), unused.data(), &written, unused.size()) > 0;
}

void RawCipher::write_tag(MutableBytes tag) {
  auto parameters = tag_parameter(tag.data(), tag.size());
  check(finish() ? functions_.get(context_.get(), parameters.data()) : 0, "making a tag");
}

bool RawCipher::has_tag(ByteView tag) {
  check(functions_.set(context_.get(), tag_parameter(tag.data(), tag.size()).data()),
        "setting a tag");
  return finish();
}

}  // namespace qhsm
