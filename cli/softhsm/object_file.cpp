#include "softhsm/object_file.hpp"

#include <fmt/core.h>

#include <limits>

#include "crypto/openssl.hpp"

namespace qhsm::cli::softhsm {
namespace {

constexpr std::size_t kIntegerSize = 8;
constexpr std::size_t kBlockSize = 16;
constexpr std::size_t kKeySize = 32;
constexpr std::size_t kSaltSize = 8;
constexpr std::size_t kPinBlobSize = 72;
constexpr unsigned kLeastHashes = 1500;
constexpr std::string_view kKeyPrefix = "RJR";
constexpr std::size_t kMostAttributes = 1000;

enum StoredKind : std::uint64_t { kBoolean = 1, kNumber, kBytes, kTemplate, kMechanisms };

class Cursor {
 public:
  explicit Cursor(ByteView content) : rest_(content) {}

  bool at_end() const { return rest_.empty(); }

  ByteView take(std::uint64_t size) {
    if (size > rest_.size()) throw std::runtime_error("the file is cut short or damaged");
    const ByteView part = rest_.first(static_cast<std::size_t>(size));
    rest_ = rest_.subspan(part.size());
    return part;
  }

  std::uint64_t integer() {
    std::uint64_t number = 0;
    for (const std::uint8_t byte : take(kIntegerSize)) number = number << 8 | byte;
    return number;
  }

  // A 32-bit build writes "unavailable" as 32 ones.
  CK_ULONG number() {
    const std::uint64_t stored = integer();
    return stored == UINT32_MAX ? CK_UNAVAILABLE_INFORMATION : static_cast<CK_ULONG>(stored);
  }

 private:
  ByteView rest_;
};

Attributes read_records(Cursor in, bool is_nested);

Attribute read_record(Cursor& in, bool is_nested) {
  const auto type = static_cast<CK_ATTRIBUTE_TYPE>(in.integer());
  const std::uint64_t kind = in.integer();
  if (kind == kBoolean) return Attribute::of_flag(type, in.take(1).front() != 0);
  if (kind == kNumber) return Attribute::of_number(type, in.number());
  if (kind == kBytes) return Attribute::of_bytes(type, in.take(in.integer()));
  if (kind == kTemplate && !is_nested) {
    return Attribute::of_attributes(type, read_records(Cursor(in.take(in.integer())), true));
  }
  if (kind != kMechanisms) throw std::runtime_error("the file has a record of an unknown kind");
  std::vector<CK_MECHANISM_TYPE> mechanisms;
  for (std::uint64_t left = in.integer(); left > 0; --left) mechanisms.push_back(in.number());
  return Attribute::of_mechanisms(type, mechanisms);
}

Attributes read_records(Cursor in, bool is_nested) {
  Attributes attributes;
  for (std::size_t count = 0; !in.at_end(); ++count) {
    if (count == kMostAttributes) throw std::runtime_error("the file has too many records");
    attributes.set(read_record(in, is_nested));
  }
  return attributes;
}

// An IV, then AES-256-CBC with PKCS#7 padding.
std::optional<SecretBytes> decrypt(ByteView key, ByteView sealed) {
  if (sealed.size() < 2 * kBlockSize || sealed.size() % kBlockSize != 0) return std::nullopt;
  const ByteView ciphertext = sealed.subspan(kBlockSize);
  const CipherContext context(EVP_CIPHER_CTX_new());
  SecretBytes plain(sealed.size());
  std::uint8_t* out = plain.expose_for_write().data();
  int size = 0;
  int last = 0;
  check(EVP_DecryptInit_ex2(context.get(), fetch_cipher("AES-256-CBC"), key.data(), sealed.data(),
                            nullptr),
        "AES-CBC");
  check(EVP_DecryptUpdate(context.get(), out, &size, ciphertext.data(),
                          static_cast<int>(ciphertext.size())),
        "AES-CBC");
  if (EVP_DecryptFinal_ex(context.get(), out + size, &last) != 1) return std::nullopt;
  plain.resize(static_cast<std::size_t>(size) + static_cast<std::size_t>(last));
  return plain;
}

SecretBytes stretched(ByteView salt, ByteView pin) {
  SecretBytes state(salt);
  state.append(pin);
  for (unsigned left = kLeastHashes + salt.back(); left > 0; --left) {
    SecretBytes next(kKeySize);
    check(EVP_Digest(state.expose().data(), state.size(), next.expose_for_write().data(), nullptr,
                     EVP_sha256(), nullptr),
          "SHA-256");
    state = std::move(next);
  }
  return state;
}

bool is_clear_date(const Attribute& attribute) {
  return (attribute.type() == CKA_START_DATE || attribute.type() == CKA_END_DATE) &&
         attribute.bytes().size() == sizeof(CK_DATE);
}

}  // namespace

Attributes parse_object_file(ByteView content) {
  if (content.size() <= kIntegerSize) throw std::runtime_error("the file is empty");
  return read_records(Cursor(content.subspan(kIntegerSize)), false);
}

std::optional<SecretBytes> unlock(ByteView pin_blob, ByteView pin) {
  if (pin_blob.size() != kPinBlobSize) return std::nullopt;
  const auto plain =
      decrypt(stretched(pin_blob.first(kSaltSize), pin).expose(), pin_blob.subspan(kSaltSize));
  if (!plain || plain->size() != kKeyPrefix.size() + kKeySize ||
      !same_secret(plain->expose().first(kKeyPrefix.size()), bytes_of(kKeyPrefix))) {
    return std::nullopt;
  }
  return SecretBytes(plain->expose().last(kKeySize));
}

Attributes decrypted(const Attributes& stored, const SecretBytes& token_key) {
  Attributes clear = stored;
  if (!stored.flag(CKA_PRIVATE)) return clear;
  for (const Attribute& attribute : stored) {
    if (attribute.kind() != Kind::bytes || attribute.bytes().empty() || is_clear_date(attribute)) {
      continue;
    }
    const auto value = decrypt(token_key.expose(), attribute.bytes());
    if (!value) {
      throw std::runtime_error(fmt::format("attribute {:#x} does not decrypt", attribute.type()));
    }
    clear.set_bytes(attribute.type(), value->expose());
  }
  return clear;
}

}  // namespace qhsm::cli::softhsm
