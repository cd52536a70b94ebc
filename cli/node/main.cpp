#include <fmt/core.h>

#include <cstdio>
#include <cstdlib>

#include "base/files.hpp"
#include "framework/command.hpp"
#include "framework/output.hpp"
#include "framework/terminal.hpp"
#include "registry.hpp"
#include "threshold/node/daemon.hpp"
#include "threshold/node/opened_node.hpp"
#include "threshold/node/pid_file.hpp"
#include "threshold/wire/text_files.hpp"

namespace qhsm::cli {
namespace {

constexpr std::size_t kMaxGroupFile = 64 * kMiB;

std::string optional_text(const Arguments& given, std::string_view name) {
  return given.has(name) ? given.text(name) : "";
}

node::Directory directory_of(const Arguments& given) {
  return {given.text("DIR"), optional_text(given, "--credential-file"), registered_backends()};
}

BackendOptions backend_options(const Arguments& given) {
  BackendOptions options;
  if (given.has("--tcti")) options["tcti"] = given.text("--tcti");
  if (given.has("--pcrs")) options["pcrs"] = given.text("--pcrs");
  if (given.has("--resident")) options["resident"] = "";
  return options;
}

void hand_out(SecretBytes recovery_key, const std::string& file) {
  if (file.empty()) {
    remark(fmt::format("recovery key: {}", text_of(recovery_key.expose())));
  } else {
    recovery_key.append(bytes_of("\n"));
    write_file(file, recovery_key.expose(), Readers::owner);
  }
  remark("Keep the recovery key off this machine. It is shown only once.");
}

void init(const Arguments& given) {
  const std::string recovery_file = optional_text(given, "--recovery-key-out");
  if (!recovery_file.empty()) require_absent(recovery_file);
  const node::Directory directory = directory_of(given);
  node::CreatedNode created = node::create_node(
      directory, {given.text("--backend"), backend_options(given),
                  static_cast<std::uint32_t>(given.number("--audit-limit", 1, 4096))});
  // A node whose recovery key nobody has must not be put to use.
  OnExit discard([&] { std::remove(node::store_path(directory).c_str()); });
  if (!created.recovery_key.empty()) hand_out(std::move(created.recovery_key), recovery_file);
  discard.cancel();
  say(to_hex(created.identity));
}

void identity(const Arguments& given) { say(to_hex(node::node_identity(directory_of(given)))); }

void join(const Arguments& given) {
  const std::string& path = given.text("GROUP_FILE");
  const SecretBytes text = plain_text(read_file(path, kMaxGroupFile).expose(), path);
  try {
    const std::vector<wire::GroupFile> files = wire::parse_group(text_of(text.expose()));
    node::join_group(directory_of(given), files);
    say(fmt::format("Joined group {}, generation {}, with hash {}.", files.back().name,
                    files.back().generation, to_hex(hash_of(files.back())).substr(0, 32)));
  } catch (const Error& error) {
    if (error.rv() != CKR_DATA_INVALID) throw;
    throw Error(error.rv(), fmt::format("cannot join with {}: {}", path, error.what()));
  }
}

void serve(const Arguments& given) {
  // Where standard error cannot be opened, as under systemd, the log goes to syslog instead.
  setenv("QHSM_LOG", "/dev/stderr", 0);
  const auto threads = given.has("--threads") ? given.number("--threads", 1, 1024) : 0;
  node::serve(directory_of(given),
              {optional_text(given, "--listen"), optional_text(given, "--metrics"),
               static_cast<unsigned>(threads)});
}

void reseal(const Arguments& given) {
  const SecretBytes recovery_key =
      is_supplied(given, kRecoveryKey) ? read_secret(given, kRecoveryKey) : SecretBytes();
  node::reseal_node(directory_of(given), backend_options(given), recovery_key.expose());
  say("Resealed.");
}

void audit(const Arguments& given) {
  node::OpenedNode node(directory_of(given));
  std::vector<Record> rows;
  const store::AuditVerdict verdict = node.store.read_audit_log(
      given.number("--from", 0, UINT64_MAX), [&](const store::AuditEntry& entry) {
        rows.push_back({{"number", entry.link.number},
                        {"time", utc_time(static_cast<std::int64_t>(entry.time_ms / 1000))},
                        {"actor", entry.actor},
                        {"action", entry.action},
                        {"detail", entry.detail}});
      });
  print_table(given, rows, "No events.");
  for (const std::string& problem : verdict.problems) remark(problem);
  require(verdict.problems.empty(), CKR_DEVICE_ERROR, "the audit log does not verify");
  remark(fmt::format("The chain verifies from event {} to {}, whose hash is {}.", verdict.first,
                     verdict.last.number, to_hex(verdict.last.hash)));
}

void salvage(const Arguments& given) {
  const node::Directory directory = directory_of(given);
  node::OpenedNode node(directory);
  const node::PidFile exclusive(directory.path);
  if (node.store.check().damage.empty()) return say("The store is whole.");
  confirm(given, "Drop the damaged records, which may include revocations and retirements");
  const std::filesystem::path kept = node::store_path(directory) += ".damaged";
  const store::CheckReport report = node.store.salvage(kept);
  for (const store::Damage& damage : report.damage) remark(damage.what);
  say(fmt::format("Kept {} records. The old file is {}.", report.intact_records, kept.string()));
}

Commands commands() {
  const Parameter folder = argument("DIR", "The node's folder");
  const Parameter credential = option(
      "--credential-file", "FILE",
      "The key to the store (default: credential, in $CREDENTIALS_DIRECTORY or else in DIR)");
  const Parameter tcti = option("--tcti", "STRING", "How to reach the TPM");
  const Parameter pcrs = option("--pcrs", "LIST", "The PCRs to seal to, such as 0,7");
  return {
      {.path = "init",
       .summary = "Make a node and print its identity",
       .parameters =
           {folder, credential,
            option("--backend", "NAME", "What guards the store and holds whole keys")
                .one_of({"hedged", "tpm"})
                .or_else("hedged"),
            tcti, pcrs, flag("--resident", "Make and use whole keys inside the TPM"),
            option("--recovery-key-out", "FILE", "Where a TPM node's recovery key goes"),
            option("--audit-limit", "MIB", "The most that the audit log may take").or_else("64")},
       .run = init,
       .details =
           "Give the identity to the group's admins. The private key never leaves the node."},
      {.path = "identity",
       .summary = "Print a node's identity",
       .parameters = {folder},
       .run = identity},
      {.path = "join",
       .summary = "Pin the group that a node belongs to",
       .parameters = {folder, argument("GROUP_FILE", "The signed group file"), credential},
       .run = join,
       .details = "Compare the hash that it prints with the admins'. From then on the node takes "
                  "only group files that those admins, or their successors, have signed."},
      {.path = "serve",
       .summary = "Run a node until SIGTERM",
       .parameters = {folder, credential,
                      option("--listen", "ADDRESS", "Instead of the address in the group file"),
                      option("--metrics", "ADDRESS", "Serve Prometheus metrics here, to anyone"),
                      option("--threads", "COUNT", "For requests (default: one for each core)")},
       .run = serve,
       .details = "An address is HOST:PORT, [IPV6]:PORT, unix:/PATH or vsock:CID:PORT."},
      {.path = "reseal",
       .summary = "Seal a TPM node's store to other PCR values or another TPM",
       .parameters = {folder, tcti, pcrs, secret_option(kRecoveryKey)},
       .run = reseal,
       .details = "The recovery key is needed once the TPM no longer opens the store."},
      {.path = "audit",
       .summary = "Show and verify a node's audit log",
       .parameters = {folder, credential,
                      option("--from", "NUMBER", "The first event to show").or_else("0"),
                      json_flag()},
       .run = audit},
      {.path = "salvage",
       .summary = "Keep what is left of a damaged store",
       .parameters = {folder, credential, yes_flag()},
       .run = salvage,
       .details = "If the group can do without this node, replace it by a reshare instead."},
  };
}

}  // namespace
}  // namespace qhsm::cli

int main(int argc, char** argv) {
  return qhsm::cli::run_program({.name = "qhsm-node",
                                 .summary = "Hold key shares, or whole keys, for QuorumHSM tokens",
                                 .commands = qhsm::cli::commands()},
                                argc, argv);
}
