// Store's methods for records and the profile.
#include "store/store.hpp"

#include <fmt/core.h>

#include "store/engine.hpp"

namespace qhsm::store {

std::optional<Record> Transaction::read(RecordId id) { return engine_.read(id); }

Found Transaction::find(std::span<const Bytes> terms) {
  return engine_.current_view_with_catalog().find(terms);
}

RecordId Transaction::insert(const Content& content) { return engine_.update().insert(content); }

void Transaction::update(RecordId id, const Content& content) {
  engine_.update().replace(id, content);
}

void Transaction::erase(RecordId id) { engine_.update().erase(id); }

void Transaction::audit(const AuditEvent& event) { engine_.update().audit(event); }

Store::Store(const std::filesystem::path& path) : engine_(std::make_unique<Engine>(path)) {
  refresh();
}

Store::~Store() = default;

const std::filesystem::path& Store::path() const { return engine_->file().path(); }

bool Store::read_only() const { return engine_->file().read_only(); }

Header Store::header() {
  const auto lock = engine_->lock();
  const View& view = engine_->current_view();
  return view.header.summary(view.state.wrong_tries);
}

Stamp Store::change_stamp() const noexcept { return engine_->file().stamp(); }

Status Store::refresh() {
  const auto lock = engine_->lock();
  const View& view = engine_->current_view();
  return {view.stamp, view.login ? std::optional(view.login->role) : std::nullopt};
}

void Store::set_label(std::string_view label) {
  engine_->writing([&](Update& update) {
    HeaderDraft draft = update.draft_header();
    update.audit("rename", fmt::format(R"(from "{}" to "{}")", draft.header.profile.label, label));
    draft.header.profile.label = label;
    update.set_header(draft);
  });
}

void Store::set_settings(const Settings& settings) {
  engine_->writing([&](Update& update) {
    HeaderDraft draft = update.draft_header();
    update.audit(
        "settings",
        fmt::format("{} PIN tries, rotation after {} s, {} MiB and {} passes per PIN, "
                    "{} MiB of audit log",
                    settings.pin_try_limit, settings.rotation_seconds, settings.pin_cost.memory_mib,
                    settings.pin_cost.passes, settings.audit_limit_mib));
    draft.header.profile.settings = settings;
    update.set_header(draft);
  });
}

SecretBytes Store::load_vault() {
  SecretBytes state;
  engine_->reading([&](View& view, Connection& connection) {
    view.require_login();
    view.load_catalog(connection);
    state = view.load_or_fail(connection, *view.codec(), view.vault_entry()).secret;
  });
  return state;
}

void Store::save_vault(ByteView state) {
  engine_->writing([&](Update& update) { update.set_vault(state); });
}

std::optional<Record> Store::read(RecordId id) { return engine_->read(id); }

std::optional<std::uint64_t> Store::revision(RecordId id) {
  const auto lock = engine_->lock();
  const Entry* entry = engine_->current_view_with_catalog().visible_entry(id);
  return entry != nullptr ? std::optional(entry->revision) : std::nullopt;
}

Found Store::find(std::span<const Bytes> terms) {
  const auto lock = engine_->lock();
  return engine_->current_view_with_catalog().find(terms);
}

void Store::write(const std::function<void(Transaction&)>& body) {
  engine_->writing([&](Update&) {
    Transaction transaction(*engine_);
    body(transaction);
  });
}

void Store::share_with(std::optional<gid_t> group) {
  engine_->writing([&](Update&) { engine_->file().share_with(group); });
  if (!refresh().role) return;
  engine_->try_writing("record the sharing in the audit log", [&](Update& update) {
    update.audit("share", group ? fmt::format("with group {}", *group) : "with nobody");
  });
}

void Store::destroy() {
  engine_->writing([&](Update& update) {
    engine_->file().remove();
    update.view().log_out();
  });
}

}  // namespace qhsm::store
