// HMAC and CMAC, whole or cut short.
#include "mechanism/cbc_mac.hpp"
#include "mechanism/parameter.hpp"
#include "mechanism/schemes.hpp"

namespace qhsm {
namespace {

// `State` is made from an `Algorithm` and the key, when the first data comes.
template <class State, class Algorithm>
class Mac final : public Operation {
 public:
  Mac(std::shared_ptr<const Key> key, Algorithm algorithm, std::size_t size)
      : key_(std::move(key)), algorithm_(algorithm), size_(size) {}

  void absorb(ByteView part) override {
    if (!state_) state_.emplace(algorithm_, Unshielded(key_->secret).expose());
    state_->update(part);
  }

  void finish(ByteView last, Output& out) override {
    if (const auto room = out.reserve(size_)) compute(last, *room);
  }

  bool verify(ByteView last, ByteView signature) override {
    require(signature.size() == size_, CKR_SIGNATURE_LEN_RANGE, "the MAC has the wrong length");
    SecretArray<kMaxDigestSize> buffer;
    const MutableBytes expected = buffer.expose_for_write().first(size_);
    compute(last, expected);
    return same_secret(expected, signature);
  }

 private:
  void compute(ByteView last, MutableBytes mac) {
    absorb(last);
    state_->finish(mac);
  }

  std::shared_ptr<const Key> key_;
  Algorithm algorithm_;
  std::size_t size_;
  std::optional<State> state_;
};

std::size_t whole_size(ByteView parameter, std::size_t size) {
  require_no_parameter(parameter);
  return size;
}

std::size_t chosen_size(ByteView parameter, std::size_t most) {
  const auto size = parameter_as<CK_ULONG>(parameter);
  require_parameter(size >= 1 && size <= most, "the MAC's length is out of range");
  return size;
}

template <auto mac_size>
std::unique_ptr<Operation> begin_hmac(const Request& request) {
  const Hash hash = request.mechanism.hash;
  return std::make_unique<Mac<Hmac, Hash>>(request.key, hash,
                                           mac_size(request.parameter, digest_size(hash)));
}

template <auto mac_size>
std::unique_ptr<Operation> begin_cmac(const Request& request) {
  const CK_KEY_TYPE type = request.key->type;
  return std::make_unique<Mac<Cmac, CK_KEY_TYPE>>(
      request.key, type, mac_size(request.parameter, cipher_block_size(type)));
}

}  // namespace

constinit const Scheme kHmac{.uses = kSigns, .begin = begin_hmac<whole_size>};
constinit const Scheme kHmacGeneral{.uses = kSigns, .begin = begin_hmac<chosen_size>};
constinit const Scheme kCmac{.uses = kSigns, .begin = begin_cmac<whole_size>};
constinit const Scheme kCmacGeneral{.uses = kSigns, .begin = begin_cmac<chosen_size>};

}  // namespace qhsm
