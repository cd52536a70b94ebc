#include "mechanism/aes_key_wrap.hpp"

#include <openssl/modes.h>

#include "mechanism/parameter.hpp"
#include "mechanism/raw_cipher.hpp"
#include "mechanism/schemes.hpp"
#include "mechanism/unpadding.hpp"
#include "mechanism/whole_operation.hpp"

namespace qhsm {
namespace {

constexpr std::size_t kSemiblock = 8;

enum class Padding : std::uint8_t { none, kwp, pkcs7 };

// For OpenSSL's callback, which may not throw.
struct BlockFunction {
  mutable RawCipher cipher;
  mutable bool failed = false;

  static void call(const unsigned char* in, unsigned char* out, const void* self) noexcept {
    const auto& function = *static_cast<const BlockFunction*>(self);
    try {
      function.cipher.process({in, 16}, {out, 16});
    } catch (...) {
      function.failed = true;
    }
  }
};

// `mode` is one of OpenSSL's four CRYPTO_128 functions. An empty `iv` is the default one.
SecretBytes run(decltype(CRYPTO_128_wrap)* mode, Direction direction, ByteView key, ByteView iv,
                ByteView input) {
  BlockFunction block{{CKK_AES, CipherMode::ecb, direction, key}};
  SecretBytes output(kwp_size(input.size()));
  const std::size_t size =
      mode(&block, iv.empty() ? nullptr : iv.data(), output.expose_for_write().data(), input.data(),
           input.size(), BlockFunction::call);
  require(!block.failed, CKR_FUNCTION_FAILED, "AES failed");
  require(size != 0,
          direction == Direction::encrypt ? CKR_DATA_LEN_RANGE : CKR_ENCRYPTED_DATA_INVALID,
          "the input is not valid for AES key wrap under this key");
  output.resize(size);
  return output;
}

class KeyWrap final : public WholeOperation {
 public:
  KeyWrap(const Request& request, Padding padding)
      : WholeOperation(kMaxCollected, length_code(request.encrypts())),
        key_(request.key),
        encrypts_(request.encrypts()),
        padding_(padding),
        iv_(to_bytes(request.parameter)) {
    require_parameter(iv_.empty() || iv_.size() == (padding == Padding::kwp ? 4 : kSemiblock),
                      "the key wrap's IV has the wrong length");
  }

 private:
  std::size_t wrapped_size(std::size_t size) const {
    if (padding_ == Padding::none) return size + kSemiblock;
    return kwp_size(padding_ == Padding::pkcs7 ? size + 1 : size);
  }

  std::size_t checked_output_size(std::size_t size) const override {
    const std::size_t wrapped = encrypts_ ? wrapped_size(size) : size;
    const std::size_t least = (padding_ == Padding::kwp ? 2 : 3) * kSemiblock;
    require(wrapped % kSemiblock == 0 && wrapped >= least && wrapped <= kMaxCollected,
            length_code(encrypts_), "AES key wrap takes no input of this length");
    return encrypts_ ? wrapped : wrapped - kSemiblock;
  }

  SecretBytes transform(ByteView input) const override {
    const Unshielded key(key_->secret);
    return encrypts_ ? wrap(key.expose(), input) : unwrap(key.expose(), input);
  }

  SecretBytes wrap(ByteView key, ByteView input) const {
    SecretBytes content(input);
    if (padding_ == Padding::pkcs7) {
      const std::size_t count = kSemiblock - input.size() % kSemiblock;
      content.append(Bytes(count, static_cast<std::uint8_t>(count)));
    }
    return run(padding_ == Padding::kwp ? CRYPTO_128_wrap_pad : CRYPTO_128_wrap, Direction::encrypt,
               key, iv_, content.expose());
  }

  SecretBytes unwrap(ByteView key, ByteView input) const {
    SecretBytes content = run(padding_ == Padding::kwp ? CRYPTO_128_unwrap_pad : CRYPTO_128_unwrap,
                              Direction::decrypt, key, iv_, input);
    if (padding_ == Padding::pkcs7) {
      const std::size_t kept = checked_size(remove_pkcs7(content.expose().last(kSemiblock)));
      content.resize(content.size() - kSemiblock + kept);
    }
    return content;
  }

  std::shared_ptr<const Key> key_;
  bool encrypts_;
  Padding padding_;
  Bytes iv_;
};

template <Padding kPadding>
std::unique_ptr<Operation> begin_key_wrap(const Request& request) {
  return std::make_unique<KeyWrap>(request, kPadding);
}

}  // namespace

SecretBytes kwp_wrap(ByteView key, ByteView content) {
  return run(CRYPTO_128_wrap_pad, Direction::encrypt, key, {}, content);
}

SecretBytes kwp_unwrap(ByteView key, ByteView wrapped) {
  return run(CRYPTO_128_unwrap_pad, Direction::decrypt, key, {}, wrapped);
}

constinit const Scheme kKeyWrap{.uses = kEncrypts | kWraps,
                                .begin = begin_key_wrap<Padding::none>,
                                .wrap_unit = [](CK_KEY_TYPE) { return kSemiblock; }};
constinit const Scheme kKeyWrapKwp{.uses = kEncrypts | kWraps,
                                   .begin = begin_key_wrap<Padding::kwp>};
constinit const Scheme kKeyWrapPkcs7{.uses = kEncrypts | kWraps,
                                     .begin = begin_key_wrap<Padding::pkcs7>};

}  // namespace qhsm
