#include "threshold/node/directory.hpp"

#include <fmt/core.h>

#include "base/files.hpp"
#include "crypto/hedge.hpp"
#include "hedged/hedged.hpp"
#include "threshold/node/authority.hpp"
#include "threshold/node/opened_node.hpp"
#include "threshold/node/pid_file.hpp"
#include "threshold/wire/codec.hpp"
#include "threshold/wire/key_file.hpp"

namespace qhsm::node {
namespace {

namespace fs = std::filesystem;

constexpr const char* kLabel = "qhsm node";
constexpr const char* kCredential = "credential";
// A device that guards the store does so by its own state, with no secret from the disk.
constexpr std::string_view kUnattendedPin = "unattended";
// The PIN is 256 random bits, or none, so stretching it would add nothing.
constexpr store::PinCost kPinCost{.memory_mib = 1, .passes = 1};

struct VaultContent {
  unsigned format = 1;
  SecretBytes identity_seed;
  SecretBytes backend_state;

  static auto fields(auto& m) { return std::tie(m.format, m.identity_seed, m.backend_state); }
};

VaultContent load_vault(store::Store& store) {
  return wire::from_cbor<VaultContent>(store.load_vault().expose());
}

class BackendVault final : public Vault {
 public:
  explicit BackendVault(store::Store& store) : store_(store) {}

  SecretBytes load() const override { return load_vault(store_).backend_state; }
  void save(ByteView state) override {
    VaultContent content = load_vault(store_);
    content.backend_state = SecretBytes(state);
    store_.save_vault(wire::to_secret_cbor(content).expose());
  }

