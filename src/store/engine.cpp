#include "store/engine.hpp"

#include <fmt/core.h>

#include "base/log.hpp"
#include "base/owned.hpp"

namespace qhsm::store {

View& Engine::current_view() {
  if (!in_transaction_ && !view_.is_at(file_.stamp())) reading([](View&, Connection&) {});
  return view_;
}

View& Engine::current_view_with_catalog() {
  if (!view_.catalog || (!in_transaction_ && !view_.is_at(file_.stamp()))) {
    reading([](View& view, Connection& connection) { view.load_catalog(connection); });
  }
  return view_;
}

View& Engine::logged_in_view() {
  current_view().require_login();
  return view_;
}

void Engine::transaction(Access access, const std::function<void()>& body) {
  const Stamp stamp = file_.begin(access);
  in_transaction_ = true;
  const OnExit end([this] {
    in_transaction_ = false;
    file_.end();
  });
  view_.sync(file_.connection(), stamp);
  body();
}

void Engine::reading(const std::function<void(View&, Connection&)>& body) {
  const Lock held = lock();
  const WipeScope wipe;
  if (in_transaction_) return body(view_, file_.connection());
  transaction(Access::read, [&] { body(view_, file_.connection()); });
}

void Engine::writing(const std::function<void(Update&)>& body, Access access) {
  const Lock held = lock();
  const WipeScope wipe;
  require(!in_transaction_, CKR_GENERAL_ERROR, "a write to the store cannot nest in another call");
  transaction(access, [&] {
    Update update(view_, file_.connection());
    update_ = &update;
    const OnExit end([this] { update_ = nullptr; });
    body(update);
    update.commit([this] { file_.commit(); });
  });
}

void Engine::try_writing(std::string_view aim, const std::function<void(Update&)>& body,
                         Access access) {
  if (file_.read_only()) return;
  try {
    writing(body, access);
  } catch (const Error& error) {
    if (error.rv() == CKR_PIN_LOCKED) throw;
    log(Severity::warning, fmt::format("could not {}: {}", aim, error.what()));
  }
}

void Engine::viewing(View& other, const std::function<void()>& body) {
  const Lock held = lock();
  require(!in_transaction_, CKR_GENERAL_ERROR, "a PIN cannot be checked inside a transaction");
  std::swap(view_, other);
  const OnExit restore([&] { std::swap(view_, other); });
  body();
}

std::optional<Record> Engine::read(RecordId id) {
  std::optional<Record> record;
  reading([&](View& view, Connection& connection) {
    view.load_catalog(connection);
    if (const Entry* entry = view.visible_entry(id)) {
      record = view.load_or_fail(connection, *view.codec(), *entry);
    }
  });
  return record;
}

Update& Engine::update() {
  require(update_ != nullptr, CKR_GENERAL_ERROR, "the store's transaction is over");
  return *update_;
}

}  // namespace qhsm::store
