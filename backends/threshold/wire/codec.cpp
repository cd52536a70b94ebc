#include "threshold/wire/codec.hpp"

namespace qhsm::wire {

using threshold::CertifiedRecord;

void put(CborWriter& out, const Bytes& value) { out.bytes(value); }
void get(CborReader& in, Bytes& value) { value = to_bytes(in.bytes()); }

void put(CborWriter& out, const SecretBytes& value) { out.bytes(value.expose()); }
void get(CborReader& in, SecretBytes& value) { value = SecretBytes(in.bytes()); }

void put(CborWriter& out, const std::string& value) { out.text(value); }
void get(CborReader& in, std::string& value) { value = in.text(); }

void put(CborWriter& out, const PublicKey& value) { write(out, value); }
void get(CborReader& in, PublicKey& value) { value = read_public_key(in); }

void put(CborWriter& out, const threshold::Uses& value) {
  put_array(out, value.sign, value.decrypt, value.agree, value.temporary);
}
void get(CborReader& in, threshold::Uses& value) {
  in.array_of(4);
  value = {in.boolean(), in.boolean(), in.boolean(), in.boolean()};
}

void put(CborWriter& out, const CertifiedRecord& value) { threshold::write(out, value); }
void get(CborReader& in, CertifiedRecord& value) { value = threshold::read_certified_record(in); }

void put(CborWriter& out, const std::vector<CertifiedRecord>& value) {
  threshold::write(out, std::span(value));
}
void get(CborReader& in, std::vector<CertifiedRecord>& value) {
  value = threshold::read_certified_records(in, threshold::kMaxBatch);
}

}  // namespace qhsm::wire
