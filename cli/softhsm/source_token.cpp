#include "softhsm/source_token.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <map>

#include "base/files.hpp"
#include "base/owned.hpp"
#include "object/key_attributes.hpp"
#include "object/templates.hpp"
#include "softhsm/object_file.hpp"

namespace qhsm::cli::softhsm {
namespace {

namespace fs = std::filesystem;

constexpr CK_ATTRIBUTE_TYPE kTokenLabel = 0x80005349;
constexpr CK_ATTRIBUTE_TYPE kTokenSerial = 0x8000534a;
constexpr CK_ATTRIBUTE_TYPE kSoPinBlob = 0x8000534c;
constexpr CK_ATTRIBUTE_TYPE kUserPinBlob = 0x8000534d;
constexpr const char* kTokenFile = "token.object";
constexpr std::size_t kLargestFile = 32 * kMiB;
constexpr std::size_t kSerialSize = 16;

// Sizes that follow from the key itself, and that SoftHSM often leaves at zero.
constexpr CK_ATTRIBUTE_TYPE kDerivedSizes[] = {CKA_MODULUS_BITS, CKA_PRIME_BITS, CKA_SUB_PRIME_BITS,
                                               CKA_VALUE_BITS};

// SoftHSM empties a file and writes it again under a lock, so read it under one.
Attributes read_object_file(const fs::path& path) {
  const FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct flock whole{.l_type = F_RDLCK, .l_whence = SEEK_SET};
  if (file) fcntl(file.get(), F_OFD_SETLKW, &whole);
  return parse_object_file(read_file(path, kLargestFile).expose());
}

std::vector<fs::path> sorted_entries(const fs::path& folder) {
  std::error_code error;
  std::vector<fs::path> entries(fs::directory_iterator(folder, error), {});
  if (error) throw std::system_error(error, "cannot read " + folder.string());
  std::ranges::sort(entries);
  return entries;
}

SourceToken read_token(const fs::path& folder) {
  const Attributes stored = read_object_file(folder / kTokenFile);
  SourceToken token{.folder = folder,
                    .label = std::string(text_of(stored.bytes(kTokenLabel))),
                    .serial = std::string(text_of(stored.bytes(kTokenSerial))),
                    .so_pin_blob = to_bytes(stored.bytes(kSoPinBlob)),
                    .user_pin_blob = to_bytes(stored.bytes(kUserPinBlob))};
  token.label.erase(token.label.find_last_not_of(std::string_view(" \0", 2)) + 1);
  if (token.serial.size() != kSerialSize || !from_hex(token.serial) || token.so_pin_blob.empty()) {
    throw std::runtime_error("its serial number or SO PIN is missing");
  }
  const char* digits = token.serial.data();
  std::from_chars(digits + kSerialSize / 2, digits + kSerialSize, token.slot_id, 16);
  token.slot_id &= 0x7fffffff;
  return token;
}

std::optional<SourceToken> token_in(const fs::path& folder) {
  try {
    if (!fs::is_directory(folder) || folder.filename() == "lost+found") return std::nullopt;
    if (fs::exists(folder / kTokenFile)) return read_token(folder);
    if (!fs::exists(folder / "sqlite3.db")) return std::nullopt;
    throw std::runtime_error("it uses SoftHSM's db backend, and only the file backend can be read");
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(
        fmt::format("cannot read the token in {}: {}", folder.string(), error.what()));
  }
}

bool is_unset(const Attribute& attribute) {
  switch (attribute.kind()) {
    case Kind::bytes:
      return attribute.bytes().empty();
    case Kind::mechanisms:
      return attribute.mechanisms().empty();
    case Kind::attributes:
      return attribute.attributes().size() == 0;
    default:
      return attribute.number() == 0;
  }
}

bool is_asymmetric(const Attributes& object) {
  const auto object_class = object.number(CKA_CLASS);
  return object_class == CKO_PRIVATE_KEY || object_class == CKO_PUBLIC_KEY;
}

// SoftHSM stores every attribute that it knows, set or not.
Attributes as_template(Attributes stored) {
  // Records are in order of type, so a file that is cut between two has lost this late one.
  if (!stored.has(CKA_CLASS) || !stored.has(CKA_MODIFIABLE)) {
    throw std::runtime_error("the file is cut short or was never finished");
  }
  if (is_asymmetric(stored) && stored.number(CKA_KEY_TYPE) == CKK_EC_EDWARDS) {
    // It has no key type of their own for X25519 and X448.
    const Curve curve = from_ec_params(stored.required_bytes(CKA_EC_PARAMS));
    stored.set_number(CKA_KEY_TYPE, to_pkcs11(curve_info(curve).type));
  }
  const Schema& schema = Schema::of(stored);
  Attributes wanted;
  for (const Attribute& attribute : stored) {
    const Rule* rule = schema.find(attribute.type());
    const bool keeps_empty =
        rule != nullptr && (rule->supply == Supply::optional || rule->supply == Supply::required ||
                            rule->supply == Supply::by_token);
    const bool is_derived = std::ranges::count(kDerivedSizes, attribute.type()) != 0;
    if (!is_derived && (keeps_empty || !is_unset(attribute))) wanted.set(attribute);
  }
  complete_template(wanted, Origin::migrated, false);
  return wanted;
}

PublicKey checked_key_in(const Attributes& object) {
  return object.number(CKA_CLASS) == CKO_PRIVATE_KEY
             ? checked_key_pair(key_pair_in(object)).public_key
             : checked_public_key(public_key_in(object));
}

struct Half {
  SourceObject* object;
  PublicKey key;
};

// Nearly any scalar is a valid key, so only its public half shows that one has been damaged.
void check_pair(const std::vector<Half>& halves) {
  if (halves.size() != 2) return;
  const Half& a = halves.front();
  const Half& b = halves.back();
  const bool is_pair =
      a.object->attributes.number(CKA_CLASS) != b.object->attributes.number(CKA_CLASS) &&
      a.key.type == b.key.type && a.key.curve == b.key.curve;
  if (!is_pair || a.key == b.key) return;
  const bool is_a_public = a.object->attributes.number(CKA_CLASS) == CKO_PUBLIC_KEY;
  (is_a_public ? a : b).object->problem =
      fmt::format("it is not the public half of {}, which has its ID; one of them may be damaged",
                  (is_a_public ? b : a).object->file);
}

}  // namespace

std::vector<SourceToken> find_tokens(const fs::path& folder) {
  if (auto token = token_in(folder)) return {std::move(*token)};
  std::vector<SourceToken> tokens;
  for (const fs::path& entry : sorted_entries(folder)) {
    if (auto token = token_in(entry)) tokens.push_back(std::move(*token));
  }
  if (tokens.empty()) {
    throw std::runtime_error(folder.string() +
                             " holds no SoftHSM token; give the directories.tokendir of "
                             "softhsm2.conf, often /var/lib/softhsm/tokens");
  }
  std::ranges::stable_sort(tokens, {}, &SourceToken::label);
  return tokens;
}

std::vector<SourceObject> read_objects(const SourceToken& token, const SecretBytes& token_key) {
  std::vector<SourceObject> objects;
  for (const fs::path& path : sorted_entries(token.folder)) {
    if (path.extension() == ".object" && path.filename() != kTokenFile) {
      objects.push_back({.file = path.filename()});
    }
  }
  std::map<std::string, std::vector<Half>> by_id;
  for (SourceObject& object : objects) {
    try {
      object.attributes = decrypted(read_object_file(token.folder / object.file), token_key);
      object.attributes = as_template(object.attributes);
      if (object.attributes.number(CKA_CLASS) == CKO_SECRET_KEY &&
          !object.attributes.has(CKA_VALUE)) {
        throw std::runtime_error("it has no value: SoftHSM leaves such keys when making one fails");
      }
      if (!is_asymmetric(object.attributes)) continue;
      PublicKey key = checked_key_in(object.attributes);
      const std::string id(text_of(object.attributes.bytes(CKA_ID)));
      if (!id.empty()) by_id[id].push_back({&object, std::move(key)});
    } catch (const std::runtime_error& error) {
      object.problem = error.what();
    }
  }
  for (const auto& [id, halves] : by_id) check_pair(halves);
  return objects;
}

}  // namespace qhsm::cli::softhsm
