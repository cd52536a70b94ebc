// Store's methods that look for damage, and that save what is left.
#include <fmt/core.h>

#include "store/audit_chain.hpp"
#include "store/builder.hpp"
#include "store/engine.hpp"

namespace qhsm::store {
namespace {

void check_pages(Connection& connection, std::vector<Damage>& damage) {
  try {
    Query query(connection, "PRAGMA integrity_check(10)");
    while (query.next() && text_of(query.bytes(0)) != "ok") {
      std::string_view finding = text_of(query.bytes(0));
      finding.remove_prefix(finding.rfind('\n') + 1);
      damage.push_back({.what = fmt::format("the file's structure is damaged: {}", finding)});
    }
  } catch (const CorruptPage&) {
    damage.push_back({.what = "the file's structure is damaged"});
  }
}

void check_copies(const View& view, Connection& connection, std::vector<Damage>& damage) {
  if (read_header(connection) != Copies{view.stored_header, view.stored_header}) {
    damage.push_back({.what = "one of the header's two copies is damaged"});
  }
  if (view.state.manifest[0].empty() || (view.login && !view.manifest)) {
    damage.push_back({.what = "the manifest is damaged, or does not belong to this header"});
  } else if (view.state.manifest[0] != view.state.manifest[1]) {
    damage.push_back({.what = "one of the manifest's two copies is damaged"});
  }
}

// Gives `keep` each record that decrypts and is not known to be out of date.
CheckReport examine(View& view, Connection& connection,
                    const std::function<void(const Entry&, const Record&)>& keep) {
  CheckReport report;
  check_pages(connection, report.damage);
  check_copies(view, connection, report.damage);
  auto casualties = view.load_catalog(connection).casualties();
  const OpenCodec codec = view.codec();
  for (const Entry* entry : view.catalog->index().all()) {
    const auto known = casualties.find(entry->id);
    if (known != casualties.end() && known->second.fault != Fault::unverified) continue;
    if (!view.login && !is_public(entry->kind)) continue;
    if (const auto record = view.load(connection, *codec, *entry)) {
      if (!is_internal(entry->kind)) ++report.intact_records;
      keep(*entry, *record);
    } else {
      casualties[entry->id] = {Fault::unreadable, entry->kind};
    }
  }
  for (const auto& [id, casualty] : casualties) {
    report.damage.push_back({id, describe(id, casualty)});
  }
  return report;
}

}  // namespace

CheckReport Store::check() {
  const auto lock = engine_->lock();
  engine_->file().reopen();
  CheckReport report;
  engine_->reading([&](View& view, Connection& connection) {
    report = examine(view, connection, [](const Entry&, const Record&) {});
  });
  return report;
}

CheckReport Store::salvage(const std::filesystem::path& keep_as) {
  const auto lock = engine_->lock();
  engine_->file().reopen();
  CheckReport report;
  engine_->writing([&](Update& update) {
    View& view = update.view();
    const Role role = view.require_login().role;
    bool has_vault = false;
    bool has_any = false;
    AuditLink audit_head;
    report = examine(view, update.connection(), [&](const Entry& entry, const Record& record) {
      has_vault |= entry.kind == Kind::vault;
      has_any |= record.authenticated;
      if (entry.kind == Kind::audit && !view.manifest) {
        audit_head = AuditSegment(record.attributes.expose()).last_link();
      }
    });
    require(has_any, CKR_DEVICE_ERROR, "nothing in the token decrypts; restore it from a backup");
    const AuditEvent event{.action = "salvage",
                           .detail = fmt::format("{} records kept, {} findings",
                                                 report.intact_records, report.damage.size())};
    const auto copy_records = [&](TableBuilder& records) {
      if (!has_vault) records.add(revised({kVaultId, Kind::vault}, {}), {}, {});
      report = examine(view, update.connection(), [&](const Entry& entry, const Record& record) {
        if (has_vault || entry.id != kVaultId) records.add(entry, record);
      });
    };
    const Blueprint blueprint{.header = view.header,
                              .subkeys = view.subkeys,
                              .next_id = view.next_id(),
                              .audit_head = view.manifest ? view.manifest->audit_head : audit_head,
                              .event = completed(event, role),
                              .fill = copy_records};
    engine_->file().replace([&](const auto& path) { build_store(path, blueprint); }, keep_as);
  });
  return report;
}

}  // namespace qhsm::store
