// GCM, CCM and ChaCha20-Poly1305: their parameters, as one operation or message by message.
#include "base/owned.hpp"
#include "mechanism/aead_message.hpp"
#include "mechanism/nonce_source.hpp"
#include "mechanism/parameter.hpp"
#include "mechanism/schemes.hpp"

namespace qhsm {
namespace {

constexpr std::size_t kPoly1305TagSize = 16;

// The tag follows the ciphertext.
class AeadOperation final : public Operation {
 public:
  AeadOperation(const Request& request, const AeadSetup& setup, ByteView associated)
      : message_(request.key, request.encrypts(), setup, associated) {}

  void update(ByteView part, Output& out) override { message_.update(part, out); }

  void finish(ByteView last, Output& out) override {
    const std::size_t tag_size = message_.tag_size();
    if (message_.encrypts()) {
      message_.require_end(last.size());
      if (const auto room = out.reserve(last.size() + tag_size)) {
        message_.seal(last, room->first(last.size()), room->last(tag_size));
      }
      return;
    }
    const ByteView input = message_.collected(last);
    require(input.size() >= tag_size, CKR_ENCRYPTED_DATA_LEN_RANGE, "the input has no whole tag");
    const ByteView ciphertext = input.first(input.size() - tag_size);
    message_.require_end(ciphertext.size());
    if (const auto room = out.reserve(ciphertext.size())) {
      require(message_.open(ciphertext, input.last(tag_size), *room), CKR_ENCRYPTED_DATA_INVALID,
              "the tag is wrong");
    }
  }

 private:
  AeadMessage message_;
};

// A message's parameter, whichever block it came in.
struct MessageParameter {
  AeadKind kind;
  NonceRequest nonce;
  // Null is allowed until the message ends.
  CK_BYTE* tag;
  std::size_t tag_size;
  std::uint64_t message_size = 0;

  AeadSetup setup() const { return {kind, nonce.nonce, tag_size, message_size}; }
};

// The tag is in the parameter.
class AeadMessages final : public MessageCipher {
 public:
  using Reader = MessageParameter (*)(ByteView);

  AeadMessages(const Request& request, Reader read)
      : key_(request.key), encrypts_(request.encrypts()), read_(read) {}

  void whole(MutableBytes parameter, ByteView associated, ByteView input, Output& out) override {
    require_idle();
    const MessageParameter given = read_(parameter);
    const MutableBytes tag = string_at(given.tag, given.tag_size);
    require(given.setup().allows(input.size()), length_code(encrypts_),
            "the message's length is not one that the mechanism or its parameter allows");
    // Before the nonce is made, so that a length query does not spend one.
    if (!out.reserve(input.size())) return;
    AeadMessage message(key_, encrypts_, setup_with_nonce(given, associated, input), associated);
    end(message, input, tag, out);
  }

  void begin(MutableBytes parameter, ByteView associated) override {
    require_idle();
    current_.emplace(key_, encrypts_, setup_with_nonce(read_(parameter), associated, {}),
                     associated);
  }

  void next(MutableBytes parameter, ByteView part, bool is_last, Output& out) override {
    require(current_.has_value(), CKR_OPERATION_NOT_INITIALIZED, "no message has been begun");
    OnExit drop([&] { current_.reset(); });
    if (is_last) {
      const MessageParameter given = read_(parameter);
      require_parameter(given.tag_size == current_->tag_size(), "the tag's length has changed");
      end(*current_, part, string_at(given.tag, given.tag_size), out);
    } else {
      current_->update(part, out);
    }
    if (!is_last || !out.delivered()) drop.cancel();
  }

 private:
  void require_idle() const {
    require(!current_, CKR_OPERATION_ACTIVE, "the last message has not been ended");
  }

  AeadSetup setup_with_nonce(const MessageParameter& given, ByteView associated, ByteView input) {
    require(associated.size() <= kMaxParameterString, CKR_DATA_LEN_RANGE,
            "the associated data is longer than 16 MiB");
    given.setup();  // A bad parameter must not spend a nonce.
    if (encrypts_) nonces_.fill(given.nonce, *key_, associated, input);
    return given.setup();
  }

  void end(AeadMessage& message, ByteView last, MutableBytes tag, Output& out) const {
    const ByteView input = encrypts_ ? last : message.collected(last);
    message.require_end(input.size());
    const auto room = out.reserve(input.size());
    if (!room) return;
    if (encrypts_) return message.seal(input, *room, tag);
    require(message.open(input, tag, *room), CKR_AEAD_DECRYPT_FAILED, "the tag is wrong");
  }

