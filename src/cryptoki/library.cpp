#include "cryptoki/library.hpp"

#include "base/log.hpp"
#include "registry.hpp"

namespace qhsm::cryptoki {
namespace {

constexpr CK_ULONG kMaxSessions = 100000;

// A plain pointer: a host that never finalises must meet no destructor of ours at exit.
constinit Library* instance = nullptr;

// One series for the process, so that a handle from before C_Finalize is invalid after it.
constinit std::atomic<CK_SESSION_HANDLE> last_session;

void close(Session& session) {
  const std::lock_guard session_lock(session.mutex);
  session.is_closed = true;
  for (Activity& activity : session.activities) activity.end();
  destroy_session_objects(session.token(), session.handle);
  Slot& slot = *session.slot;
  const std::lock_guard slot_lock(slot.mutex);
  if (session.read_write) --slot.read_write_sessions;
  if (--slot.sessions == 0 && slot.token->role()) slot.token->logout();
}

}  // namespace

void Library::initialise() {
  require(instance == nullptr || instance->fork_generation_ != fork_generation(),
          CKR_CRYPTOKI_ALREADY_INITIALIZED, "the module is initialised already");
  // A forked child starts afresh. The old state goes first, as a process opens each file once.
  delete std::exchange(instance, nullptr);
  instance = new Library;
}

void Library::finalise() {
  get();
  delete std::exchange(instance, nullptr);
}

Library& Library::get() {
  require(instance != nullptr, CKR_CRYPTOKI_NOT_INITIALIZED, "C_Initialize has not been called");
  return *instance;
}

Library::Library() : directory_(registered_backends()) { scan(); }

Library::~Library() { close_sessions(nullptr); }

void Library::scan() {
  TokenDirectory::Listing listing = directory_.scan();
  for (const std::string& problem : listing.problems) log(Severity::error, problem);
  listing.tokens.emplace(listing.free_slot, nullptr);
  std::map<CK_SLOT_ID, std::shared_ptr<Slot>> slots;
  for (auto& [id, token] : listing.tokens) {
    const auto known = slots_.find(id);
    const bool is_same = known != slots_.end() && known->second->token == token;
    slots.emplace(id, is_same ? known->second : std::make_shared<Slot>(id, std::move(token)));
  }
  slots_ = std::move(slots);
}

std::vector<CK_SLOT_ID> Library::slot_ids(bool rescan) {
  const std::lock_guard lock(slots_mutex_);
  if (rescan) scan();
  std::vector<CK_SLOT_ID> ids;
  ids.reserve(slots_.size());
  for (const auto& [id, slot] : slots_) ids.push_back(id);
  return ids;
}

std::shared_ptr<Slot> Library::slot(CK_SLOT_ID id) {
  const std::lock_guard lock(slots_mutex_);
  const auto found = slots_.find(id);
  require(found != slots_.end(), CKR_SLOT_ID_INVALID, "no such slot");
  return found->second;
}

std::shared_ptr<Backend> Library::backend_of(const Slot& slot) {
  if (slot.token) return slot.token->backend();
  const BackendKind& kind = *registered_backends().front();
  return kind.load(kind.provision({}, {}).settings);
}

void Library::create_token(CK_SLOT_ID id, ByteView so_pin, std::string_view label) {
  const std::lock_guard lock(slots_mutex_);
  directory_.create({.label = std::string(label), .so_pin = so_pin, .slot = id});
  scan();
}

CK_SESSION_HANDLE Library::open_session(const std::shared_ptr<Slot>& chosen, bool read_write) {
  require(chosen->token != nullptr, CKR_TOKEN_NOT_RECOGNIZED, "the token is not initialised");
  const std::lock_guard slot_lock(chosen->mutex);
  // NSS opens a session for each signature, so the file is asked only when the answer may be new.
  // Each write checks for itself.
  require(!read_write || chosen->read_write_sessions != 0 || !chosen->token->store().read_only(),
          CKR_TOKEN_WRITE_PROTECTED, "the token's file or folder cannot be written");
  if (chosen->token->role() == Role::so) chosen->token->refresh();
  require(read_write || chosen->token->role() != Role::so, CKR_SESSION_READ_WRITE_SO_EXISTS,
          "the SO has only read/write sessions");
  require(chosen->sessions < kMaxSessions, CKR_SESSION_COUNT, "100,000 sessions are open");
  const CK_SESSION_HANDLE handle = ++last_session;
  auto opened = std::make_shared<Session>(handle, chosen, read_write);
  Shard& shard = shard_of(handle);
  const std::lock_guard shard_lock(shard.mutex);
  shard.sessions.emplace(handle, std::move(opened));
  ++chosen->sessions;
  if (read_write) ++chosen->read_write_sessions;
  return handle;
}

std::shared_ptr<Session> Library::session(CK_SESSION_HANDLE handle) {
  Shard& shard = shard_of(handle);
  const std::lock_guard lock(shard.mutex);
  const auto found = shard.sessions.find(handle);
  require(found != shard.sessions.end(), CKR_SESSION_HANDLE_INVALID, "no such session");
  return found->second;
}

void Library::close_session(CK_SESSION_HANDLE handle) {
  Shard& shard = shard_of(handle);
  std::unique_lock lock(shard.mutex);
  const auto entry = shard.sessions.extract(handle);
  lock.unlock();
  require(!entry.empty(), CKR_SESSION_HANDLE_INVALID, "no such session");
  close(*entry.mapped());
}

void Library::close_sessions(const Slot* only_in) {
  std::vector<std::shared_ptr<Session>> closing;
  for (Shard& shard : shards_) {
    const std::lock_guard lock(shard.mutex);
    std::erase_if(shard.sessions, [&](const auto& entry) {
      const bool goes = only_in == nullptr || entry.second->slot.get() == only_in;
      if (goes) closing.push_back(entry.second);
      return goes;
    });
  }
  for (const auto& session : closing) close(*session);
}

}  // namespace qhsm::cryptoki
