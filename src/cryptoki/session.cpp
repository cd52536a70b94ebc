#include "cryptoki/session.hpp"

#include "cryptoki/arguments.hpp"
#include "token/keys.hpp"

namespace qhsm::cryptoki {

KeyPermit::KeyPermit(const Token& token, const Object& key) {
  const Attributes& attributes = key.attributes;
  if (key.key.private_part || attributes.flag(CKA_PRIVATE) ||
      (!key.key.secret.empty() && attributes.flag(CKA_TOKEN))) {
    login_epoch_ = token.login_epoch();
    require(token.role().has_value(), CKR_USER_NOT_LOGGED_IN, "the login has just ended");
  }
  always_authenticates_ = key.key.private_part && attributes.flag(CKA_ALWAYS_AUTHENTICATE);
  awaits_pin_ = always_authenticates_;
}

void KeyPermit::check(const Token& token) const {
  require(!login_epoch_ || *login_epoch_ == token.login_epoch(), CKR_USER_NOT_LOGGED_IN,
          "the login has ended since the operation began");
  require(!awaits_pin_, CKR_USER_NOT_LOGGED_IN, "this key needs a context-specific login");
}

void Activity::end() {
  is_active = has_parts = false;
  permit = {};
  operation.reset();
  cipher.reset();
  next_message = nullptr;
}

void Session::begin(Use use, const CK_MECHANISM* mechanism, CK_OBJECT_HANDLE key,
                    void (*start)(Activity&, const CK_MECHANISM&, std::shared_ptr<const Key>)) {
  Activity& activity = activities[use];
  if (mechanism == nullptr && activity.is_active) return activity.end();
  const CK_MECHANISM& how = required(mechanism);
  require(!activity.is_active, CKR_OPERATION_ACTIVE, "such an operation is in progress");
  if (use == kDigest) {
    start(activity, how, nullptr);
  } else {
    auto object = usable_key(token(), key, activity.key_flag, how.mechanism);
    const KeyPermit permit(token(), *object);
    start(activity, how, key_of(std::move(object)));
    activity.permit = permit;
  }
  activity.is_active = true;
}

Activity& Session::active(Use use) {
  require(activities[use].is_active, CKR_OPERATION_NOT_INITIALIZED, "no such operation has begun");
  return activities[use];
}

}  // namespace qhsm::cryptoki