  std::shared_ptr<const Key> key_;
  bool encrypts_;
  Reader read_;
  NonceSource nonces_;
  std::optional<AeadMessage> current_;
};

std::size_t tag_bytes(CK_ULONG bits) {
  require_parameter(bits % 8 == 0, "the tag is not a whole number of bytes");
  return bits / 8;
}

// The text of PKCS#11 2.40 left out ulIvBits, which its header had. Callers follow either.
CK_GCM_PARAMS gcm_parameter(ByteView parameter) {
  struct WithoutIvBits {
    CK_BYTE* iv;
    CK_ULONG iv_size;
    CK_BYTE* associated;
    CK_ULONG associated_size;
    CK_ULONG tag_bits;
  };
  if (parameter.size() != sizeof(WithoutIvBits)) return parameter_as<CK_GCM_PARAMS>(parameter);
  const auto old = parameter_as<WithoutIvBits>(parameter);
  return {old.iv, old.iv_size, 0, old.associated, old.associated_size, old.tag_bits};
}

std::unique_ptr<Operation> begin_gcm(const Request& request) {
  const CK_GCM_PARAMS given = gcm_parameter(request.parameter);
  const AeadSetup setup(AeadKind::gcm, string_at(given.pIv, given.ulIvLen),
                        tag_bytes(given.ulTagBits));
  return std::make_unique<AeadOperation>(request, setup, string_at(given.pAAD, given.ulAADLen));
}

std::unique_ptr<Operation> begin_ccm(const Request& request) {
  const auto given = parameter_as<CK_CCM_PARAMS>(request.parameter);
  const AeadSetup setup(AeadKind::ccm, string_at(given.pNonce, given.ulNonceLen), given.ulMACLen,
                        given.ulDataLen);
  return std::make_unique<AeadOperation>(request, setup, string_at(given.pAAD, given.ulAADLen));
}

std::unique_ptr<Operation> begin_chacha(const Request& request) {
  const auto given = parameter_as<CK_SALSA20_CHACHA20_POLY1305_PARAMS>(request.parameter);
  const AeadSetup setup(AeadKind::chacha20_poly1305, string_at(given.pNonce, given.ulNonceLen),
                        kPoly1305TagSize);
  return std::make_unique<AeadOperation>(request, setup, string_at(given.pAAD, given.ulAADLen));
}

MessageParameter read_gcm(ByteView parameter) {
  const auto given = parameter_as<CK_GCM_MESSAGE_PARAMS>(parameter);
  return {AeadKind::gcm,
          {string_at(given.pIv, given.ulIvLen), given.ulIvFixedBits, given.ivGenerator},
          given.pTag,
          tag_bytes(given.ulTagBits)};
}

MessageParameter read_ccm(ByteView parameter) {
  const auto given = parameter_as<CK_CCM_MESSAGE_PARAMS>(parameter);
  return {AeadKind::ccm,
          {string_at(given.pNonce, given.ulNonceLen), given.ulNonceFixedBits, given.nonceGenerator},
          given.pMAC,
          given.ulMACLen,
          given.ulDataLen};
}

MessageParameter read_chacha(ByteView parameter) {
  const auto given = parameter_as<CK_SALSA20_CHACHA20_POLY1305_MSG_PARAMS>(parameter);
  return {AeadKind::chacha20_poly1305,
          {string_at(given.pNonce, given.ulNonceLen)},
          given.pTag,
          kPoly1305TagSize};
}

// Each message brings its own parameter. Some callers pass one of the `Blocks` here too.
template <AeadMessages::Reader read, class... Blocks>
std::unique_ptr<MessageCipher> messages_of(const Request& request) {
  const std::size_t size = request.parameter.size();
  require_parameter(((size == sizeof(Blocks)) || ... || (size == 0)),
                    "the mechanism's parameter has the wrong length");
  return std::make_unique<AeadMessages>(request, read);
}

// None wraps keys: a caller that repeats a nonce could read one wrapped key from another.
constexpr CK_FLAGS kUses = kEncrypts | kEncryptsMessages;

}  // namespace

constinit const Scheme kGcm{kUses, begin_gcm,
                            messages_of<read_gcm, CK_GCM_MESSAGE_PARAMS, CK_GCM_PARAMS>};
constinit const Scheme kCcm{kUses, begin_ccm,
                            messages_of<read_ccm, CK_CCM_MESSAGE_PARAMS, CK_CCM_PARAMS>};
constinit const Scheme kChaCha20Poly1305{
    kUses, begin_chacha,
    messages_of<read_chacha, CK_SALSA20_CHACHA20_POLY1305_MSG_PARAMS,
                CK_SALSA20_CHACHA20_POLY1305_PARAMS>};

}  // namespace qhsm
