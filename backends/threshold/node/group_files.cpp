#include "threshold/node/group_files.hpp"

#include <fmt/core.h>

namespace qhsm::node {
namespace {

constexpr std::size_t kFileBytes = std::size_t{2} << 20;

// Records the clients that `file` has and `other` lacks.
void record_clients(AuditTrail& audit, const char* action, const wire::GroupFile& file,
                    const wire::GroupFile& other) {
  for (const wire::Client& client : file.clients) {
    if (other.find_client(client.key) != nullptr) continue;
    audit.record("admins", action,
                 fmt::format("client {} ({})", client.name, short_hex(client.key)));
  }
}

}  // namespace

std::vector<wire::GroupFile> page_after(const wire::History& history, std::uint64_t generation) {
  std::vector<wire::GroupFile> files;
  for (std::size_t size = 0; generation < history.generation() && size < kFileBytes;) {
    size += wire::to_cbor(files.emplace_back(history.at(++generation))).size();
  }
  return files;
}

GroupFiles::GroupFiles(Core& core, Router& router, Custody& custody, StatusBoard& board)
    : core_(core), custody_(custody), board_(board) {
  router.add(kAnyone, this, &GroupFiles::give);
  router.add(kAnyone, core.keeper, this, &GroupFiles::take);
}

void GroupFiles::accept(std::span<const wire::GroupFile> files, const std::string& source) {
  if (files.empty()) return;
  const std::vector<wire::GroupFile> added = core_.authority.extend(files);
  if (added.empty()) return;
  const PolicyPtr policy = core_.authority.policy();
  for (const wire::GroupFile& file : added) {
    core_.audit.record(source, "group",
                       fmt::format("generation={} hash={} threshold={} nodes={}", file.generation,
                                   short_hex(hash_of(file)), file.k, file.nodes.size()));
    const wire::GroupFile& before = policy->history().at(file.generation - 1);
    record_clients(core_.audit, "grant", file, before);
    record_clients(core_.audit, "revoke", before, file);
  }
  log(Severity::info, fmt::format("generation {} is in force", policy->history().generation()));
  custody_.follow_group();
  board_.update();
  core_.audit.flush();
}

void GroupFiles::give(const CallPtr& call, wire::GetGroupFiles& request) {
  call->reply(page_after(call->policy().history(), request.after));
}

void GroupFiles::take(const CallPtr& call, wire::OfferGroupFiles& request) {
  // The last file names all before it, so its signers stand by those too.
  if (!request.files.empty()) {
    const auto& last = *std::ranges::max_element(request.files, {}, &wire::GroupFile::generation);
    refuse_unless(last.generation <= core_.authority.policy()->history().generation() ||
                      last.expires == 0 || unix_time_ms() < last.expires,
                  Reason::invalid, "the group file has expired");
  }
  accept(request.files, call->party().name);
  call->reply(wire::Done{});
}

}  // namespace qhsm::node
