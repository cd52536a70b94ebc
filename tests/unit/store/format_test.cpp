// Reads a store as docs/store-format.md says, with OpenSSL in place of Nettle and of our own
// hashes, and opens the samples that earlier releases wrote.
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <sodium.h>

#include <algorithm>

#include "base/cbor.hpp"
#include "base/owned.hpp"
#include "fixture.hpp"
#include "store/schema.hpp"

namespace qhsm::store::test {
namespace {

using Text = std::string;

Text u64(std::uint64_t number) {
  Text text;
  for (int shift = 56; shift >= 0; shift -= 8) text += static_cast<char>(number >> shift);
  return text;
}

std::uint8_t* out(Text& text) { return reinterpret_cast<std::uint8_t*>(text.data()); }
const std::uint8_t* in(const Text& text) { return bytes_of(text).data(); }
Text next_bytes(CborReader& reader) { return Text(text_of(reader.bytes())); }

Text kdf(const Text& key, const std::vector<Text>& inputs, std::size_t size) {
  Text result;
  while (result.size() < size) {
    Text message = u64(result.size() / 64);
    for (const Text& input : inputs) message += u64(input.size()) + input;
    Text block(64, 0);
    HMAC(EVP_sha512(), key.data(), static_cast<int>(key.size()), in(message), message.size(),
         out(block), nullptr);
    result += block;
  }
  return result.substr(0, size);
}

std::optional<Text> unseal(const Text& key, const Text& context, Text sealed) {
  const Owned<EVP_CIPHER, EVP_CIPHER_free> siv(EVP_CIPHER_fetch(nullptr, "AES-256-SIV", nullptr));
  const Owned<EVP_CIPHER_CTX, EVP_CIPHER_CTX_free> state(EVP_CIPHER_CTX_new());
  Text plain(sealed.size() - 32, 0);
  int size = 0;
  const auto feed = [&](std::uint8_t* to, const Text& from) {
    return EVP_DecryptUpdate(state.get(), to, &size, in(from), static_cast<int>(from.size())) == 1;
  };
  const bool valid =
      EVP_DecryptInit_ex2(state.get(), siv.get(), in(key), nullptr, nullptr) == 1 &&
      EVP_CIPHER_CTX_ctrl(state.get(), EVP_CTRL_AEAD_SET_TAG, 16, &sealed[16]) == 1 &&
      feed(nullptr, context) && feed(nullptr, sealed.substr(0, 16)) &&
      feed(out(plain), sealed.substr(32));
  return valid ? std::optional(plain) : std::nullopt;
}

struct Opened {
  std::uint64_t generation = 0;
  Text master_key;
  Text role_keys;
  Text subkeys;
};

Opened open_as_user(const std::string& path) {
  const Text block = value_of_sql(path, "SELECT block FROM header");
  CborReader header(bytes_of(block));
  header.array_of(6);
  const Text id = next_bytes(header);
  header.array_of(10);
  for (const char type : std::string_view("bbnbbnnnnn")) {
    type == 'b' ? header.bytes().size() : header.uint();
  }
  Opened opened{header.uint()};
  header.uint();
  CborWriter context;
  context.array(2 + 2 * header.array()).bytes(bytes_of(id)).uint(opened.generation);
  struct Slot {
    std::uint64_t role, memory, passes;
    Text salt, guard, public_key, wrapped, sealed, mac;
  };
  std::vector<Slot> slots;
  for (int i = 0; i < 3; ++i) {
    header.array_of(9);
    slots.push_back({header.uint(), header.uint(), header.uint(), next_bytes(header),
                     next_bytes(header), next_bytes(header), next_bytes(header), next_bytes(header),
                     next_bytes(header)});
    context.uint(slots.back().role).bytes(bytes_of(slots.back().public_key));
  }
  const Slot& user = slots[0];
  const Text roles(text_of(context.view()));

  const Text pin(text_of(kUser.pin));
  Text stretched(32, 0);
  EXPECT_EQ(crypto_pwhash(out(stretched), 32, pin.data(), pin.size(), in(user.salt), user.passes,
                          user.memory << 20, crypto_pwhash_ALG_ARGON2ID13),
            0);
  opened.role_keys =
      unseal(kdf(stretched, {"wrap", id, u64(0), ""}, 64), user.public_key, user.wrapped).value();
  const Text sender = user.sealed.substr(0, 32);
  Text shared(32, 0);
  EXPECT_EQ(crypto_scalarmult(out(shared), in(opened.role_keys), in(sender)), 0);
  opened.master_key =
      unseal(kdf(shared, {"seal", sender, user.public_key}, 64), roles, user.sealed.substr(32))
          .value();
  EXPECT_EQ(kdf(opened.role_keys.substr(32), {"master key", opened.master_key, roles}, 32),
            user.mac);
  opened.subkeys = kdf(opened.master_key, {"subkeys", id, u64(opened.generation)}, 128);
  return opened;
}

Text column(const std::string& path, const Opened& opened, const char* name, RecordId id) {
  return value_of_sql(path, Text("SELECT ") + name + " FROM records_" +
                                (opened.generation % 2 == 0 ? "even" : "odd") +
                                " WHERE id = " + std::to_string(id));
}

std::optional<Item> open_private(const std::string& path, const Opened& file, const Text& subkeys,
                                 RecordId id) {
  const Text stored = column(path, file, "entry", id);
  CborReader entry(bytes_of(stored));
  entry.array_of(4);
  const std::uint64_t kind = entry.uint();
  const Text name = u64(id) + u64(kind << 56 | entry.uint());
  const auto plain = unseal(subkeys, "b" + name, column(path, file, "body", id));
  if (!plain) return std::nullopt;
  CborReader body(bytes_of(*plain));
  body.array_of(2);
  return item_of({.is_private = true,
                  .attributes = SecretBytes(body.bytes()),
                  .secret = SecretBytes(body.bytes())});
}

using Format = StoreTest;

TEST_F(Format, NothingPrivateIsInTheFile) {
  store.login(kUser);
  const Item key{"private-label", "private-value", "secret-material"};
  const RecordId id = insert(store, key);
  insert(store, {"public-label", "public-value", "more-material", false});
  store.write([](Transaction& tx) { tx.audit({.action = "use", .detail = "audit-detail"}); });
  const Opened opened = open_as_user(path);
  EXPECT_EQ(open_private(path, opened, opened.subkeys, id), key);
  const Text file = read_file(path);
  EXPECT_NE(file.find("public-value"), Text::npos);
  for (const Text& hidden :
       {key.name, key.value, Text("material"), Text("audit-detail"), Text("vault's"),
        Text(text_of(kUser.pin)), opened.master_key, opened.role_keys.substr(0, 32),
        opened.role_keys.substr(32), opened.subkeys.substr(0, 32)}) {
    EXPECT_EQ(file.find(hidden), Text::npos);
  }
}

// What the old key could open is what was sealed under it, so none of that may be left anywhere:
// not in a free page, nor in the unused part of a page.
TEST_F(Format, AfterRotationTheOldMasterKeyOpensNothing) {
  store.login(kUser);
  std::mt19937 random(3);
  std::vector<Text> old_ciphertext;
  std::vector<RecordId> ids;
  const Opened old = open_as_user(path);
  for (int step = 0; step < 120; ++step) {
    const Item item{"key", "x", Text(1 + random() % (step % 4 == 0 ? 9000 : 900), 's')};
    if (step % 3 != 2) ids.push_back(insert(store, item));
    const RecordId id = step % 3 != 2 ? ids.back() : ids[random() % ids.size()];
    if (step % 3 == 2) update(store, id, item);
    for (const Text& sealed :
         {column(path, old, "body", id), value_of_sql(path, "SELECT manifest FROM state")}) {
      for (std::size_t at = 0; at + 16 <= sealed.size(); at += 250) {
        old_ciphertext.push_back(sealed.substr(at, 16));
      }
    }
  }
  for (int step = 0; step < 20; ++step) {
    erase(store, ids[step]);
    ids.erase(ids.begin() + step);
  }
  const Text header = value_of_sql(path, "SELECT block FROM header");
  old_ciphertext.push_back(header.substr(header.size() - 40, 16));
  const auto pieces_in_file = [&] {
    const Text file = read_file(path);
    return std::ranges::count_if(old_ciphertext, [&](const Text& piece) {
      return ::memmem(file.data(), file.size(), piece.data(), piece.size()) != nullptr;
    });
  };
  EXPECT_GT(pieces_in_file(), 100);
  store.rotate();
  EXPECT_EQ(pieces_in_file(), 0);
  const Opened now = open_as_user(path);
  for (const RecordId id : ids) {
    EXPECT_FALSE(open_private(path, now, old.subkeys, id));
    EXPECT_TRUE(open_private(path, now, now.subkeys, id));
  }
}

// The samples are never written again. A new format adds its own, with the same content.
class Sample : public testing::TestWithParam<std::uint64_t> {
 protected:
  Text sample(const char* extension) const {
    return qhsm::test::required_env("QHSM_TEST_SOURCE") + "/tests/unit/store/samples/format-" +
           std::to_string(GetParam()) + extension;
  }

