// What is read from disk.
#include "base/big_endian.hpp"
#include "formats/key_file.hpp"
#include "fuzz/targets.hpp"
#include "object/key_attributes.hpp"
#include "object/templates.hpp"
#include "softhsm/object_file.hpp"
#include "store/store.hpp"
#include "support/process.hpp"
#include "support/temp_dir.hpp"
#include "token/object.hpp"

namespace qhsm::fuzz {
namespace {

std::vector<KeyPair> sample_keys() {
  std::vector<KeyPair> keys;
  keys.push_back(generate_key_pair({{.exponent = {1, 0, 1}}, 1024}));
  for (const Curve curve : {Curve::p256, Curve::ed25519, Curve::x448}) {
    keys.push_back(generate_key_pair({{curve_info(curve).type, curve}}));
  }
  return keys;
}

Bytes file_bytes(const std::string& path) { return to_bytes(bytes_of(test::read_file(path))); }

// A public record is the one kind that anyone who can write the file can choose.
void read_record(ByteView input) {
  const auto object = make_object(draft_in({.attributes = SecretBytes(input)}), nullptr);
  invariant(!object->attributes.flag(CKA_TRUSTED) && !holds_secret(object->object_class()));
  for (const Attribute& attribute : object->attributes) {
    if (attribute.kind() == Kind::attributes) attribute.attributes();
    if (attribute.kind() == Kind::mechanisms) attribute.mechanisms();
  }
}

std::vector<Bytes> records() {
  std::vector<Bytes> seeds;
  for (const KeyPair& pair : sample_keys()) {
    Attributes key =
        complete_template({Attribute::of_number(CKA_CLASS, CKO_PUBLIC_KEY),
                           Attribute::of_number(CKA_KEY_TYPE, to_pkcs11(pair.public_key.type))},
                          Origin::computed, false);
    describe_key(key, pair.public_key);
    CborWriter out;
    key.write(out);
    seeds.push_back(out.to_bytes());
  }
  return seeds;
}

void read_key_encoding(ByteView input) {
  require(!input.empty(), CKR_DATA_INVALID, "empty");
  const ByteView der = input.subspan(1);
  if (input[0] == 0) {
    const PublicKey key = from_spki(der);
    invariant(from_spki(to_spki(key)) == key);
  } else if (input[0] == 1) {
    const KeyPair pair = from_pkcs8(der);
    invariant(from_pkcs8(to_pkcs8(pair).expose()).public_key == pair.public_key);
  } else {
    from_ec_params(der);
  }
}

std::vector<Bytes> key_encodings() {
  std::vector<Bytes> seeds{concat({Bytes{2}, to_ec_params(Curve::p384)})};
  for (const KeyPair& pair : sample_keys()) {
    seeds.push_back(concat({Bytes{0}, to_spki(pair.public_key)}));
    seeds.push_back(concat({Bytes{1}, to_pkcs8(pair).expose()}));
  }
  return seeds;
}

void read_key_file(ByteView input) {
  cli::parse_key_file(input, "input",
                      []() -> SecretBytes { throw std::runtime_error("no passphrase"); });
}

std::vector<Bytes> key_files() {
  std::vector<Bytes> seeds{
      to_bytes(bytes_of("Private-key-format: v1.3\nAlgorithm: 15 (ED25519)\n"
                        "PrivateKey: AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=\n"))};
  for (const KeyPair& pair : sample_keys()) {
    seeds.push_back(to_bytes(to_pkcs8(pair).expose()));
    const std::string pem =
        test::run_ok({"openssl", "pkey", "-inform", "DER"}, std::string(text_of(seeds.back())));
    seeds.push_back(to_bytes(bytes_of(pem)));
  }
  return seeds;
}

void read_softhsm_file(ByteView input) {
  cli::softhsm::decrypted(cli::softhsm::parse_object_file(input), SecretBytes(32));
}

std::vector<Bytes> softhsm_files() {
  // A counter, then records of type, kind and value: a number, bytes, a list and a template.
  const std::vector<CK_ULONG> records[] = {{1},
                                           {CKA_CLASS, 2, CKO_PUBLIC_KEY},
                                           {CKA_ID, 3, 8, 77},
                                           {CKA_ALLOWED_MECHANISMS, 5, 1, CKM_RSA_PKCS},
                                           {CKA_WRAP_TEMPLATE, 4, 24, CKA_VALUE_LEN, 2, 16}};
  Bytes file;
  for (const auto& record : records) {
    for (const CK_ULONG word : record) file = concat({file, big_endian<8>(word)});
  }
  return {file};
}

const store::Credential kOfficer{store::Role::so, bytes_of("pin")};
constexpr store::PinCost kCheap{1, 1};
const ByteView kContent = bytes_of("what was stored");

std::unique_ptr<store::Store> sample_store(const std::string& path) {
  store::Store::create(path, {.profile = {.label = "fuzz", .settings = {.pin_cost = kCheap}},
                              .so_pin = kOfficer.pin});
  auto sample = std::make_unique<store::Store>(path);
  sample->login(kOfficer);
  sample->write([](store::Transaction& transaction) {
    for (const bool is_private : {false, true}) {
      transaction.insert({is_private, kContent, kContent, {{1}}});
    }
  });
  return sample;
}

void read_all(const std::string& path) {
  store::Store opened(path);
  opened.check();
  opened.login(kOfficer);
  for (const store::RecordId id : opened.find({}).ids()) {
    const std::optional<store::Record> record = opened.read(id);
    invariant(!record || !record->authenticated || same_bytes(record->secret.expose(), kContent));
  }
  opened.check();
}

void read_store(ByteView input) {
  const test::TempDir dir;
  test::write_file(dir / "store", text_of(input));
  read_all(dir / "store");
}

std::vector<Bytes> stores() {
  const test::TempDir dir;
  sample_store(dir / "store");
  return {file_bytes(dir / "store")};
}

void restore_backup(ByteView input) {
  const test::TempDir dir;
  test::write_file(dir / "backup", text_of(input));
  store::Store::restore(dir / "backup", dir / "store", kOfficer);
  read_all(dir / "store");
}

std::vector<Bytes> backups() {
  const test::TempDir dir;
  sample_store(dir / "store")->backup(dir / "backup");
  return {file_bytes(dir / "backup")};
}

}  // namespace

const Target kRecords{read_record, records};
const Target kKeyEncodings{read_key_encoding, key_encodings};
const Target kKeyFiles{read_key_file, key_files};
const Target kSoftHsmFiles{read_softhsm_file, softhsm_files};
const Target kStoreFiles{read_store, stores};
const Target kBackups{restore_backup, backups};

}  // namespace qhsm::fuzz
