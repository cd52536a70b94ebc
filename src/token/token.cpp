#include "token/token.hpp"

#include <fmt/core.h>

#include "base/log.hpp"

namespace qhsm {
namespace {

class StoreVault final : public Vault {
 public:
  explicit StoreVault(std::shared_ptr<store::Store> store) : store_(std::move(store)) {}
  SecretBytes load() const override { return store_->load_vault(); }
  void save(ByteView state) override { store_->save_vault(state); }

 private:
  std::shared_ptr<store::Store> store_;
};

std::shared_ptr<const Object> profile(CK_ULONG id) {
  Attributes attributes;
  attributes.set_number(CKA_CLASS, CKO_PROFILE).set_number(CKA_PROFILE_ID, id);
  attributes.set_flag(CKA_TOKEN, true).set_bytes(CKA_LABEL, {});
  attributes.set_bytes(CKA_UNIQUE_ID, bytes_of(fmt::format("profile-{}", id)));
  for (const CK_ATTRIBUTE_TYPE type :
       {CKA_PRIVATE, CKA_MODIFIABLE, CKA_COPYABLE, CKA_DESTROYABLE}) {
    attributes.set_flag(type, false);
  }
  return make_object({std::move(attributes)}, nullptr);
}

}  // namespace

void check_new_pin(ByteView pin) {
  require(pin.size() >= kMinPinSize && pin.size() <= kMaxPinSize, CKR_PIN_LEN_RANGE,
          "a PIN has 4 to 255 bytes");
}

void check_token_label(std::string_view label) {
  require(!label.empty() && label.size() <= kMaxLabelSize && label.back() != ' ', CKR_ARGUMENTS_BAD,
          "a token's label has 1 to 32 bytes and does not end with a space");
}

const BackendKind& backend_named(BackendList backends, std::string_view name) {
  std::string known;
  for (const BackendKind* kind : backends) {
    if (kind->name == name) return *kind;
    known += fmt::format("{}{}", known.empty() ? "" : ", ", kind->name);
  }
  throw Error(CKR_TOKEN_NOT_RECOGNIZED,
              fmt::format("there is no backend '{}'; this build has {}", printable(name), known));
}

Token::Token(const std::filesystem::path& file, BackendList backends)
    : store_(std::make_shared<store::Store>(file)), backends_(backends) {
  for (const CK_ULONG id : {CKP_BASELINE_PROVIDER, CKP_EXTENDED_PROVIDER, CKP_AUTHENTICATION_TOKEN,
                            CKP_PUBLIC_CERTIFICATES_TOKEN}) {
    table_.add(ObjectTable::kToken, profile(id));
  }
}

Token::~Token() { end_login(); }

std::shared_ptr<Backend> Token::backend() {
  store::Profile now = store_->header();
  const std::lock_guard lock(mutex_);
  if (!backend_ || now.backend != backend_source_.backend ||
      now.backend_settings != backend_source_.backend_settings) {
    backend_ = backend_named(backends_, now.backend).load(now.backend_settings);
    backend_source_ = std::move(now);
  }
  return backend_;
}

void Token::login(Role role, ByteView pin) {
  const std::lock_guard lock(mutex_);
  // The recovery key must work even if the backend cannot be loaded.
  const auto device = role == Role::recovery ? nullptr : backend();
  if (role_.load()) end_login();
  shield_at_login_ = shield_generation();
  store_->login({role, pin, device ? device->unlock_guard() : nullptr});
  next_sharing_ = std::chrono::steady_clock::time_point();
  role_ = role;
  ++login_epoch_;
}

void Token::logout() noexcept {
  const std::lock_guard lock(mutex_);
  end_login();
}

void Token::end_login() noexcept {
  role_ = std::nullopt;
  ++login_epoch_;
  // In this order: releasing a session key needs the holder, and that may need the store.
  table_.forget_private();
  holder_.reset();
  store_->logout();
}

void Token::verify_pin(Role role, ByteView pin) {
  store_->verify_pin({role, pin, backend()->unlock_guard()});
}

void Token::change_pin(Role role, ByteView old_pin, ByteView new_pin) {
  check_new_pin(new_pin);
  store_->change_pin({role, old_pin, backend()->unlock_guard()}, new_pin);
}

void Token::set_pin(Role role, ByteView pin) {
  check_new_pin(pin);
  store_->set_pin(role, pin, backend()->unlock_guard());
}

void Token::reseal(ByteView backend_settings) {
  const auto next = backend_named(backends_, store_->header().backend).load(backend_settings);
  require(next->unlock_guard() != nullptr, CKR_FUNCTION_NOT_SUPPORTED,
          "this token is not sealed to a device");
  store_->reseal(backend_settings, *next->unlock_guard());
}

void Token::reinitialise(ByteView so_pin, std::string_view label) {
  const std::lock_guard lock(mutex_);
  store_->reinitialise({Role::so, so_pin, backend()->unlock_guard()}, label);
  end_login();
}

bool Token::login_has_ended(store::Stamp& seen) {
  const bool was_logged_in = role_.load().has_value();
  if (was_logged_in && shield_at_login_ != shield_generation()) return true;
  const store::Status status = store_->refresh();
  if (was_logged_in && !status.role) return true;
  stamp_ = seen = status.stamp;
  return false;
}

Freshness Token::refresh() {
  const bool shield_intact = !role_.load() || shield_at_login_ == shield_generation();
  // This call's own reading is returned, since a slower thread may put an older one in the member.
  store::Stamp seen = store_->change_stamp();
  if ((seen != stamp_ || !shield_intact) && login_has_ended(seen)) {
    // Asked again under the lock, since another thread may have been logging in or out.
    const std::lock_guard lock(mutex_);
    if (login_has_ended(seen)) {
      log(Severity::warning, "logged out: the PIN was changed elsewhere, or the key cache wiped");
      end_login();
      stamp_ = seen = store_->refresh().stamp;
    }
  }
  return {seen, login_epoch_};
}

std::shared_ptr<KeyHolder> Token::holder() {
  const std::lock_guard lock(mutex_);
  require(role_.load().has_value(), CKR_USER_NOT_LOGGED_IN, "private keys need a login");
  if (!holder_) holder_ = backend()->connect(std::make_shared<StoreVault>(store_));
  return holder_;
}

std::shared_ptr<Object> Token::build(Draft draft) {
  const bool is_held =
      draft.attributes.number(CKA_CLASS) == CKO_PRIVATE_KEY && !draft.material.empty();
  return make_object(std::move(draft), is_held ? holder().get() : nullptr);
}

std::shared_ptr<const Object> Token::object(CK_OBJECT_HANDLE handle) {
  const Freshness now = refresh();
  std::optional<ObjectTable::Entry> entry = table_.get(handle);
  if (!entry || (entry->is_private && role() != Role::user)) return nullptr;
  if (!entry->record || (entry->object && entry->seen == now)) return std::move(entry->object);
  return stored_object(*entry->record, now).second;
}

std::pair<CK_OBJECT_HANDLE, std::shared_ptr<const Object>> Token::stored_object(store::RecordId id,
                                                                                Freshness now) {
  const std::optional<CK_OBJECT_HANDLE> known = table_.handle_of(id);
  auto entry = known ? table_.get(*known) : std::nullopt;
  if (entry && entry->object && entry->seen.login_epoch == now.login_epoch) {
    if (entry->seen == now) return {*known, std::move(entry->object)};
    if (store_->revision(id) == entry->object->revision) {
      return {table_.put_stored(id, entry->object, now), entry->object};
    }
  }
  const WipeScope wipe;
  std::optional<store::Record> record = store_->read(id);
  if (!record || (record->is_private && role() != Role::user)) {
    if (known) table_.remove(*known);
    return {};
  }
  const std::uint64_t revision = record->revision;
  const bool is_authenticated = record->authenticated;
  std::shared_ptr<Object> object = build(draft_in(std::move(*record)));
  object->is_authenticated = is_authenticated;
  object->revision = revision;
  if (object->object_class() == CKO_SECRET_KEY) {
    object->key.nonces = table_.nonces_of(id, object->attributes.flag(CKA_PRIVATE));
  }
  return {table_.put_stored(id, object, now), object};
}

}  // namespace qhsm
