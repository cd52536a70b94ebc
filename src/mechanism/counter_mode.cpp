#include "mechanism/parameter.hpp"
#include "mechanism/raw_cipher.hpp"
#include "mechanism/schemes.hpp"

namespace qhsm {
namespace {

// How many bytes the counter can cover before it wraps around and repeats the key stream.
std::uint64_t capacity_of(const CK_AES_CTR_PARAMS& parameter) {
  constexpr std::uint64_t kPlenty = std::uint64_t{1} << 54U;
  std::uint64_t steps_left = 0;
  for (std::size_t bit = parameter.ulCounterBits; bit-- > 0 && steps_left < kPlenty;) {
    const unsigned byte = parameter.cb[15 - bit / 8];
    steps_left = 2 * steps_left + (~byte >> (bit % 8) & 1U);
  }
  return (steps_left + 1) * sizeof parameter.cb;
}

class CounterOperation final : public Operation {
 public:
  explicit CounterOperation(const Request& request)
      : key_(request.key),
        encrypts_(request.encrypts()),
        parameter_(parameter_as<CK_AES_CTR_PARAMS>(request.parameter)) {
    require_parameter(parameter_.ulCounterBits >= 1 && parameter_.ulCounterBits <= 128,
                      "the counter has from 1 to 128 bits");
    capacity_ = capacity_of(parameter_);
  }

  void update(ByteView part, Output& out) override {
    require(part.size() <= capacity_, length_code(encrypts_), "the counter would wrap around");
    const auto room = out.reserve(part.size());
    if (!room) return;
    if (!cipher_) {
      cipher_.emplace(CKK_AES, CipherMode::ctr, Direction::encrypt,
                      Unshielded(key_->secret).expose(), parameter_.cb);
    }
    cipher_->process(part, *room);
    capacity_ -= part.size();
  }

  void finish(ByteView last, Output& out) override { update(last, out); }

 private:
  std::shared_ptr<const Key> key_;
  bool encrypts_;
  CK_AES_CTR_PARAMS parameter_;
  std::uint64_t capacity_;
  std::optional<RawCipher> cipher_;
};

std::unique_ptr<Operation> begin_counter(const Request& request) {
  return std::make_unique<CounterOperation>(request);
}

}  // namespace

constinit const Scheme kCtr{.uses = kEncrypts, .begin = begin_counter};

}  // namespace qhsm
