#include "tpm/root.hpp"

#include <chrono>
#include <thread>

#include "base/log.hpp"
#include "tpm/protection.hpp"

namespace qhsm::tpm {
namespace {

constexpr int kMaxAttempts = 10;
// Until then, a full TPM is taken to be in use by another program.
constexpr int kAttemptsBeforeClearing = 5;
constexpr std::chrono::milliseconds kPause(100);

// Where operating systems keep a storage root.
constexpr TPM2_HANDLE kPersistentRoots[] = {0x81000001, 0x81000002};

// The TCG's template. NODA keeps the root usable while the chip is locked out.
TPMT_PUBLIC root_template() {
  return object_template(TPM2_ALG_ECC, kBornInTpm | TPMA_OBJECT_USERWITHAUTH | TPMA_OBJECT_NODA |
                                           TPMA_OBJECT_RESTRICTED | TPMA_OBJECT_DECRYPT);
}

bool follows_template(const LoadedObject& object) {
  TPMT_PUBLIC expected = root_template();
  expected.unique = object.public_area.unique;
  return object.public_area.type == expected.type && name_of(expected) == object.name;
}

std::optional<LoadedObject> persistent_root(Chip& chip, auto is_wanted) {
  for (const TPM2_HANDLE handle : kPersistentRoots) {
    std::optional<LoadedObject> object = persistent_object(chip, handle);
    if (object && is_wanted(*object)) return object;
  }
  return std::nullopt;
}

// A derived root comes first: unlike a persistent one, nobody can evict it.
LoadedObject offered_root(Chip& chip) {
  if (auto root = primary_object(chip, TPM2_RH_OWNER, root_template())) return std::move(*root);
  if (auto root = persistent_root(chip, follows_template)) return std::move(*root);
  fail(CKR_DEVICE_ERROR,
       "the TPM has an owner password and no P-256 storage root at 0x81000001 or 0x81000002: its "
       "owner must put one there");
}

// A persistent root comes first: a chip takes long to derive one.
LoadedObject pinned_root(Chip& chip, ByteView pinned) {
  const auto is_pinned = [&](const LoadedObject& key) { return same_bytes(key.name, pinned); };
  if (auto root = persistent_root(chip, is_pinned)) return std::move(*root);
  LoadedObject root = offered_root(chip);
  require(is_pinned(root), CKR_DEVICE_ERROR,
          "this is another TPM, or it has been cleared: reseal with the recovery key");
  return root;
}

// With no resource manager, what a killed process had loaded stays until the next boot. It is our
// turn at the TPM, so objects under our root are such leftovers.
void flush_leftover_objects(Chip& chip, ByteView root_name) {
  const auto under = [](ByteView parent, ByteView name) {
    return concat({name.first(sizeof(TPM2_ALG_ID)), sha256({parent, name})});
  };
  for (const TPM2_HANDLE handle : chip.handles(TPM2_TRANSIENT_FIRST)) {
    TPM2B_NAME name{};
    TPM2B_NAME path{};
    chip.call(Tss2_Sys_ReadPublic, handle, nullptr, nullptr, &name, &path, nullptr);
    if (name.size != root_name.size() || name.size < sizeof(TPM2_ALG_ID)) continue;
    const Bytes child_path = under(under(word(TPM2_RH_OWNER), root_name), view_of(name));
    if (same_bytes(view_of(name), root_name) || same_bytes(view_of(path), child_path)) {
      chip.flush(handle);
    }
  }
}

void make_room(Chip& chip, ByteView root_name, const Refusal& refusal) {
  log(Severity::warning, "the TPM is full: flushing what an ended program left in it");
  flush_leftover_objects(chip, root_name);
  if (!refusal.is(TPM2_RC_SESSION_MEMORY)) return;
  // A session does not tell whose it is.
  for (const TPM2_HANDLE handle : chip.handles(TPM2_LOADED_SESSION_FIRST)) chip.flush(handle);
}

}  // namespace

void with_root(const Address& address, ByteView pinned, const RootWork& work) {
  Chip chip(address);
  for (int attempt = 1;; ++attempt) {
    try {
      work(chip, pinned.empty() ? offered_root(chip) : pinned_root(chip, pinned));
      return;
    } catch (const Refusal& refusal) {
      if (attempt == kMaxAttempts) throw;
      if (refusal.is(TPM2_RC_PCR_CHANGED)) continue;
      if (!refusal.is(TPM2_RC_OBJECT_MEMORY) && !refusal.is(TPM2_RC_SESSION_MEMORY)) throw;
      if (attempt < kAttemptsBeforeClearing) {
        std::this_thread::sleep_for(kPause);
      } else {
        make_room(chip, pinned, refusal);
      }
    }
  }
}

}  // namespace qhsm::tpm
