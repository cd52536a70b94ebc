// Store's methods for backups. After the header, each frame is sealed under the master key and
// bound to the frame before it, and the first says how many follow.
#include <fmt/core.h>

#include <algorithm>

#include "base/cbor.hpp"
#include "store/audit_chain.hpp"
#include "store/backup_file.hpp"
#include "store/builder.hpp"
#include "store/engine.hpp"

namespace qhsm::store {
namespace {

class FrameChain {
 public:
  FrameChain(const HeaderBlock& header, const Shielded& subkeys) : keys_(subkeys) {
    follow(header.version());
  }

  void write(BackupWriter& file, const CborWriter& plain) {
    const Bytes sealed = keys_.cipher().seal(context_, plain.view());
    file.write_frame(sealed);
    follow(sealed);
  }

  SecretBytes read(BackupReader& file) {
    const Bytes sealed = file.read_frame();
    auto plain = keys_.cipher().open(context_, sealed);
    if (!plain) file.fail_damaged("a part does not decrypt");
    follow(sealed);
    return std::move(*plain);
  }

 private:
  void follow(ByteView sealed) {
    context_ = concat({bytes_of("f"), sealed.first(Cipher::kOverhead)});
  }

  Keys keys_;
  Bytes context_;
};

void write_backup(View& view, Connection& connection, BackupWriter& file) {
  view.require_login();
  const std::size_t count = view.load_catalog(connection).index().size();
  if (!view.manifest) view.fail_damaged(kUnknownRecord, {});
  file.write_frame(view.stored_header);
  FrameChain frames(view.header, view.subkeys);
  const AuditLink& head = view.manifest->audit_head;
  frames.write(
      file,
      CborWriter().array(4).uint(count).uint(view.next_id()).uint(head.number).bytes(head.hash));
  view.for_each_record(
      connection, [](Kind) { return true; },
      [&](const Entry& entry, const Record& record) {
        CborWriter out;
        out.array(6).uint(entry.id).uint(static_cast<std::uint64_t>(entry.kind));
        out.uint(entry.revision).bytes(entry.terms.stored());
        frames.write(file, out.bytes(record.attributes.expose()).bytes(record.secret.expose()));
      });
}

HeaderBlock read_backup_header(BackupReader& file) {
  auto header = decode_header(file.read_frame());
  if (!header) file.fail_damaged("its header cannot be read");
  return std::move(*header);
}

void restore_record(const SecretBytes& frame, TableBuilder& records) {
  CborReader in(frame.expose());
  in.array_of(6);
  const Entry entry{in.uint(kIdLimit - 1),
                    static_cast<Kind>(in.uint(static_cast<std::uint64_t>(Kind::audit))),
                    in.uint(kMaxRevision), Terms(in.bytes())};
  const ByteView attributes = in.bytes();
  records.add(entry, attributes, in.bytes());
}

[[gnu::noinline]] void restore_from(BackupReader& file, const std::filesystem::path& path,
                                    const Credential& credential, std::optional<gid_t> group) {
  const HeaderBlock header = read_backup_header(file);
  const Shielded subkeys =
      open_header(header, unlock_role(header.id, header.slot(credential.role), credential));
  FrameChain frames(header, subkeys);
  const SecretBytes summary = frames.read(file);
  CborReader in(summary.expose());
  in.array_of(4);
  const std::uint64_t count = in.uint();
  const RecordId next_id = in.uint(kIdLimit - 1);
  AuditLink head{in.uint()};
  std::ranges::copy(in.bytes_of_size(head.hash.size()), head.hash.begin());
  publish_store(path, group,
                {header, subkeys, next_id, head, completed({.action = "restore"}, credential.role),
                 [&](TableBuilder& records) {
                   for (std::uint64_t done = 0; done < count; ++done) {
                     restore_record(frames.read(file), records);
                   }
                   file.require_end();
                 }});
}

}  // namespace

void Store::backup(const std::filesystem::path& file) {
  BackupWriter writer(file);
  engine_->reading(
      [&](View& view, Connection& connection) { write_backup(view, connection, writer); });
  writer.publish();
  engine_->try_writing("record a backup in the audit log", [&](Update& update) {
    update.audit("backup", fmt::format("to {}", file.native()));
  });
}

Header Store::backup_header(const std::filesystem::path& file) {
  BackupReader reader(file);
  return read_backup_header(reader).summary(0);
}

void Store::restore(const std::filesystem::path& file, const std::filesystem::path& path,
                    const Credential& credential, std::optional<gid_t> group) {
  BackupReader reader(file);
  const WipeScope wipe;
  restore_from(reader, path, credential, group);
}

}  // namespace qhsm::store
