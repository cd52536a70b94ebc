#include "crypto/declassify.hpp"
#include "crypto/hedge.hpp"
#include "mechanism/aes_key_wrap.hpp"
#include "mechanism/hash_names.hpp"
#include "mechanism/parameter.hpp"
#include "mechanism/rsa_padding.hpp"
#include "mechanism/rsa_signature.hpp"
#include "mechanism/schemes.hpp"
#include "mechanism/unpadding.hpp"
#include "mechanism/whole_operation.hpp"
#include "object/secret_key_types.hpp"

namespace qhsm {
namespace {

// One block, of which the padding takes at least `overhead` bytes.
class RsaCipher : public WholeOperation {
 public:
  std::size_t checked_output_size(std::size_t size) const final {
    require(encrypts_ ? size <= capacity() : size == modulus().size(), length_code(encrypts_),
            "the mechanism and key take no input of this length");
    return encrypts_ ? modulus().size() : capacity();
  }

  SecretBytes transform(ByteView input) const final {
    const WipeScope wipe;
    SecretBytes result(modulus().size());
    if (encrypts_) {
      require(key_->public_part->rsa(pad(input).expose(), result.expose_for_write()),
              CKR_DATA_INVALID, "the input is not less than the modulus");
      return result;
    }
    require(std::ranges::lexicographical_compare(input, modulus()), CKR_ENCRYPTED_DATA_INVALID,
            "the ciphertext is not less than the modulus");
    key_->private_part->rsa(KeyUse::decrypt, input, result.expose_for_write());
    return SecretBytes(result.expose().last(unpad(input, result.expose_for_write())));
  }

  const Bytes& modulus() const { return key_->public_part->key().modulus; }
  std::size_t capacity() const { return modulus().size() - overhead_; }

 protected:
  RsaCipher(const Request& request, std::size_t overhead)
      : WholeOperation(request.key->public_part->signature_size(), length_code(request.encrypts())),
        key_(request.key),
        encrypts_(request.encrypts()),
        overhead_(overhead) {
    require(overhead <= modulus().size(), CKR_KEY_SIZE_RANGE, "the key is too short for the hash");
  }

  const Key& key() const { return *key_; }

 private:
  virtual SecretBytes pad(ByteView message) const = 0;
  // The size of the message, which is left at the end of the block. It is public from here on.
  virtual std::size_t unpad(ByteView ciphertext, MutableBytes block) const = 0;

  std::shared_ptr<const Key> key_;
  bool encrypts_;
  std::size_t overhead_;
};

class RawRsaCipher final : public RsaCipher {
 public:
  explicit RawRsaCipher(const Request& request) : RsaCipher(request, 0) {
    require_no_parameter(request.parameter);
  }

 private:
  SecretBytes pad(ByteView message) const override {
    return raw_rsa_block(key().public_part->key(), message);
  }
  std::size_t unpad(ByteView /*ciphertext*/, MutableBytes block) const override {
    return block.size();
  }
};

class Pkcs1Cipher final : public RsaCipher {
 public:
  explicit Pkcs1Cipher(const Request& request)
      : RsaCipher(request, kPkcs1Overhead), key_size_(request.new_key_size) {
    require_no_parameter(request.parameter);
    require(key_size_.value_or(0) <= capacity(), CKR_WRAPPED_KEY_LEN_RANGE,
            "a key of this length does not fit in one RSA block");
  }

 private:
  SecretBytes pad(ByteView message) const override {
    SecretBytes block(modulus().size());
    pad_pkcs1_encryption(modulus(), message, block.expose_for_write());
    return block;
  }

  std::size_t unpad(ByteView ciphertext, MutableBytes block) const override {
    const Unshielded padding_key(key().secret);
    if (!key_size_) return declassify(remove_pkcs1(padding_key.expose(), ciphertext, block));
    remove_pkcs1_of_size(padding_key.expose(), ciphertext, block, *key_size_);
    return *key_size_;
  }

  std::optional<std::size_t> key_size_;
};

Oaep read_oaep(ByteView parameter) {
  const auto given = parameter_as<CK_RSA_PKCS_OAEP_PARAMS>(parameter);
  const ByteView label = string_at(given.pSourceData, given.ulSourceDataLen);
  // Many callers leave the source zero when they have no label.
  require_parameter(given.source == CKZ_DATA_SPECIFIED || (given.source == 0 && label.empty()),
                    "the label's source is not CKZ_DATA_SPECIFIED");
  return {hash_named(&HashNames::mgf1, given.mgf),
          digest_of(hash_named(&HashNames::digest, given.hashAlg), label)};
}

class OaepCipher final : public RsaCipher {
 public:
  explicit OaepCipher(const Request& request) : OaepCipher(request, read_oaep(request.parameter)) {}
  OaepCipher(const Request& request, Oaep oaep)
      : RsaCipher(request, oaep.overhead()), oaep_(std::move(oaep)) {}

