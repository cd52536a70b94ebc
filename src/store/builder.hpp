// Writing a whole set of records at once: for a new file, or under a new master key.
#pragma once

#include "store/manifest.hpp"

namespace qhsm::store {

class TableBuilder {
 public:
  // The table of the header's generation is emptied first.
  TableBuilder(Connection& connection, const HeaderBlock& header, const Shielded& subkeys);

  void add(const Entry& entry, ByteView attributes, ByteView secret);
  void add(const Entry& entry, const Record& record);
  const Tally& tally() const { return tally_; }

 private:
  RecordTable table_;
  Keys keys_;
  RowCodec codec_;
  Tally tally_;
};

struct Blueprint {
  const HeaderBlock& header;
  const Shielded& subkeys;
  RecordId next_id = kVaultId + 1;
  AuditLink audit_head;  // Where the log that `fill` adds ends.
  AuditEvent event;      // Completed. It says how the file came to be.
  std::function<void(TableBuilder&)> fill;
};

// `path` is an empty file that nobody else knows.
void build_store(const std::filesystem::path& path, const Blueprint& blueprint);
// Builds one beside `path` and moves it there, unless that exists.
void publish_store(const std::filesystem::path& path, std::optional<gid_t> group,
                   const Blueprint& blueprint);

}  // namespace qhsm::store
