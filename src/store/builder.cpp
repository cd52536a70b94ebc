#include "store/builder.hpp"

#include <fmt/core.h>

#include "store/audit_chain.hpp"
#include "store/files.hpp"
#include "store/schema.hpp"

namespace qhsm::store {

TableBuilder::TableBuilder(Connection& connection, const HeaderBlock& header,
                           const Shielded& subkeys)
    : table_(connection, header.generation), keys_(subkeys), codec_(header.id, &keys_) {
  table_.clear();
}

void TableBuilder::add(const Entry& entry, ByteView attributes, ByteView secret) {
  table_.put(entry.id, codec_.encode(entry, attributes, secret));
  tally_.toggle(keys_, entry);
}

void TableBuilder::add(const Entry& entry, const Record& record) {
  add(entry, record.attributes.expose(), record.secret.expose());
}

void build_store(const std::filesystem::path& path, const Blueprint& blueprint) {
  Connection connection(path);
  // A file that is not finished is thrown away, so it needs no journal on disk.
  connection.execute("PRAGMA page_size = 4096; PRAGMA journal_mode = MEMORY; BEGIN");
  create_schema(connection);
  write_header(connection, encode(blueprint.header));
  TableBuilder records(connection, blueprint.header, blueprint.subkeys);
  blueprint.fill(records);

  AuditSegment segment(blueprint.audit_head);
  segment.try_add(blueprint.event);
  const Bytes stored = segment.stored();
  records.add(revised({blueprint.next_id, Kind::audit}, stored), stored, {});

  const Manifest manifest{records.tally(), blueprint.next_id + 1, segment.last_link()};
  write_state(connection,
              {.next_id = manifest.next_id,
               .manifest = seal_manifest(Keys(blueprint.subkeys), blueprint.header, manifest)});
  connection.execute("COMMIT");
}

void publish_store(const std::filesystem::path& path, std::optional<gid_t> group,
                   const Blueprint& blueprint) {
  // SQLite would play a journal left by an earlier file into the new one.
  for (const auto& obstacle : {path, journal_of(path)}) {
    if (::access(obstacle.c_str(), F_OK) == 0) {
      throw Error(CKR_DEVICE_ERROR, fmt::format("{} already exists", obstacle.native()));
    }
  }
  PendingFile file(path);
  set_access(file.fd(), path, group);
  build_store(file.path(), blueprint);
  file.publish();
}

}  // namespace qhsm::store
