#include "tpm/guard.hpp"

#include "crypto/wipe_scope.hpp"
#include "tpm/lockout.hpp"
#include "tpm/root.hpp"
#include "tpm/session.hpp"

namespace qhsm::tpm {
namespace {

constexpr std::uint64_t kBlobFormat = 1;

// Without USERWITHAUTH, the password alone opens nothing.
TPMT_PUBLIC sealed_template(const Settings& settings) {
  return object_template(
      TPM2_ALG_KEYEDHASH,
      kStaysInTpm | TPMA_OBJECT_ADMINWITHPOLICY | (settings.unattended ? TPMA_OBJECT_NODA : 0),
      sha256({pcr_policy(settings.pcrs), word(TPM2_CC_PolicyAuthValue)}));
}

StoredObject read_blob(ByteView blob) {
  CborReader in(blob);
  in.array_of(2);
  require(in.uint() == kBlobFormat, CKR_DEVICE_ERROR, "a sealed secret has an unknown format");
  StoredObject object = read_object(in);
  in.finish();
  return object;
}

void require_unchanged(const Pcrs& changed) {
  if (changed.empty()) return;
  throw Error(CKR_DEVICE_ERROR, "the boot state differs from the sealed one in " + named(changed) +
                                    ": boot into that state, or reseal with the recovery key");
}

SecretBytes unseal_object(Chip& chip, Session& session, const LoadedObject& sealed) {
  chip.call(Tss2_Sys_PolicyAuthValue, session.handle(), nullptr, nullptr);
  chip.call(Tss2_Sys_Unseal_Prepare, sealed.handle.get());
  try {
    session.execute(sealed, Conceal::response);
  } catch (const Refusal& refusal) {
    if (refusal.is(TPM2_RC_LOCKOUT)) throw Error(CKR_PIN_LOCKED, read_lockout(chip).describe());
    if (!refusal.is(TPM2_RC_AUTH_FAIL) && !refusal.is(TPM2_RC_BAD_AUTH)) throw;
    fail(CKR_PIN_INCORRECT, "the PIN is wrong");
  }
  Wiped<TPM2B_SENSITIVE_DATA> secret;
  chip.call(Tss2_Sys_Unseal_Complete, &secret);
  return SecretBytes(view_of(secret));
}

void add_lockout_facts(std::vector<Fact>& facts, const Lockout& lockout) {
  facts.push_back({"lockout", (lockout.active ? "error: " : "") + lockout.describe()});
  if (lockout.seconds_to_forget_one == 0) {
    facts.back().value = "warning: the TPM does not count wrong tries; see tpm2_dictionarylockout";
  }
  facts.push_back({"lockout_password", lockout.has_password
                                           ? "set"
                                           : "warning: not set, so anyone who can use the TPM can "
                                             "guess PINs freely; run tpm2_changeauth -c lockout"});
}

}  // namespace

Bytes Guard::seal(ByteView auth, ByteView secret) {
  const WipeScope wipe;
  const StoredObject sealed = from_tpm(settings_, [&](Chip& chip, const LoadedObject& root) {
    return create(chip, root, sealed_template(settings_), auth, secret);
  });
  CborWriter out;
  write(out.array(2).uint(kBlobFormat), sealed);
  return out.to_bytes();
}

SecretBytes Guard::unseal(ByteView auth, ByteView blob) {
  const WipeScope wipe;
  const StoredObject stored = read_blob(blob);
  return from_tpm(settings_, [&](Chip& chip, const LoadedObject& root) {
    const LoadedObject sealed = load(chip, root, stored);
    Session session(chip, root, TPM2_SE_POLICY, auth);
    require_unchanged(satisfy_pcr_policy(chip, session, settings_.pcrs));
    return unseal_object(chip, session, sealed);
  });
}

std::vector<Fact> Guard::facts() const {
  std::vector<Fact> facts = {{"tcti", settings_.tcti},
                             {"pcrs", to_text(without_values(settings_.pcrs))},
                             {"pcr_values", to_text(settings_.pcrs)}};
  try {
    with_root(settings_.address(), settings_.root_name, [&](Chip& chip, const LoadedObject&) {
      if (!settings_.unattended) add_lockout_facts(facts, read_lockout(chip));
      require_unchanged(differing(settings_.pcrs, current_values(chip, settings_.pcrs)));
    });
    facts.push_back({"tpm", "the same chip and boot state as when sealed"});
  } catch (const Error& error) {
    facts.push_back({"tpm", std::string("error: ") + error.what()});
  }
  return facts;
}

}  // namespace qhsm::tpm
