#include "mechanism/rsa_signature.hpp"

#include "crypto/bignum.hpp"
#include "mechanism/hash_names.hpp"
#include "mechanism/parameter.hpp"
#include "mechanism/rsa_padding.hpp"
#include "mechanism/schemes.hpp"
#include "mechanism/signature_operation.hpp"
#include "mechanism/whole_operation.hpp"

namespace qhsm {
namespace {

std::size_t modulus_size(const Request& request) {
  return request.key->public_part->signature_size();
}

class RsaSignature : public SignatureOperation {
 protected:
  using SignatureOperation::SignatureOperation;

  // Fills a block that holds zeros.
  virtual void encode(ByteView input, MutableBytes block) const = 0;

  // Encoding again and comparing leaves no parser to fool.
  virtual bool is_encoding(ByteView input, MutableBytes block) const {
    Bytes expected(block.size());
    encode(input, expected);
    return same_bytes(expected, block);
  }

 private:
  void sign_input(ByteView input, MutableBytes signature) const final {
    SecretBytes block(signature.size());
    encode(input, block.expose_for_write());
    key().private_part->rsa(KeyUse::sign, block.expose(), signature);
  }

  bool verify_input(ByteView input, ByteView signature) const final {
    Bytes block(signature.size());
    return key().public_part->rsa(signature, block) && is_encoding(input, block);
  }
};

class RawSignature final : public RsaSignature {
 public:
  explicit RawSignature(const Request& request)
      : RsaSignature(request.key, Hash::none, {0, modulus_size(request)}) {}

 private:
  void encode(ByteView input, MutableBytes block) const override {
    std::ranges::copy(raw_rsa_block(key().public_part->key(), input).expose(), block.begin());
  }

  bool is_encoding(ByteView input, MutableBytes block) const override {
    return same_bytes(without_leading_zeros(input), without_leading_zeros(block));
  }
};

class Pkcs1Signature final : public RsaSignature {
 public:
  explicit Pkcs1Signature(const Request& request)
      : RsaSignature(request.key, request.mechanism.hash,
                     {0, modulus_size(request) - kPkcs1Overhead}),
        hash_(request.mechanism.hash) {}

 private:
  void encode(ByteView input, MutableBytes block) const override {
    if (hash_ == Hash::none) return pad_pkcs1_signature(input, block);
    const Bytes message = digest_info(hash_, input);
    require(message.size() + kPkcs1Overhead <= block.size(), CKR_KEY_SIZE_RANGE,
            "the key is too short for the hash");
    pad_pkcs1_signature(message, block);
  }

  Hash hash_;
};

class PssSignature final : public RsaSignature {
 public:
  PssSignature(const Request& request, const Pss& pss)
      : RsaSignature(request.key, request.mechanism.hash,
                     {digest_size(pss.hash), digest_size(pss.hash)}),
        pss_(pss) {}

 private:
  void encode(ByteView input, MutableBytes block) const override {
    pad_pss(pss_, Unshielded(key().secret).expose(), input, block);
  }

  bool is_encoding(ByteView input, MutableBytes block) const override {
    return is_pss_of(pss_, input, block);
  }

  Pss pss_;
};

// C_VerifyRecover.
class Recovery final : public WholeOperation {
 public:
  Recovery(const Request& request, bool padded)
      : WholeOperation(modulus_size(request), CKR_SIGNATURE_LEN_RANGE),
        key_(request.key->public_part),
        padded_(padded) {}

 private:
  std::size_t checked_output_size(std::size_t size) const override {
    require(size == key_->signature_size(), CKR_SIGNATURE_LEN_RANGE,
            "the signature has the wrong length for the key");
    return padded_ ? size - kPkcs1Overhead : size;
  }

  SecretBytes transform(ByteView signature) const override {
    Bytes block(signature.size());
    require(key_->rsa(signature, block), CKR_SIGNATURE_INVALID, "the signature is not valid");
    if (!padded_) return SecretBytes(block);
    const auto separator = std::find(block.begin() + kPkcs1Overhead - 1, block.end() - 1, 0);
    const ByteView message(separator + 1, block.end());
    Bytes expected(block.size());
    pad_pkcs1_signature(message, expected);
    require(expected == block, CKR_SIGNATURE_INVALID, "the signature is not valid");
    return SecretBytes(message);
  }

  std::shared_ptr<const PublicOperations> key_;
  bool padded_;
};

std::unique_ptr<Operation> begin_pss(const Request& request) {
  const auto given = parameter_as<CK_RSA_PKCS_PSS_PARAMS>(request.parameter);
  const Pss pss{hash_named(&HashNames::digest, given.hashAlg),
                hash_named(&HashNames::mgf1, given.mgf), given.sLen,
                request.key->public_part->key().bits()};
  require_parameter(request.mechanism.hash == Hash::none || request.mechanism.hash == pss.hash,
                    "the parameter's hash is not the mechanism's");
  require_parameter(pss.fits(), "the key is too short for this hash and salt");
  return std::make_unique<PssSignature>(request, pss);
}

}  // namespace

SecretBytes raw_rsa_block(const PublicKey& key, ByteView number) {
  SecretBytes block(key.modulus.size() - number.size());
  block.append(number);
  require(Number::from_bytes(block.expose()) < Number::from_bytes(key.modulus), CKR_DATA_INVALID,
          "the input is not less than the modulus");
  return block;
}

std::unique_ptr<Operation> begin_pkcs1_signature(const Request& request) {
  require_no_parameter(request.parameter);
  if (request.use == CKF_VERIFY_RECOVER) return std::make_unique<Recovery>(request, true);
  return std::make_unique<Pkcs1Signature>(request);
}

std::unique_ptr<Operation> begin_raw_signature(const Request& request) {
  require_no_parameter(request.parameter);
  if (request.use == CKF_VERIFY_RECOVER) return std::make_unique<Recovery>(request, false);
  return std::make_unique<RawSignature>(request);
}

constinit const Scheme kRsaHashedPkcs1{.uses = kSigns, .begin = begin_pkcs1_signature};
constinit const Scheme kRsaPss{.uses = kSigns, .begin = begin_pss};

}  // namespace qhsm
