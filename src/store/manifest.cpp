#include "store/manifest.hpp"

#include <algorithm>

#include "base/cbor.hpp"

namespace qhsm::store {
namespace {

void xor_into(MutableBytes sum, ByteView more) {
  std::ranges::transform(sum, more, sum.begin(), std::bit_xor<std::uint8_t>());
}

auto sum_in(auto& sums, std::size_t bucket) {
  return std::span(sums).subspan(bucket * sizeof(Keys::Block), sizeof(Keys::Block));
}

Bytes context_of(const HeaderBlock& header) { return concat({bytes_of("m"), header.version()}); }

}  // namespace

Tally::Tally(ByteView stored) { xor_into(sums_, stored); }

void Tally::toggle(const Keys& keys, const Entry& entry) {
  if (entry.kind == Kind::unvouched) return;
  xor_into(sum_in(sums_, bucket_of(entry.id)), keys.tag(name_of(entry)));
}

std::optional<Keys::Block> Tally::difference(const Tally& other, std::size_t bucket) const {
  Keys::Block difference{};
  xor_into(difference, sum_in(sums_, bucket));
  xor_into(difference, sum_in(other.sums_, bucket));
  if (same_secret(difference, Keys::Block{})) return std::nullopt;
  return difference;
}

// A sum of several tags decrypts to noise, which looks like a name about once in 2^36 times.
std::optional<Entry> explain(const Keys& keys, Keys::Block difference, std::size_t bucket,
                             const Entry* other) {
  if (other != nullptr) xor_into(difference, keys.tag(name_of(*other)));
  const Keys::Block name = keys.untag(difference);
  const RecordId id = from_big_endian(name);
  if (id >= kIdLimit || Tally::bucket_of(id) != bucket || name[8] == 0 ||
      name[8] > static_cast<std::uint8_t>(Kind::audit)) {
    return std::nullopt;
  }
  return Entry{id, static_cast<Kind>(name[8]),
               from_big_endian(ByteView(name).last(8)) & kMaxRevision};
}

Copies seal_manifest(const Keys& keys, const HeaderBlock& header, const Manifest& manifest) {
  CborWriter out;
  out.array(4).bytes(manifest.tally.stored()).uint(manifest.next_id);
  out.uint(manifest.audit_head.number).bytes(manifest.audit_head.hash);
  const Bytes sealed = keys.cipher().seal(context_of(header), out.view());
  return {sealed, sealed};
}

std::optional<Manifest> open_manifest(const Keys& keys, const HeaderBlock& header,
                                      const Copies& copies) {
  for (const Bytes& copy : copies) {
    const auto plain = keys.cipher().open(context_of(header), copy);
    if (!plain) continue;
    CborReader in(plain->expose());
    in.array_of(4);
    Manifest manifest{Tally(in.bytes_of_size(Tally().stored().size())), in.uint(), {in.uint()}};
    auto& hash = manifest.audit_head.hash;
    std::ranges::copy(in.bytes_of_size(hash.size()), hash.begin());
    return manifest;
  }
  return std::nullopt;
}

}  // namespace qhsm::store
