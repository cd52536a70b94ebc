#include "threshold/client/enrolment.hpp"

#include <fmt/core.h>

#include <charconv>

#include "base/log.hpp"
#include "threshold/client/administration.hpp"
#include "threshold/client/changes.hpp"
#include "threshold/client/files.hpp"
#include "threshold/client/status.hpp"

namespace qhsm::client {
namespace {

constexpr unsigned kFormat = 1;

struct Settings {
  unsigned format = kFormat;
  std::vector<wire::GroupFile> files;
  std::string path;
  wire::IdentityKey identity{};
  std::uint32_t timeout_ms = 0;

  static auto fields(auto& m) {
    return std::tie(m.format, m.files, m.path, m.identity, m.timeout_ms);
  }
};

struct VaultState {
  unsigned format = kFormat;
  SecretBytes seed;
  std::uint64_t generation = 0;
  std::vector<wire::GroupFile> later_files;  // Those after the ones in Settings.

  static auto fields(auto& m) { return std::tie(m.format, m.seed, m.generation, m.later_files); }
};

template <class Stored>
Stored decode(ByteView encoded) {
  CborReader in(encoded);
  in.array();
  require(in.uint() == kFormat, CKR_DEVICE_ERROR, "the token was written by a later release");
  return wire::from_cbor<Stored>(encoded);
}

std::uint32_t timeout_ms_in(const BackendOptions& options) {
  double seconds = kDefaultTimeout.count();
  if (const auto given = options.find("timeout"); given != options.end()) {
    const char* end = given->second.data() + given->second.size();
    const auto [stop, error] = std::from_chars(given->second.data(), end, seconds);
    require(stop == end && error == std::errc() && seconds >= 0.1 && seconds <= 3600,
            CKR_ARGUMENTS_BAD, "--timeout must be from 0.1 to 3600 seconds");
  }
  return static_cast<std::uint32_t>(seconds * 1000);
}

std::string free_name(const wire::GroupFile& file, std::string_view label,
                      const wire::IdentityKey& key) {
  const bool taken =
      std::ranges::find(file.clients, label, &wire::Client::name) != file.clients.end();
  return taken ? fmt::format("{}-{}", label, to_hex(key).substr(0, 8)) : std::string(label);
}

// Another admin, or another new token, may take the next generation first.
std::string grant_self(Administration& group, const std::string& admin_key_file,
                       std::string_view label, const wire::IdentityKey& key) {
  const wire::Identity admin = read_admin_key(admin_key_file);
  for (;;) {
    const std::uint64_t had = group.history()->generation();
    Proposal proposal(*group.history());
    wire::GroupFile& next = proposal.new_generation();
    const std::string name = free_name(next, label, key);
    grant(next, {.name = name, .key = key});
    proposal.sign(admin);
    require(proposal.missing_signatures() == 0, CKR_ARGUMENTS_BAD,
            "this group needs several admins' signatures: leave out --admin-key, and have them "
            "grant the key that is printed");
    try {
      group.publish(proposal);
      return name;
    } catch (const Error&) {
      group.catch_up();
      if (group.history()->newest().find_client(key) != nullptr) return name;
      if (group.history()->generation() == had) throw;
    }
  }
}

}  // namespace

Provisioned enrol(Keys keys, std::string_view label, const BackendOptions& options) {
  const auto path = options.find("group");
  require(path != options.end(), CKR_ARGUMENTS_BAD,
          "this backend needs --group FILE; `qhsm group local DIR` makes a group to try it with");
  const wire::Identity identity = wire::Identity::generate();
  Settings settings{.path = std::filesystem::absolute(path->second),
                    .identity = identity.key(),
                    .timeout_ms = timeout_ms_in(options)};
  Administration group(path->second);
  const bool whole = group.history()->newest().holds_whole_keys();
  require(whole == (keys == Keys::whole), CKR_ARGUMENTS_BAD,
          whole ? "this group has one node, which holds whole keys: use --backend remote"
                : "this group splits its keys: use --backend threshold");

  Provisioned made;
  const std::string key = to_hex(identity.key());
  if (const auto admin_key = options.find("admin-key"); admin_key != options.end()) {
    group.catch_up();
    made.notices = {{"client", grant_self(group, admin_key->second, label, identity.key())}};
  } else {
    made.notices = {{"client key", key},
                    {"next", "have an admin run: qhsm group grant GROUP_FILE NAME --client-key " +
                                 key + " --admin-key KEY"}};
  }
  settings.files = group.history()->files_after(0);
  made.settings = wire::to_cbor(settings);
  made.vault = wire::to_secret_cbor(
      VaultState{.seed = identity.reveal_seed(), .generation = settings.files.size()});
  return made;
}

GroupBackend::GroupBackend(ByteView settings) {
  auto stored = decode<Settings>(settings);
  group_ = std::make_shared<KnownGroup>(wire::History(stored.files), std::move(stored.path));
  identity_ = stored.identity;
  timeout_ = std::chrono::milliseconds(stored.timeout_ms);
  // A reshare may have changed which mechanisms there are, and consumers ask before they log in.
  group_->reread();
}

std::shared_ptr<Client> GroupBackend::log_in(const Vault& vault) const {
  const auto state = decode<VaultState>(vault.load().expose());
  group_->extend(state.later_files);
  return std::make_shared<Client>(group_, wire::Identity(state.seed.expose()), timeout_,
                                  Faults::logged);
}

std::vector<Fact> GroupBackend::facts() const {
  Client observer = observe(group_, timeout_);
  const GroupStatus status = examine(observer);
  const wire::GroupFile& file = status.file;
  const wire::Client* self = file.find_client(identity_);
  std::vector<Fact> facts{
      {"group", fmt::format("{}, {} of {}, generation {}", file.name, file.k, file.nodes.size(),
                            file.generation)},
      {"client",
       self != nullptr ? self->name : "error: not granted; have an admin run `qhsm group grant`"},
      {"client key", to_hex(identity_)},
      {"timeout", fmt::format("{} s", std::chrono::duration<double>(timeout_).count())}};
  const char* gravity = status.serving() < file.k ? "error: " : "warning: ";
  std::string health;
  for (const std::string& problem : status.problems) {
    health += (health.empty() ? gravity : "; ") + problem;
  }
  facts.push_back({"nodes", health.empty() ? "all healthy" : health});
  return facts;
}

void remember_group(Vault& vault, const Client& client) try {
  const HistoryPtr history = client.group().history();
  auto state = decode<VaultState>(vault.load().expose());
  if (state.generation >= history->generation()) return;
  for (wire::GroupFile& file : history->files_after(state.generation)) {
    state.later_files.push_back(std::move(file));
  }
  state.generation = history->generation();
  vault.save(wire::to_secret_cbor(state).expose());
} catch (const Error& error) {
  if (error.rv() == CKR_TOKEN_WRITE_PROTECTED) return;
  log(Severity::warning, std::string("cannot save the group file in the token: ") + error.what());
}

}  // namespace qhsm::client