 private:
  SecretBytes pad(ByteView message) const override {
    SecretBytes block(modulus().size());
    pad_oaep(oaep_, modulus(), message, block.expose_for_write());
    return block;
  }

  std::size_t unpad(ByteView /*ciphertext*/, MutableBytes block) const override {
    return checked_size(remove_oaep(oaep_, block));
  }

  Oaep oaep_;
};

// A new AES key under OAEP, then the content under that key.
class RsaAesWrap final : public WholeOperation {
 public:
  RsaAesWrap(const Request& request, const CK_RSA_AES_KEY_WRAP_PARAMS& given)
      : WholeOperation(kMaxCollected, length_code(request.encrypts())),
        wraps_(request.encrypts()),
        key_size_(given.ulAESKeyBits / 8),
        rsa_(request, read_oaep(string_at(given.pOAEPParams, sizeof *given.pOAEPParams))) {
    require_parameter(given.ulAESKeyBits % 8 == 0 && secret_key_type(CKK_AES).allows(key_size_),
                      "the AES key has 128, 192 or 256 bits");
    require(!wraps_ || key_size_ <= rsa_.capacity(), CKR_WRAPPING_KEY_SIZE_RANGE,
            "the RSA key is too short for the hash and the AES key");
  }

 private:
  std::size_t checked_output_size(std::size_t size) const override {
    const std::size_t head = rsa_.modulus().size();
    if (wraps_) return head + kwp_size(size);
    require(size >= head + kwp_size(1) && (size - head) % 8 == 0, CKR_ENCRYPTED_DATA_LEN_RANGE,
            "the mechanism and key take no input of this length");
    return size - head;
  }

  SecretBytes transform(ByteView input) const override {
    return wraps_ ? wrap(input) : unwrap(input);
  }

  SecretBytes wrap(ByteView content) const {
    SecretBytes key(key_size_);
    hedge("rsa aes wrapping key", content, {rsa_.modulus()}, key.expose_for_write());
    SecretBytes wrapped = rsa_.transform(key.expose());
    wrapped.append(kwp_wrap(key.expose(), content).expose());
    return wrapped;
  }

  SecretBytes unwrap(ByteView wrapped) const {
    const std::size_t head = rsa_.modulus().size();
    const SecretBytes key = rsa_.transform(wrapped.first(head));
    require(secret_key_type(CKK_AES).allows(key.size()), CKR_ENCRYPTED_DATA_INVALID,
            "the wrapped key does not begin with an AES key");
    return kwp_unwrap(key.expose(), wrapped.subspan(head));
  }

  bool wraps_;
  std::size_t key_size_;
  OaepCipher rsa_;
};

template <class Cipher>
std::unique_ptr<Operation> begin_cipher(const Request& request) {
  return std::make_unique<Cipher>(request);
}

template <class Cipher, auto begin_signature>
std::unique_ptr<Operation> begin_either(const Request& request) {
  const bool signs = (request.use & (kSigns | kRecovers)) != 0;
  return signs ? begin_signature(request) : begin_cipher<Cipher>(request);
}

std::unique_ptr<Operation> begin_rsa_aes(const Request& request) {
  return std::make_unique<RsaAesWrap>(request,
                                      parameter_as<CK_RSA_AES_KEY_WRAP_PARAMS>(request.parameter));
}

}  // namespace

constinit const Scheme kRsaPkcs1{.uses = kSigns | kRecovers | kEncrypts | kWraps,
                                 .begin = begin_either<Pkcs1Cipher, begin_pkcs1_signature>,
                                 .wraps_private_keys = false};
constinit const Scheme kRsaRaw{.uses = kSigns | kRecovers | kEncrypts,
                               .begin = begin_either<RawRsaCipher, begin_raw_signature>};
constinit const Scheme kRsaOaep{
    .uses = kEncrypts | kWraps, .begin = begin_cipher<OaepCipher>, .wraps_private_keys = false};
constinit const Scheme kRsaAesWrap{.uses = kWraps, .begin = begin_rsa_aes};

}  // namespace qhsm