  void expect_whole() {
    const Items items = {{3, {"key", "sign", "key bytes"}},
                         {4, {"certificate", "der", "", false}},
                         {5, {"aes", "encrypt", "aes bytes", false}},
                         {6, {"empty", "", ""}},
                         {8, {"unvouched", "der", "", false}}};
    Store store(path);
    EXPECT_EQ(static_cast<Profile>(store.header()), cheap_store().profile);
    const Text recovery_key = read_file(sample(".recovery-key"));
    for (const Credential& credential : {kUser, kSo, {Role::recovery, bytes_of(recovery_key)}}) {
      store.login(credential);
      EXPECT_EQ(items_of(store), items);
      EXPECT_EQ(ids_named(store, "key"), std::vector<RecordId>{3});
      // Its entry has only the first hash of each term.
      EXPECT_FALSE(store.find(terms({"key"})).matches.at(0).is_certain);
      EXPECT_FALSE(store.read(8)->authenticated);
      EXPECT_EQ(text_of(store.load_vault().expose()), "the vault's content");
      EXPECT_EQ(damage_in(store.check()), "");
      EXPECT_TRUE(store.read_audit_log(0, [](const AuditEntry&) {}).problems.empty());
      store.rotate();
    }
  }

  const TempDir dir;
  const Text path = dir / "token.db";
};

TEST_P(Sample, StoreOpens) {
  write_file(path, read_file(sample(".db")));
  expect_whole();
}

TEST_P(Sample, BackupRestores) {
  Store::restore(sample(".backup"), path, kUser);
  expect_whole();
}

INSTANTIATE_TEST_SUITE_P(EveryFormat, Sample, testing::Range<std::uint64_t>(1, kFormat + 1));

}  // namespace
}  // namespace qhsm::store::test
