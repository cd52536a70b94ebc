// Store's methods for roles, PINs and the master key. Argon2id and the guard are slow, so they run
// with no lock held.
#include <fmt/core.h>

#include "base/clock.hpp"
#include "crypto/hedge.hpp"
#include "store/audit_chain.hpp"
#include "store/builder.hpp"
#include "store/engine.hpp"

namespace qhsm::store {
namespace {

// Runs `body` in a frame of its own, and wipes that and all below it.
void wiping(const std::function<void()>& body) {
  const WipeScope wipe;
  [](const auto& call) __attribute__((noinline)) { call(); }(body);
}

void require_unlocked(const View& view, Role role) {
  require(role != Role::user || !view.header.summary(view.state.wrong_tries).user_locked(),
          CKR_PIN_LOCKED, "the user PIN is locked; the SO can set a new one, and no key is lost");
}

void count_wrong_try(Engine& engine) {
  engine.try_writing("count a wrong PIN", [](Update& update) {
    // Guesses that were made at the same time learn nothing once the limit is reached.
    require_unlocked(update.view(), Role::user);
    update.set_wrong_tries(update.view().state.wrong_tries + 1);
  });
}

void forget_wrong_tries(Update& update) {
  const std::uint32_t count = update.view().state.wrong_tries;
  if (count == 0) return;
  update.set_wrong_tries(0);
  update.view().load_catalog(update.connection());
  if (update.view().can_change_records()) {
    update.audit("wrong-pin", fmt::format("{} in a row for the user", count));
  }
}

// Empty if the role's PIN was changed while this one was being checked.
std::optional<View> try_to_authenticate(Engine& engine, const Credential& credential) {
  auto lock = engine.lock();
  require_unlocked(engine.current_view(), credential.role);
  const StoreId store = engine.view().header.id;
  const RoleSlot slot = engine.view().header.slot(credential.role);
  lock.unlock();

  View view;
  try {
    wiping([&] { view.login = unlock_role(store, slot, credential); });
  } catch (const Error& error) {
    if (error.rv() == CKR_PIN_INCORRECT && credential.role == Role::user) count_wrong_try(engine);
    throw;
  }
  engine.viewing(view, [&] {
    const View& now = engine.current_view();
    require_unlocked(now, credential.role);
    if (now.login && credential.role == Role::user && now.state.wrong_tries != 0) {
      engine.try_writing("reset the count of wrong PINs", forget_wrong_tries);
    }
  });
  if (!view.login) return std::nullopt;
  return view;
}

View authenticate(Engine& engine, const Credential& credential) {
  for (;;) {
    if (auto view = try_to_authenticate(engine, credential)) return std::move(*view);
  }
}

bool rotation_is_due(const HeaderBlock& header) {
  const std::uint64_t period = header.profile.settings.rotation_seconds;
  const std::uint64_t now = unix_time_ms() / 1000;
  return period != 0 && now >= header.key_made_at && now - header.key_made_at >= period;
}

void rotate_master_key(Update& update, std::string_view why) {
  HeaderDraft draft = update.draft_header();
  update.audit("rotate", fmt::format("to generation {}, {}", draft.header.generation + 1, why));
  update.rotate(draft);
}

// A role made for `basis`, which the header must still resemble when the role is written.
struct Successor {
  Successor(HeaderBlock header, const Credential& credential) : basis(std::move(header)) {
    require(credential.role == Role::recovery || credential.guard != nullptr ||
                basis.slot(Role::so).guard_blob.empty(),
            CKR_DEVICE_ERROR, "a PIN of this token must be sealed to its device");
    wiping([&] {
      role = make_role(basis.id, basis.generation, credential, basis.profile.settings.pin_cost);
    });
  }

  HeaderDraft draft(Update& update) {
    HeaderDraft draft = update.draft_header();
    require(draft.header.profile.backend_settings == basis.profile.backend_settings,
            CKR_DEVICE_ERROR, "the token has just been resealed; try again");
    draft.put_role(role);
    return draft;
  }

