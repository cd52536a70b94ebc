#include "hedged/local_key.hpp"

#include "crypto/agreement.hpp"
#include "crypto/dsa.hpp"
#include "crypto/eddsa.hpp"
#include "crypto/rsa.hpp"
#include "crypto/shield.hpp"

namespace qhsm {
namespace {

KeyPair decode(ByteView encoded) {
  CborReader in(encoded);
  KeyPair pair = read_key_pair(in);
  in.finish();
  return pair;
}

void require_type(bool holds) {
  require(holds, CKR_KEY_TYPE_INCONSISTENT, "this type of key cannot do that");
}

class LocalKey final : public PrivateKey {
 public:
  LocalKey(const KeyPair& pair, ByteView encoded) : key_(pair.public_key) {
    if (key_.type == KeyType::rsa) {
      rsa_.emplace(pair);
      secret_ = Shielded(RsaCrt::pack(pair).expose());
      whole_ = Shielded(encoded);
      return;
    }
    if (key_.type == KeyType::dsa || key_.type == KeyType::ec) dsa_ = DsaScheme::of(key_);
    secret_ = Shielded(pair.secret.expose());
  }

  void rsa(KeyUse /*use*/, ByteView block, MutableBytes result) const override {
    require_type(rsa_.has_value());
    const WipeScope wipe_stack;
    rsa_->apply(Unshielded(secret_).expose(), block, result);
  }

  void sign(const SignInput& input, MutableBytes signature) const override {
    const WipeScope wipe_stack;
    if (dsa_) return dsa_->sign(Unshielded(secret_).expose(), input.data, signature);
    require_type(key_.type == KeyType::edwards);
    require(signature.size() == 2 * key_.value.size(), CKR_ARGUMENTS_BAD,
            "wrong size of signature");
    eddsa_sign(key_, Unshielded(secret_).expose(), input, signature);
  }

  SecretBytes agree(ByteView peer) const override {
    const WipeScope wipe_stack;
    return qhsm::agree(key_, Unshielded(secret_).expose(), peer);
  }

  KeyPair reveal() const override {
    const WipeScope wipe_stack;
    if (rsa_) return decode(whole_.open().expose());
    return {key_, secret_.open()};
  }

 private:
  PublicKey key_;
  Shielded secret_;
  std::unique_ptr<const DsaScheme> dsa_;
  std::optional<RsaCrt> rsa_;
  Shielded whole_;  // RSA only: its secret_ lacks d.
};

}  // namespace

std::unique_ptr<PrivateKey> open_local_key(ByteView encoded) {
  return std::make_unique<LocalKey>(decode(encoded), encoded);
}

}  // namespace qhsm
