#include "mechanism/parameter.hpp"
#include "mechanism/schemes.hpp"

namespace qhsm {
namespace {

class Digest final : public Operation {
 public:
  explicit Digest(Hash hash) : hasher_(hash) {}

  void absorb(ByteView part) override { hasher_.update(part); }

  void finish(ByteView last, Output& out) override {
    if (const auto room = out.reserve(digest_size(hasher_.hash()))) {
      hasher_.update(last).finish(*room);
    }
  }

 private:
  Hasher hasher_;
};

std::unique_ptr<Operation> begin_digest(const Request& request) {
  require_no_parameter(request.parameter);
  return std::make_unique<Digest>(request.mechanism.hash);
}

}  // namespace

constinit const Scheme kDigest{.uses = CKF_DIGEST, .begin = begin_digest};

}  // namespace qhsm
