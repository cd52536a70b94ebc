#include "mechanism/request.hpp"

#include "mechanism/parameter.hpp"
#include "object/key_attributes.hpp"

namespace qhsm {
namespace {

constexpr CK_FLAGS kKeyless = CKF_DIGEST | CKF_GENERATE | CKF_GENERATE_KEY_PAIR;
constexpr CK_FLAGS kPublicUses =
    CKF_VERIFY | CKF_VERIFY_RECOVER | CKF_MESSAGE_VERIFY | CKF_ENCRYPT | CKF_WRAP;

bool has_type(const Key& key, const Mechanism& mechanism) {
  return key.public_part ? mechanism.takes(key.public_part->key().type) : mechanism.takes(key.type);
}

bool suits(const Key& key, const Mechanism& mechanism, CK_FLAGS use) {
  const CK_OBJECT_CLASS half = (use & kPublicUses) != 0 ? CKO_PUBLIC_KEY : CKO_PRIVATE_KEY;
  return key.object_class == (pair_type_of(mechanism.key) ? half : CKO_SECRET_KEY) &&
         has_type(key, mechanism);
}

CK_RV unsuited_key_code(CK_FLAGS use) {
  if (use == CKF_WRAP) return CKR_WRAPPING_KEY_TYPE_INCONSISTENT;
  return use == CKF_UNWRAP ? CKR_UNWRAPPING_KEY_TYPE_INCONSISTENT : CKR_KEY_TYPE_INCONSISTENT;
}

}  // namespace

void require_key_type(CK_FLAGS use, CK_MECHANISM_TYPE mechanism, const Key& key) {
  require(has_type(key, mechanism_for(mechanism)), unsuited_key_code(use),
          "the key's type does not suit the mechanism");
}

Request checked_request(CK_FLAGS use, const CK_MECHANISM& mechanism,
                        std::shared_ptr<const Key> key) {
  const Mechanism& row = mechanism_for(mechanism.mechanism, use);
  require((use & kKeyless) != 0 || (key && suits(*key, row, use)), unsuited_key_code(use),
          "the key's class or type does not suit the mechanism");
  return {use, row, string_at(mechanism.pParameter, mechanism.ulParameterLen), std::move(key)};
}

}  // namespace qhsm