  HeaderBlock basis;
  NewRole role;
};

void replace_role(Engine& engine, Successor& successor, const char* action) {
  const Role role = successor.role.slot.role;
  const auto lock = engine.lock();
  engine.writing([&](Update& update) {
    HeaderDraft draft = successor.draft(update);
    if (role == Role::user) forget_wrong_tries(update);
    update.audit(action, fmt::format("of the {} role", name_of(role)));
    update.rotate(draft);
  });
  if (engine.view().login->role == role) engine.view().login = std::move(successor.role.keys);
}

void set_credential(Engine& engine, const Credential& credential) {
  const auto require_officer = [&]() -> const View& {
    const View& view = engine.logged_in_view();
    require(view.login->role != Role::user, CKR_USER_NOT_LOGGED_IN,
            "only the SO or the recovery key may set a PIN");
    return view;
  };
  auto lock = engine.lock();
  HeaderBlock header = require_officer().header;
  lock.unlock();
  Successor successor(std::move(header), credential);
  lock.lock();
  require_officer();
  replace_role(engine, successor, "set-pin");
}

}  // namespace

SecretBytes Store::create(const std::filesystem::path& path, const NewStore& wanted) {
  require_valid(wanted.profile);
  SecretBytes recovery_key;
  wiping([&] {
    HeaderDraft draft;
    draft.header.profile = wanted.profile;
    hedge("store id", {}, {bytes_of(wanted.profile.label), bytes_of(wanted.profile.serial)},
          draft.header.id);
    const auto add_role = [&](Role role, ByteView pin) {
      NewRole made = make_role(draft.header.id, 0, {role, pin, wanted.guard},
                               wanted.profile.settings.pin_cost);
      draft.put_role(made);
    };
    add_role(Role::so, wanted.so_pin);
    if (wanted.user_pin) add_role(Role::user, *wanted.user_pin);
    if (wanted.with_recovery_key) {
      recovery_key = make_recovery_key(draft.escrows.at(Role::so).authentication_key.expose());
      add_role(Role::recovery, recovery_key.expose());
    }
    const Shielded subkeys = draft.replace_master_key();
    const AuditEvent event{
        .action = "create",
        .detail = fmt::format(R"("{}", backend {})", wanted.profile.label, wanted.profile.backend)};
    publish_store(path, wanted.group,
                  {.header = draft.seal(subkeys),
                   .subkeys = subkeys,
                   .event = completed(event, Role::so),
                   .fill = [&](TableBuilder& records) {
                     records.add(revised({kVaultId, Kind::vault}, {}), {}, wanted.vault);
                   }});
  });
  return recovery_key;
}

void Store::login(const Credential& credential) {
  View view = authenticate(*engine_, credential);
  const auto lock = engine_->lock();
  view.take_catalog(engine_->view());
  engine_->view() = std::move(view);
  if (!rotation_is_due(engine_->view().header)) return;
  engine_->try_writing(
      "rotate the master key",
      [](Update& update) {
        if (rotation_is_due(update.view().header)) rotate_master_key(update, "as it was due");
      },
      Access::write_if_idle);
}

void Store::verify_pin(const Credential& credential) { authenticate(*engine_, credential); }

void Store::logout() noexcept {
  const auto lock = engine_->lock();
  if (engine_->view().login) engine_->view().log_out();
}

void Store::change_pin(const Credential& old, ByteView new_pin) {
  require(old.role != Role::recovery, CKR_ARGUMENTS_BAD, "a recovery key cannot be chosen");
  View view = authenticate(*engine_, old);
  Successor successor(view.header, {old.role, new_pin, old.guard});
  const auto lock = engine_->lock();
  const auto& own = engine_->view().login;
  const bool is_own_login = own && own->public_key == view.login->public_key;
  engine_->viewing(view, [&] { replace_role(*engine_, successor, "change-pin"); });
  if (is_own_login) engine_->view() = std::move(view);
}

void Store::reinitialise(const Credential& so, std::string_view label) {
  require(so.role == Role::so, CKR_ARGUMENTS_BAD, "only the SO may re-initialise a token");
  View view = authenticate(*engine_, so);
  Successor successor(view.header, so);
  engine_->viewing(view, [&] {
    engine_->writing([&](Update& update) {
      HeaderDraft draft = successor.draft(update);
      draft.remove_role(Role::user);
      draft.header.profile.label = label;
      forget_wrong_tries(update);
      update.audit("reinitialise", fmt::format(R"(as "{}")", label));
      update.rotate(draft, Update::Records::erase);
    });
  });
  logout();
}

void Store::set_pin(Role role, ByteView pin, UnlockGuard* guard) {
  require(role != Role::recovery, CKR_ARGUMENTS_BAD, "a recovery key cannot be chosen");
  set_credential(*engine_, {role, pin, guard});
}

SecretBytes Store::replace_recovery_key() {
  SecretBytes key;
  engine_->reading([&](View& view, Connection&) {
    key = make_recovery_key(Unshielded(view.require_login().secrets).expose());
  });
  set_credential(*engine_, {Role::recovery, key.expose()});
  return key;
}

void Store::rotate() {
  engine_->writing([](Update& update) { rotate_master_key(update, "on request"); });
}

// The guard runs inside this transaction, so that no PIN can change between sealing and writing.
void Store::reseal(ByteView backend_settings, UnlockGuard& guard) {
  engine_->writing([&](Update& update) {
    HeaderDraft draft = update.draft_header();
    require(!draft.header.slot(Role::so).guard_blob.empty(), CKR_FUNCTION_NOT_SUPPORTED,
            "the token is not sealed to a device");
    for (const auto& [role, escrow] : draft.escrows) {
      if (escrow.guard_secret.empty()) continue;
      draft.header.roles.at(role).guard_blob =
          guard.seal(escrow.guard_auth.expose(), escrow.guard_secret.expose());
    }
    draft.header.profile.backend_settings = to_bytes(backend_settings);
    update.audit("reseal");
    update.set_header(draft);
  });
}

}  // namespace qhsm::store
