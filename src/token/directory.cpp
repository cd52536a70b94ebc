#include "token/directory.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <pwd.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <charconv>

#include "base/owned.hpp"
#include "base/pending_file.hpp"
#include "crypto/hedge.hpp"

namespace qhsm {
namespace {

namespace fs = std::filesystem;

constexpr const char* kSystemHome = "/var/lib/qhsm";
constexpr const char* kFileName = "token.db";
// Leaves the slots below it to system tokens, whose IDs must be the same for every user.
constexpr CK_SLOT_ID kFirstPersonalSlot = 1000;

const char* variable(const char* name) {
  const char* value = secure_getenv(name);
  return value != nullptr && *value != '\0' ? value : nullptr;
}

fs::path personal_home() {
  if (const char* data = variable("XDG_DATA_HOME")) return fs::path(data) / "qhsm";
  const char* home = variable("HOME");
  passwd entry{};
  std::vector<char> text(16384);
  if (home == nullptr) {  // Servers clear their workers' environment.
    passwd* found = nullptr;
    getpwuid_r(geteuid(), &entry, text.data(), text.size(), &found);
    home = found != nullptr ? found->pw_dir : "/nonexistent";
  }
  return fs::path(home) / ".local/share/qhsm";
}

std::optional<CK_SLOT_ID> slot_named(const std::string& name) {
  CK_SLOT_ID slot = 0;
  std::from_chars(name.data(), name.data() + name.size(), slot);
  return std::to_string(slot) == name ? std::optional(slot) : std::nullopt;
}

void check_call(bool succeeded, const char* action, const fs::path& path) {
  if (succeeded) return;
  const bool refused = errno == EACCES || errno == EROFS || errno == EPERM;
  fail_on(action, path, refused ? CKR_TOKEN_WRITE_PROTECTED : CKR_DEVICE_ERROR);
}

// Durably, with any missing parents.
void make_folder(const fs::path& folder, mode_t mode) {
  if (access(folder.c_str(), F_OK) == 0) return;
  make_folder(folder.parent_path(), mode);
  check_call(mkdir(folder.c_str(), mode) == 0 || errno == EEXIST, "make", folder);
  sync_folder_of(folder);
}

void make_home(const fs::path& home) { make_folder(home, home == kSystemHome ? 0755 : 0700); }

void share_folder(const fs::path& folder, std::optional<gid_t> group) {
  if (group) {
    check_call(chown(folder.c_str(), static_cast<uid_t>(-1), *group) == 0, "share", folder);
    // The group must reach it. That shows others the slot IDs, and no more.
    const fs::path home = folder.parent_path();
    const auto mode = static_cast<mode_t>(fs::status(home).permissions());
    check_call((mode & 055) == 055 || chmod(home.c_str(), mode | 055) == 0, "open up", home);
  }
  // With the set-group-ID bit, each member's journal is the group's.
  check_call(chmod(folder.c_str(), group ? 02770 : 0700) == 0, "set the mode of", folder);
}

}  // namespace

TokenDirectory::TokenDirectory(BackendList backends) : backends_(backends) {
  const char* chosen = variable("QHSM_HOME");
  sees_system_ = chosen == nullptr && geteuid() != 0;
  home_ = fs::absolute(sees_system_ ? personal_home() : chosen != nullptr ? chosen : kSystemHome);
}

TokenDirectory::TokenDirectory(BackendList backends, fs::path home)
    : backends_(backends), home_(std::move(home)) {}

TokenDirectory::Listing TokenDirectory::scan() {
  Listing listing{.free_slot = sees_system_ ? kFirstPersonalSlot : 0};
  scan(home_, true, listing);
  if (sees_system_) scan(kSystemHome, false, listing);
  return listing;
}

void TokenDirectory::scan(const fs::path& folder, bool is_home, Listing& listing) {
  std::error_code error;
  const fs::directory_iterator entries(folder, error);
  // A server's worker may still have root's HOME, and must see the system tokens all the same.
  if (error && error != std::errc::no_such_file_or_directory && is_home) {
    const std::string why = fmt::format("cannot list {}: {}", folder.string(), error.message());
    if (!sees_system_) throw Error(CKR_FUNCTION_FAILED, why);
    listing.problems.push_back(why);
  }
  for (const fs::directory_entry& entry : entries) {
    const std::optional<CK_SLOT_ID> slot = slot_named(entry.path().filename());
    const fs::path file = entry.path() / kFileName;
    if (!slot || (!fs::exists(file, error) && !error)) continue;
    listing.free_slot = std::max(listing.free_slot, *slot + 1);
    if (!is_home && euidaccess(file.c_str(), R_OK) != 0) continue;
    try {
      require(!listing.tokens.contains(*slot), CKR_SLOT_ID_INVALID,
              "a token of your own has the same slot ID");
      listing.tokens.emplace(*slot, open(file));
    } catch (const Error& problem) {
      listing.problems.push_back(fmt::format("{}: {}", file.string(), problem.what()));
    }
  }
}

std::shared_ptr<Token> TokenDirectory::open(const fs::path& file) {
  std::shared_ptr<Token>& token = opened_[file];
  try {
    if (token) token->refresh();
  } catch (const Error& error) {
    if (error.rv() == CKR_DEVICE_REMOVED) token.reset();  // Another has taken its place.
  }
  if (!token) token = std::make_shared<Token>(file, backends_);
  return token;
}

CreatedToken TokenDirectory::create(const NewToken& wanted) {
  check_new_pin(wanted.so_pin);
  if (wanted.user_pin) check_new_pin(*wanted.user_pin);
  const BackendKind& kind =
      wanted.backend.empty() ? *backends_.front() : backend_named(backends_, wanted.backend);

  make_home(home_);
  const FileDescriptor home(::open(home_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  check_call(static_cast<bool>(home), "open", home_);
  flock(home.get(), LOCK_EX);  // So that two new tokens do not choose one slot.
  CreatedToken created{.slot = wanted.slot ? *wanted.slot : scan().free_slot};
  place(created.slot, wanted.group, [&](const fs::path& file) {
    Provisioned provisioned = kind.provision(wanted.label, wanted.options);
    const std::unique_ptr<Backend> backend = kind.load(provisioned.settings);
    std::array<std::uint8_t, 8> serial{};
    random_bytes("token serial", serial);
    created.notices = std::move(provisioned.notices);
    const fs::path hidden = file.parent_path() / ".new.db";
    const auto remove_hidden = [&] {
      unlink(hidden.c_str());
      unlink((hidden.string() + "-journal").c_str());
    };
    remove_hidden();  // A crash may have left it.
    const OnExit clean_up(remove_hidden);
    created.recovery_key = store::Store::create(
        hidden, {.profile = {.label = wanted.label,
                             .serial = wanted.serial.empty() ? to_hex(serial) : wanted.serial,
                             .slot_id = created.slot,
                             .backend = std::string(kind.name),
                             .backend_settings = provisioned.settings,
                             .settings = wanted.settings},
                 .so_pin = wanted.so_pin,
                 .user_pin = wanted.user_pin,
                 .with_recovery_key = backend->unlock_guard() != nullptr,
                 .guard = backend->unlock_guard(),
                 .vault = provisioned.vault.expose(),
                 .group = wanted.group});
    if (wanted.fill) wanted.fill(*std::make_unique<Token>(hidden, backends_));
    check_call(link(hidden.c_str(), file.c_str()) == 0, "make", file);
    remove_hidden();
    sync_folder_of(file);
  });
  return created;
}

void TokenDirectory::place(CK_SLOT_ID slot, std::optional<gid_t> group,
                           const std::function<void(const fs::path&)>& make) {
  const fs::path folder = home_ / std::to_string(slot);
  const fs::path file = folder / kFileName;
  if (access(file.c_str(), F_OK) == 0) {
    throw Error(CKR_FUNCTION_FAILED, fmt::format("slot {} is in use by {}", slot, file.string()));
  }
  make_home(home_);
  make_folder(folder, 0700);
  const OnExit remove_if_empty([&] { rmdir(folder.c_str()); });
  share_folder(folder, group);
  make(file);
}

void TokenDirectory::share(Token& token, std::optional<gid_t> group) {
  token.store().share_with(group);
  share_folder(token.store().path().parent_path(), group);
}

void TokenDirectory::destroy(Token& token) {
  token.store().destroy();
  rmdir(token.store().path().parent_path().c_str());
}

}  // namespace qhsm