 private:
  store::Store& store_;
};

fs::path existing_store(const Directory& directory) {
  fs::path path = store_path(directory);
  if (!fs::exists(path)) {
    throw Error(CKR_FUNCTION_FAILED,
                fmt::format("{} holds no node: run qhsm-node init", directory.path.string()));
  }
  return path;
}

fs::path credential_path(const Directory& directory) {
  if (!directory.credential_file.empty()) return directory.credential_file;
  const char* from_systemd = secure_getenv("CREDENTIALS_DIRECTORY");
  if (from_systemd != nullptr && fs::exists(fs::path(from_systemd) / kCredential)) {
    return fs::path(from_systemd) / kCredential;
  }
  return directory.path / kCredential;
}

SecretBytes read_credential(const fs::path& path) {
  const SecretBytes text = read_file(path);
  try {
    return wire::parse_key_file(wire::KeyFileKind::credential, text.expose());
  } catch (const Error& error) {
    throw Error(error.rv(), fmt::format("{}: {}", path.string(), error.what()));
  }
}

// One that is already there is used, never replaced: another store may depend on it.
SecretBytes provide_credential(const fs::path& path) {
  if (fs::exists(path)) return read_credential(path);
  SecretBytes pin(wire::kSeedSize);
  random_bytes("node credential", pin.expose_for_write());
  const SecretBytes text = wire::format_key_file(wire::KeyFileKind::credential, pin.expose());
  write_file(path, text.expose(), Readers::owner);
  return pin;
}

const BackendKind& find_backend(const Directory& directory, std::string_view name) {
  if (name == kHedgedBackend.name) return kHedgedBackend;
  for (const BackendKind* kind : directory.backends) {
    if (kind->name == name) return *kind;
  }
  throw Error(CKR_FUNCTION_FAILED, fmt::format("this program has no backend '{}'", name));
}

Provisioned provision(const BackendKind& kind, BackendOptions options) {
  const auto takes = [&](std::string_view name) {
    return std::ranges::find(kind.options, name, &BackendOption::name) != kind.options.end();
  };
  for (const auto& [name, value] : options) {
    if (!takes(name)) {
      throw Error(CKR_ARGUMENTS_BAD, fmt::format("the {} backend has no --{}", kind.name, name));
    }
  }
  // With no PIN to guess, a device's lockout could only keep the node from restarting.
  if (&kind != &kHedgedBackend) options["unattended"];
  return kind.provision("node", options);
}

}  // namespace

OpenedNode::OpenedNode(const Directory& directory, ByteView recovery_key)
    : store(existing_store(directory)) {
  const WipeScope wipe;
  const store::Header header = store.header();
  require(header.label == kLabel, CKR_TOKEN_NOT_RECOGNIZED, "node.db is not a node's store");
  kind = &find_backend(directory, header.backend);
  backend = kind->load(header.backend_settings);
  if (!recovery_key.empty()) {
    store.login({store::Role::recovery, recovery_key});
  } else if (UnlockGuard* guard = backend->unlock_guard()) {
    store.login({store::Role::so, bytes_of(kUnattendedPin), guard});
  } else {
    const fs::path path = credential_path(directory);
    try {
      store.login({store::Role::so, read_credential(path).expose()});
    } catch (const Error& error) {
      if (error.rv() != CKR_PIN_INCORRECT) throw;
      throw Error(error.rv(), fmt::format("{} is another node's credential", path.string()));
    }
  }
  identity = std::make_shared<const wire::Identity>(load_vault(store).identity_seed.expose());
}

std::shared_ptr<Vault> OpenedNode::backend_vault() { return std::make_shared<BackendVault>(store); }

CreatedNode create_node(const Directory& directory, const NewNode& wanted) {
  const WipeScope wipe;
  if (fs::exists(store_path(directory))) {
    throw Error(CKR_FUNCTION_FAILED,
                fmt::format("{} holds a node already", directory.path.string()));
  }
  const BackendKind& kind = find_backend(directory, wanted.backend);
  Provisioned provisioned = provision(kind, wanted.options);
  const std::unique_ptr<Backend> backend = kind.load(provisioned.settings);
  UnlockGuard* guard = backend->unlock_guard();
  if (fs::create_directories(directory.path)) fs::permissions(directory.path, fs::perms::owner_all);

  const SecretBytes pin = guard != nullptr ? SecretBytes(bytes_of(kUnattendedPin))
                                           : provide_credential(credential_path(directory));
  const wire::Identity identity = wire::Identity::generate();
  const SecretBytes vault = wire::to_secret_cbor(VaultContent{
      .identity_seed = identity.reveal_seed(), .backend_state = std::move(provisioned.vault)});
  const store::NewStore description{
      .profile = {.label = kLabel,
                  .serial = to_hex(identity.key()),
                  .backend = std::string(kind.name),
                  .backend_settings = provisioned.settings,
                  .settings = {.pin_cost = kPinCost, .audit_limit_mib = wanted.audit_limit_mib}},
      .so_pin = pin.expose(),
      .with_recovery_key = guard != nullptr,
      .guard = guard,
      .vault = vault.expose()};
  return {identity.key(), store::Store::create(store_path(directory), description)};
}

wire::IdentityKey node_identity(const Directory& directory) {
  const Bytes key =
      from_hex(store::Store(existing_store(directory)).header().serial).value_or(Bytes());
  wire::IdentityKey identity{};
  require(key.size() == identity.size(), CKR_TOKEN_NOT_RECOGNIZED, "node.db is not a node's store");
  std::ranges::copy(key, identity.begin());
  return identity;
}

void join_group(const Directory& directory, std::span<const wire::GroupFile> files) {
  OpenedNode node(directory);
  const PidFile exclusive(directory.path);
  Rows rows(node.store);
  std::optional<wire::History> history = Authority::stored_history(rows);
  const std::uint64_t before = history ? history->generation() : 0;
  if (history) {
    history->extend(files);
  } else {
    history.emplace(files);
  }
  if (history->find_node(node.identity->key()) == nullptr) {
    throw Error(CKR_DATA_INVALID, fmt::format("the group file does not list this node, {}",
                                              to_hex(node.identity->key())));
  }
  if (history->generation() == before) return;
  Authority::store_files(rows, history->files_after(before));
  node.store.write([&](store::Transaction& transaction) {
    transaction.audit({.action = "join",
                       .detail = fmt::format("generation={} hash={}", history->generation(),
                                             short_hex(history->membership()->hash))});
  });
}

void reseal_node(const Directory& directory, BackendOptions options, ByteView recovery_key) {
  OpenedNode node(directory, recovery_key);
  require(node.backend->unlock_guard() != nullptr, CKR_FUNCTION_FAILED,
          "no device guards this node's store");
  for (const Fact& fact : node.backend->facts()) {
    const auto option = std::ranges::find(node.kind->options, fact.name, &BackendOption::name);
    if (option == node.kind->options.end()) continue;
    options.try_emplace(fact.name, option->value_name.empty() ? "" : fact.value);
  }
  const Bytes settings = provision(*node.kind, std::move(options)).settings;
  node.store.reseal(settings, *node.kind->load(settings)->unlock_guard());
}

}  // namespace qhsm::node
