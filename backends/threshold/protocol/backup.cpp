#include "threshold/protocol/backup.hpp"

#include "threshold/protocol/codec.hpp"

namespace qhsm::threshold {
namespace {

constexpr std::string_view kLabel = "qhsm backup";
constexpr std::uint64_t kFormat = 1;
constexpr std::size_t kKeysPerPart = 256;
constexpr std::size_t kNoteBytesPerPart = std::size_t{2} << 20;

// [label, format, node, records, [[share, note]...]]
SecretBytes encode_part(const IdentityKey& node, const std::vector<BackedUpShare>& shares) {
  std::vector<CertifiedRecord> records;
  records.reserve(shares.size());
  for (const BackedUpShare& share : shares) records.push_back(*share.holding);
  CborWriter out = labelled(kLabel, 4);
  write(out.uint(kFormat).bytes(node), records);
  out.array(shares.size());
  for (const auto& [holding, note] : shares) {
    out.array(2).bytes(Unshielded(holding->secret).expose()).bytes(note);
  }
  return out.take_secret();
}

}  // namespace

Backup make_backup(const Ledger& ledger, Driver& driver) {
  std::vector<HoldingPtr> keys;
  std::vector<Digest> hashes;
  for (const auto& [id, item] : ledger.items()) {
    if (!item.current || !item.current->record.is_key()) continue;
    keys.push_back(item.current);
    hashes.push_back(item.current->hash);
  }
  CborWriter contents = labelled("qhsm backup contents", 1);
  write_byte_strings(contents, hashes);
  Backup backup{sha512(contents.view()), keys.size()};

  // Keys of one version share a certificate, which is then written once.
  std::ranges::stable_sort(keys, {}, [](const HoldingPtr& key) { return key->record.version; });
  auto key = keys.begin();
  do {
    std::vector<BackedUpShare> shares;
    for (std::size_t note_bytes = 0;
         key != keys.end() && shares.size() < kKeysPerPart && note_bytes < kNoteBytesPerPart;
         ++key) {
      shares.push_back({*key, driver.note((*key)->record.id)});
      note_bytes += shares.back().note.size();
    }
    backup.parts.push_back(encode_part(ledger.identity(), shares));
  } while (key != keys.end());
  return backup;
}

IdentityKey load_backup_part(Ledger& ledger, ByteView part) {
  CborReader in(part);
  in.array_of(5);
  if (in.text() != kLabel) throw MalformedCbor("this is not a node's backup");
  if (in.uint() != kFormat) throw MalformedCbor("the backup was made by a later release");
  const IdentityKey node = read_signing_key(in);
  std::vector<CertifiedRecord> records = read_certified_records(in, kKeysPerPart);
  verify(records, [&](const Digest& group) { return ledger.membership(group); });

  std::vector<BackedUpShare> shares;
  in.array_of(records.size());
  for (CertifiedRecord& certified : records) {
    const MembershipPtr members = ledger.membership(certified.record.group);
    const std::optional<NodeId> number = members->number_of(node);
    insist(number.has_value(), Check::not_a_party);
    insist(certified.record.is_key(), Check::malformed);
    in.array_of(2);
    shares.push_back(
        {make_holding(std::move(certified), members, *number, in.bytes()), read_byte_string(in)});
  }
  in.finish();

  std::erase_if(ledger.backed_up, [&](const auto& entry) {
    const Holding& holding = *entry.second.holding;
    return holding.members->identity(holding.self) != node;
  });
  for (BackedUpShare& share : shares) {
    const ItemId id = share.holding->record.id;
    ledger.backed_up[id] = std::move(share);
  }
  return node;
}

}  // namespace qhsm::threshold
