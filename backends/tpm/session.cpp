#include "tpm/session.hpp"

#include "crypto/hash.hpp"
#include "crypto/hedge.hpp"

namespace qhsm::tpm {
namespace {

using BufferGetter = TSS2_RC (*)(TSS2_SYS_CONTEXT*, std::size_t*, const std::uint8_t**);

ByteView buffer_in(Chip& chip, BufferGetter getter) {
  std::size_t size = 0;
  const std::uint8_t* data = nullptr;
  chip.call(getter, &size, &data);
  return {data, size};
}

}  // namespace

// The TPM drops a password's trailing zeros, and this does not. The HMACs still agree: the session
// key and the password fit in one block, to which HMAC pads its key with zeros.
Session::Session(Chip& chip, const LoadedObject& root, TPM2_SE type, ByteView password,
                 ByteView hedged_by)
    : chip_(chip), key_(kDigestSize) {
  require(password.size() <= kDigestSize, CKR_GENERAL_ERROR, "too long a password for the TPM");
  key_.append(password);
  const Seed salt = share_seed(public_key_of(root.public_area), "SECRET",
                               hedged_by.empty() ? password : hedged_by);
  renew_nonce();
  const TPMT_SYM_DEF cipher = {kAes128Cfb.algorithm, kAes128Cfb.keyBits, kAes128Cfb.mode};
  TPM2_HANDLE handle = 0;
  chip.call(Tss2_Sys_StartAuthSession, root.handle.get(), TPM2_RH_NULL, nullptr, &our_nonce_,
            &salt.encrypted, type, &cipher, TPM2_ALG_SHA256, &handle, &tpm_nonce_, nullptr);
  handle_.emplace(chip, handle);
  kdf_a(salt.value.expose(), "ATH", view_of(tpm_nonce_), view_of(our_nonce_),
        key_.expose_for_write().first(kDigestSize));
}

void Session::execute(const LoadedObject& object, Conceal conceal) {
  execute(object.name, conceal, std::array{this});
}

void Session::execute(const LoadedObject& object, Conceal conceal, const LoadedObject& other,
                      Session& second) {
  execute(concat({object.name, other.name}), conceal, std::array{this, &second});
}

// Only the first session encrypts, so no HMAC has to cover another session's nonce.
void Session::execute(ByteView names, Conceal conceal, std::span<Session* const> sessions) {
  for (Session* session : sessions) session->renew_nonce();
  if (conceal == Conceal::command) crypt_first_parameter(Direction::encrypt);

  std::array<std::uint8_t, sizeof(TPM2_CC)> code{};
  chip_.call(Tss2_Sys_GetCommandCode, code.data());
  const Bytes command_hash = sha256({code, names, buffer_in(chip_, Tss2_Sys_GetCpBuffer)});
  TSS2L_SYS_AUTH_COMMAND proofs{};
  for (const Session* session : sessions) {
    proofs.auths[proofs.count++] =
        session->authorise(command_hash, session == this ? conceal : Conceal::nothing);
  }
  chip_.call(Tss2_Sys_SetCmdAuths, &proofs);
  chip_.call(Tss2_Sys_Execute);

  TSS2L_SYS_AUTH_RESPONSE answers{};
  chip_.call(Tss2_Sys_GetRspAuths, &answers);
  const Bytes response_hash =
      sha256({word(TPM2_RC_SUCCESS), code, buffer_in(chip_, Tss2_Sys_GetRpBuffer)});
  for (std::size_t i = 0; i < sessions.size(); ++i) {
    sessions[i]->accept(response_hash, answers.auths[i]);
  }
  if (conceal == Conceal::response) crypt_first_parameter(Direction::decrypt);
}

// tpm2-tss names a parameter for what the TPM does to it.
void Session::crypt_first_parameter(Direction direction) {
  const bool outgoing = direction == Direction::encrypt;
  SecretBytes parameter(
      buffer_in(chip_, outgoing ? Tss2_Sys_GetDecryptParam : Tss2_Sys_GetEncryptParam));
  Digest key_and_iv;
  kdf_a(key_.expose(), "CFB", view_of(outgoing ? our_nonce_ : tpm_nonce_),
        view_of(outgoing ? tpm_nonce_ : our_nonce_), key_and_iv.expose_for_write());
  aes_cfb(direction, key_and_iv.expose(), parameter.expose_for_write());
  chip_.call(outgoing ? Tss2_Sys_SetDecryptParam : Tss2_Sys_SetEncryptParam, parameter.size(),
             parameter.expose().data());
}

TPMS_AUTH_COMMAND Session::authorise(ByteView command_hash, Conceal conceal) const {
  const auto attributes =
      static_cast<TPMA_SESSION>(static_cast<TPMA_SESSION>(conceal) | TPMA_SESSION_CONTINUESESSION);
  return {handle(), our_nonce_, attributes, tag(command_hash, our_nonce_, tpm_nonce_, attributes)};
}

void Session::accept(ByteView response_hash, const TPMS_AUTH_RESPONSE& response) {
  tpm_nonce_ = response.nonce;
  const TPM2B_AUTH expected =
      tag(response_hash, tpm_nonce_, our_nonce_, response.sessionAttributes);
  require(same_secret(view_of(expected), view_of(response.hmac)), CKR_DEVICE_ERROR,
          "a response was altered on its way from the TPM");
}

TPM2B_AUTH Session::tag(ByteView hash, const TPM2B_NONCE& newer, const TPM2B_NONCE& older,
                        TPMA_SESSION attributes) const {
  TPM2B_AUTH result{.size = kDigestSize};
  Hmac mac(Hash::sha256, key_.expose());
  mac.update(hash).update(view_of(newer)).update(view_of(older)).update({&attributes, 1});
  mac.finish(result.buffer);
  return result;
}

void Session::renew_nonce() {
  our_nonce_.size = kDigestSize;
  hedge("tpm nonce", key_.expose(), {view_of(tpm_nonce_)}, {our_nonce_.buffer, kDigestSize});
}

StoredObject create(Chip& chip, const LoadedObject& root, const TPMT_PUBLIC& wanted,
                    ByteView password, ByteView data) {
  Session session(chip, root, TPM2_SE_HMAC, {}, data.empty() ? password : data);
  Wiped<TPM2B_SENSITIVE_CREATE> secret;
  assign(secret.sensitive.userAuth, password);
  assign(secret.sensitive.data, data);
  const TPM2B_PUBLIC in{.publicArea = wanted};
  const TPML_PCR_SELECTION no_pcrs{};
  chip.call(Tss2_Sys_Create_Prepare, root.handle.get(), &secret, &in, nullptr, &no_pcrs);
  session.execute(root, Conceal::command);
  TPM2B_PRIVATE wrapped{};
  TPM2B_PUBLIC made{};
  chip.call(Tss2_Sys_Create_Complete, &wrapped, &made, nullptr, nullptr, nullptr);
  return {made.publicArea, to_bytes(view_of(wrapped))};
}

SecretBytes agree_in_tpm(Chip& chip, Session& session, const LoadedObject& key, ByteView point) {
  const TPM2B_ECC_POINT peer{.point = to_tpm_point(point)};
  chip.call(Tss2_Sys_ECDH_ZGen_Prepare, key.handle.get(), &peer);
  session.execute(key, Conceal::response);
  Wiped<TPM2B_ECC_POINT> product;
  chip.call(Tss2_Sys_ECDH_ZGen_Complete, &product);
  SecretBytes shared(kDigestSize);
  write_padded(view_of(product.point.x), shared.expose_for_write());
  return shared;
}

}  // namespace qhsm::tpm
