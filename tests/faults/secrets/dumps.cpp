#include "dumps.hpp"

#include <fcntl.h>
#include <malloc.h>
#include <sodium/crypto_pwhash_argon2id.h>
#include <sqlite3.h>

#include <bit>
#include <cstring>
#include <fstream>
#include <set>

#include "base/owned.hpp"
#include "crypto/bignum.hpp"
#include "crypto/hash.hpp"
#include "store/header_block.hpp"
#include "support/process.hpp"
#include "support/temp_dir.hpp"

namespace qhsm::test {
namespace {

constexpr std::size_t kPageSize = 4096;
// Two digits of this length make one piece, since one would turn up by chance.
constexpr std::size_t kShortDigitBits = 28;

std::uint64_t word_at(const void* place) {
  std::uint64_t word = 0;
  std::memcpy(&word, place, sizeof word);
  return word;
}

std::uint64_t bits_at(const Number& number, std::size_t first, std::size_t count) {
  std::uint64_t bits = 0;
  for (std::size_t i = 0; i < count; ++i) bits |= std::uint64_t{number.bit(first + i)} << i;
  return bits;
}

store::HeaderBlock read_header(const std::string& path) {
  sqlite3* opened = nullptr;
  sqlite3_open_v2(path.c_str(), &opened, SQLITE_OPEN_READONLY, nullptr);
  const Owned<sqlite3, sqlite3_close> database(opened);
  sqlite3_busy_timeout(opened, 60'000);
  sqlite3_stmt* row = nullptr;
  sqlite3_prepare_v2(opened, "SELECT block FROM header", -1, &row, nullptr);
  const Owned<sqlite3_stmt, sqlite3_finalize> query(row);
  if (sqlite3_step(row) != SQLITE_ROW) throw std::runtime_error("no header in " + path);
  const auto* block = static_cast<const std::uint8_t*>(sqlite3_column_blob(row, 0));
  return store::decode_header({block, std::size_t(sqlite3_column_bytes(row, 0))}).value();
}

}  // namespace

// Large blocks must go back to the kernel, or the next test's child would inherit them.
Dumps::Dumps() { mallopt(M_MMAP_THRESHOLD, 1 << 18); }

// Stops at what cannot be read, as secret memory cannot. Pages overlap by a word.
void Dumps::add(int file, std::uint64_t start, std::uint64_t end, const std::string& origin) {
  constexpr std::size_t kChunk = 32 * kPageSize;
  const std::string zeros(kPageSize + 8, 0);
  std::string buffer(kChunk + 8, 0);
  std::pmr::string page;
  for (; start < end; start += kChunk) {
    const ssize_t size =
        pread(file, buffer.data(), std::min<std::uint64_t>(buffer.size(), end - start),
              static_cast<off_t>(start));
    if (size <= 0) return;
    const std::string_view chunk(buffer.data(), size);
    for (std::size_t at = 0; at < std::min(chunk.size(), kChunk); at += kPageSize) {
      const std::string_view content = chunk.substr(at, zeros.size());
      if (content != zeros) pages_.try_emplace(page = content, origin);
    }
  }
}

void Dumps::read_memory(pid_t process, const std::string& step) {
  const std::string folder = "/proc/" + std::to_string(process);
  const FileDescriptor memory(open((folder + "/mem").c_str(), O_RDONLY | O_CLOEXEC));
  if (!memory) throw std::runtime_error("cannot open " + folder + "/mem");
  std::ifstream maps(folder + "/maps");
  for (std::string line; std::getline(maps, line);) {
    char* rest = nullptr;
    const std::uint64_t start = std::strtoull(line.c_str(), &rest, 16);
    const std::uint64_t end = std::strtoull(rest + 1, &rest, 16);
    if (rest[2] != 'w') continue;
    add(memory.get(), start, end, step + ", in '" + line.substr(line.rfind(' ') + 1) + "'");
  }
}

void Dumps::read_core(pid_t process) {
  const TempDir folder;
  run_ok({"gcore", "-o", folder / "core", std::to_string(process)});
  const std::string path = folder / ("core." + std::to_string(process));
  const FileDescriptor core(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  add(core.get(), 0, std::filesystem::file_size(path), "the core dump");
}

void Secrets::add_piece(std::uint64_t piece, const std::string& name) {
  // Text, counters and addresses must not match the short end of a number.
  if (piece >> 48 != 0 && std::popcount(piece) >= 12) pieces_.try_emplace(piece, name);
}

void Secrets::add(const std::string& name, ByteView secret) {
  // An RSA share is padded with zeros, and a piece that is mostly those is found by chance.
  secret = without_leading_zeros(secret);
  for (std::size_t at = 0; at + 8 <= secret.size(); ++at) {
    const std::uint64_t piece = word_at(&secret[at]), reversed = __builtin_bswap64(piece);
    for (const std::uint64_t form : {piece, reversed, std::rotl(reversed, 32),
                                     piece ^ 0x3636363636363636, piece ^ 0x5c5c5c5c5c5c5c5c}) {
      add_piece(form, name);
    }
  }
  const Number number = Number::from_bytes(secret);
  for (std::size_t bit = 0; bit < 8 * secret.size(); ++bit) {
    if (bit % 52 == 0) add_piece(bits_at(number, bit, 52), name);
    if (bit % kShortDigitBits == 0) add_piece(bits_at(number, bit, 2 * kShortDigitBits), name);
  }
}

void Secrets::add(const std::string& name, const KeyPair& pair) {
  add(name, pair.secret.expose());
  if (pair.public_key.curve == Curve::ed25519) {
    add(name + ", expanded", digest_of(Hash::sha512, pair.secret.expose()));
  }
  if (pair.public_key.curve == Curve::ed448) {
    Bytes expanded(114);
    shake256(pair.secret.expose(), expanded);
    add(name + ", expanded", expanded);
  }
  if (pair.public_key.type != KeyType::rsa) return;
  add(name + ", padding key", padding_key_of(pair).expose());
  for (const SecretBytes* part : {&pair.dp, &pair.dq, &pair.qinv}) {
    add(name + ", CRT", part->expose());
  }
  for (const SecretBytes* part : {&pair.p, &pair.q}) {
    const Modulus prime(part->expose());
    add(name + ", prime", part->expose());
    add(name + ", R^2", prime.r_squared().to_public_bytes());
    add(name + ", -1/p", Number::of(prime.negated_inverse()).to_public_bytes());
  }
}

void Secrets::add_store_keys(const std::string& path, store::Role role, ByteView pin) {
  const store::HeaderBlock header = read_header(path);
  const store::RoleSlot& slot = header.slot(role);
  const store::RoleKeys keys = store::unlock_role(header.id, slot, {role, pin});
  Bytes stretched(store::kKeySize);
  require(crypto_pwhash_argon2id(
              stretched.data(), stretched.size(), reinterpret_cast<const char*>(pin.data()),
              pin.size(), slot.salt.data(), slot.cost.passes,
              std::size_t{slot.cost.memory_mib} << 20, crypto_pwhash_argon2id_ALG_ARGON2ID13) == 0,
          CKR_HOST_MEMORY, "Argon2id failed");
  add("the PIN", pin);
  add("the stretched PIN", stretched);
  add("the role's keys", keys.secrets.open().expose());
  add("the master key",
      store::open_master_key(slot, keys, store::master_key_context(header)).value().expose());
  add("the master key's subkeys", store::open_header(header, keys).open().expose());
}

std::string Secrets::found_in(const Dumps& dumps) const {
  // Spares nearly all of the slow look-ups.
  std::vector<bool> possible(1 << 24);
  for (const auto& [piece, name] : pieces_) possible[piece % (1 << 24)] = true;

  std::set<std::string> finds;
  for (const auto& [page, origin] : dumps.pages()) {
    const auto look_up = [&, &origin = origin](std::uint64_t piece) {
      const auto known = possible[piece % (1 << 24)] ? pieces_.find(piece) : pieces_.end();
      if (known != pieces_.end()) {
        finds.insert(known->second + ": after " + std::string(origin) + "\n");
      }
    };
    for (std::size_t at = 0; at + 8 <= page.size(); ++at) {
      const std::uint64_t word = word_at(&page[at]);
      look_up(word);
      if (word >> kShortDigitBits != 0) continue;
      for (const std::size_t next : {at + 8, at + 16}) {  // One stream, or two.
        if (next + 8 <= page.size()) look_up(word | word_at(&page[next]) << kShortDigitBits);
      }
    }
  }
  std::string report;
  for (const std::string& find : finds) report += find;
  return report;
}

}  // namespace qhsm::test
