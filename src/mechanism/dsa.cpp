// DSA, ECDSA and EdDSA, which need no padding: the backend signs the digest or the message.
#include "mechanism/parameter.hpp"
#include "mechanism/schemes.hpp"
#include "mechanism/signature_operation.hpp"

namespace qhsm {
namespace {

constexpr std::size_t kMaxRawDigest = 1024;
constexpr std::size_t kMaxContext = 255;
// P-521's. Those of Ed448, and of DSA with the largest subgroup, are shorter.
constexpr std::size_t kMaxSignature = 132;

class DsaOperation final : public SignatureOperation {
 public:
  explicit DsaOperation(const Request& request)
      : SignatureOperation(request.key, request.mechanism.hash, {1, kMaxRawDigest}) {}

  // EdDSA.
  DsaOperation(const Request& request, Hash prehash, ByteView context)
      : SignatureOperation(request.key, prehash, {}),
        context_(to_bytes(context)),
        prehashed_(prehash != Hash::none) {}

 private:
  // Signed aside: EdDSA reads the message again after it has written the first half.
  void sign_input(ByteView input, MutableBytes signature) const override {
    std::array<std::uint8_t, kMaxSignature> buffer;
    require(signature.size() <= buffer.size(), CKR_KEY_SIZE_RANGE, "the key's order is too large");
    const MutableBytes result = MutableBytes(buffer).first(signature.size());
    key().private_part->sign({input, context_, prehashed_}, result);
    std::ranges::copy(result, signature.begin());
  }

  bool verify_input(ByteView input, ByteView signature) const override {
    return key().public_part->verify({input, context_, prehashed_}, signature);
  }

  Bytes context_;
  bool prehashed_ = false;
};

std::unique_ptr<Operation> begin_dsa(const Request& request) {
  require_no_parameter(request.parameter);
  return std::make_unique<DsaOperation>(request);
}

std::unique_ptr<Operation> begin_eddsa(const Request& request) {
  const auto given = request.parameter.empty() ? CK_EDDSA_PARAMS{}
                                               : parameter_as<CK_EDDSA_PARAMS>(request.parameter);
  require_parameter(given.ulContextDataLen <= kMaxContext, "a context has at most 255 bytes");
  const Hash prehash = given.phFlag != CK_FALSE ? Hash::sha512 : Hash::none;
  require_parameter(request.key->public_part->key().curve == Curve::ed25519 ||
                        (prehash == Hash::none && given.ulContextDataLen == 0),
                    "Ed448 is offered only with no context and no prehash");
  return std::make_unique<DsaOperation>(request, prehash,
                                        string_at(given.pContextData, given.ulContextDataLen));
}

}  // namespace

constinit const Scheme kDsa{.uses = kSigns, .begin = begin_dsa};
constinit const Scheme kEddsa{.uses = kSigns, .begin = begin_eddsa};

}  // namespace qhsm
