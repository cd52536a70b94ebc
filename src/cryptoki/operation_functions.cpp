// Digests, encryption and signatures, in one part and in many.
#include "base/owned.hpp"
#include "crypto/hash.hpp"
#include "cryptoki/arguments.hpp"
#include "cryptoki/library.hpp"
#include "object/templates.hpp"
#include "token/keys.hpp"

using namespace qhsm;
using namespace qhsm::cryptoki;

namespace {

using Where = std::source_location;

// One call on an operation. Any failure ends the operation; only a length query or a short buffer
// lets the caller repeat the call (section 5.2).
class Step {
 public:
  Step(Session& session, Use use) : activity_(session.active(use)), ending_(End{&activity_}) {
    activity_.permit.check(session.token());
  }

  Operation* operator->() const { return activity_.operation.get(); }

  void expect_no_parts() const {
    require(!activity_.has_parts, CKR_OPERATION_ACTIVE,
            "an operation in parts ends with its Final");
  }
  void carry_on(bool took_part = true) {
    activity_.has_parts |= took_part;
    ending_.cancel();
  }
  CK_RV finish(ByteView last, Output out) {
    activity_.operation->finish(last, out);
    if (!out.delivered()) carry_on(false);
    return out.rv();
  }

 private:
  struct End {
    Activity* activity;
    void operator()() const { activity->end(); }
  };
  Activity& activity_;
  OnExit<End> ending_;
};

CK_RV begin(CK_SESSION_HANDLE handle, Use use, CK_MECHANISM* mechanism, CK_OBJECT_HANDLE key,
            Where at = Where::current()) {
  const auto start = [](Activity& activity, const CK_MECHANISM& how,
                        std::shared_ptr<const Key> with) {
    activity.operation = begin_operation(activity.use, how, std::move(with));
  };
  return in_operation(
      handle, [&](Session& session) { session.begin(use, mechanism, key, start); }, at);
}

CK_RV whole(CK_SESSION_HANDLE handle, Use use, CK_BYTE* data, CK_ULONG size, CK_BYTE* result,
            CK_ULONG* result_size, Where at = Where::current()) {
  const auto body = [&](Session& session) {
    Step step(session, use);
    step.expect_no_parts();
    return step.finish(bytes_at(data, size), output_at(result, result_size));
  };
  return in_operation(handle, body, at);
}

CK_RV absorb(CK_SESSION_HANDLE handle, Use use, CK_BYTE* part, CK_ULONG size,
             Where at = Where::current()) {
  const auto body = [&](Session& session) {
    Step step(session, use);
    step->absorb(bytes_at(part, size));
    step.carry_on();
  };
  return in_operation(handle, body, at);
}

// With a `second` use, that operation absorbs the plaintext.
CK_RV update(CK_SESSION_HANDLE handle, Use use, std::optional<Use> second, CK_BYTE* part,
             CK_ULONG size, CK_BYTE* result, CK_ULONG* result_size, Where at = Where::current()) {
  const auto body = [&](Session& session) {
    if (second) session.active(*second);
    Step step(session, use);
    std::optional<Step> other;
    if (second) other.emplace(session, *second);
    const ByteView input = bytes_at(part, size);
    Output out = output_at(result, result_size);
    // Encryption in place overwrites its plaintext, which is absorbed only once it is delivered.
    const SecretBytes plaintext(other && use == kEncrypt ? input : ByteView());
    step->update(input, out);
    if (other && out.delivered()) {
      (*other)->absorb(use == kEncrypt ? plaintext.expose() : ByteView(result, *result_size));
    }
    if (other) other->carry_on(out.delivered());
    step.carry_on(out.delivered());
    return out.rv();
  };
  return in_operation(handle, body, at);
}

CK_RV finish(CK_SESSION_HANDLE handle, Use use, CK_BYTE* result, CK_ULONG* size,
             Where at = Where::current()) {
  const auto body = [&](Session& session) {
    Step step(session, use);
    return step.finish({}, output_at(result, size));
  };
  return in_operation(handle, body, at);
}

}  // namespace

CK_RV C_DigestKey(CK_SESSION_HANDLE handle, CK_OBJECT_HANDLE key) {
  return in_operation(handle, [&](Session& session) {
    Step step(session, kDigest);
    const auto object = required_object(session.token(), key, CKR_KEY_HANDLE_INVALID);
    require(is_key(object->object_class()), CKR_KEY_HANDLE_INVALID, "the object is not a key");
    require(object->object_class() == CKO_SECRET_KEY, CKR_KEY_INDIGESTIBLE, "it is no secret key");
    // HMAC replaces a key longer than a block by its hash, so that digest would be the key.
    require(object->key.secret.size() <= block_size(Hash::sha256) ||
                reveals_secrets(object->attributes),
            CKR_KEY_INDIGESTIBLE, "a protected key of over 64 bytes is not digested");
    step->absorb(object->material().expose());
    step.carry_on();
  });
}

CK_RV C_Verify(CK_SESSION_HANDLE handle, CK_BYTE* data, CK_ULONG size, CK_BYTE* signature,
               CK_ULONG signature_size) {
  return in_operation(handle, [&](Session& session) {
    const Step step(session, kVerify);
    step.expect_no_parts();
    return verdict(step->verify(bytes_at(data, size), bytes_at(signature, signature_size)));
  });
}

CK_RV C_VerifyFinal(CK_SESSION_HANDLE handle, CK_BYTE* signature, CK_ULONG size) {
  return in_operation(handle, [&](Session& session) {
    const Step step(session, kVerify);
    return verdict(step->verify({}, bytes_at(signature, size)));
  });
}

CK_RV C_DigestInit(CK_SESSION_HANDLE handle, CK_MECHANISM* mechanism) {
  return begin(handle, kDigest, mechanism, CK_INVALID_HANDLE);
}

CK_RV C_Digest(CK_SESSION_HANDLE handle, CK_BYTE* in, CK_ULONG in_size, CK_BYTE* out,
               CK_ULONG* out_size) {
  return whole(handle, kDigest, in, in_size, out, out_size);
}

CK_RV C_DigestUpdate(CK_SESSION_HANDLE handle, CK_BYTE* part, CK_ULONG size) {
  return absorb(handle, kDigest, part, size);
}

CK_RV C_DigestFinal(CK_SESSION_HANDLE handle, CK_BYTE* out, CK_ULONG* size) {
  return finish(handle, kDigest, out, size);
}

CK_RV C_EncryptInit(CK_SESSION_HANDLE handle, CK_MECHANISM* mechanism, CK_OBJECT_HANDLE key) {
  return begin(handle, kEncrypt, mechanism, key);
}

CK_RV C_Encrypt(CK_SESSION_HANDLE handle, CK_BYTE* in, CK_ULONG in_size, CK_BYTE* out,
                CK_ULONG* out_size) {
  return whole(handle, kEncrypt, in, in_size, out, out_size);
}

CK_RV C_EncryptUpdate(CK_SESSION_HANDLE handle, CK_BYTE* in, CK_ULONG in_size, CK_BYTE* out,
                      CK_ULONG* out_size) {
  return update(handle, kEncrypt, {}, in, in_size, out, out_size);
}

CK_RV C_EncryptFinal(CK_SESSION_HANDLE handle, CK_BYTE* out, CK_ULONG* size) {
  return finish(handle, kEncrypt, out, size);
}

CK_RV C_DecryptInit(CK_SESSION_HANDLE handle, CK_MECHANISM* mechanism, CK_OBJECT_HANDLE key) {
  return begin(handle, kDecrypt, mechanism, key);
}

CK_RV C_Decrypt(CK_SESSION_HANDLE handle, CK_BYTE* in, CK_ULONG in_size, CK_BYTE* out,
                CK_ULONG* out_size) {
  return whole(handle, kDecrypt, in, in_size, out, out_size);
}

CK_RV C_DecryptUpdate(CK_SESSION_HANDLE handle, CK_BYTE* in, CK_ULONG in_size, CK_BYTE* out,
                      CK_ULONG* out_size) {
  return update(handle, kDecrypt, {}, in, in_size, out, out_size);
}

CK_RV C_DecryptFinal(CK_SESSION_HANDLE handle, CK_BYTE* out, CK_ULONG* size) {
  return finish(handle, kDecrypt, out, size);
}

CK_RV C_SignInit(CK_SESSION_HANDLE handle, CK_MECHANISM* mechanism, CK_OBJECT_HANDLE key) {
  return begin(handle, kSign, mechanism, key);
}

CK_RV C_Sign(CK_SESSION_HANDLE handle, CK_BYTE* in, CK_ULONG in_size, CK_BYTE* out,
             CK_ULONG* out_size) {
  return whole(handle, kSign, in, in_size, out, out_size);
}

CK_RV C_SignUpdate(CK_SESSION_HANDLE handle, CK_BYTE* part, CK_ULONG size) {
  return absorb(handle, kSign, part, size);
}

CK_RV C_SignFinal(CK_SESSION_HANDLE handle, CK_BYTE* out, CK_ULONG* size) {
  return finish(handle, kSign, out, size);
}

CK_RV C_VerifyInit(CK_SESSION_HANDLE handle, CK_MECHANISM* mechanism, CK_OBJECT_HANDLE key) {
  return begin(handle, kVerify, mechanism, key);
}

CK_RV C_VerifyUpdate(CK_SESSION_HANDLE handle, CK_BYTE* part, CK_ULONG size) {
  return absorb(handle, kVerify, part, size);
}

CK_RV C_SignRecoverInit(CK_SESSION_HANDLE handle, CK_MECHANISM* mechanism, CK_OBJECT_HANDLE key) {
  return begin(handle, kSignRecover, mechanism, key);
}

CK_RV C_SignRecover(CK_SESSION_HANDLE handle, CK_BYTE* in, CK_ULONG in_size, CK_BYTE* out,
                    CK_ULONG* out_size) {
  return whole(handle, kSignRecover, in, in_size, out, out_size);
}

CK_RV C_VerifyRecoverInit(CK_SESSION_HANDLE handle, CK_MECHANISM* mechanism, CK_OBJECT_HANDLE key) {
  return begin(handle, kVerifyRecover, mechanism, key);
}

CK_RV C_VerifyRecover(CK_SESSION_HANDLE handle, CK_BYTE* in, CK_ULONG in_size, CK_BYTE* out,
                      CK_ULONG* out_size) {
  return whole(handle, kVerifyRecover, in, in_size, out, out_size);
}

CK_RV C_DigestEncryptUpdate(CK_SESSION_HANDLE handle, CK_BYTE* in, CK_ULONG in_size, CK_BYTE* out,
                            CK_ULONG* out_size) {
  return update(handle, kEncrypt, kDigest, in, in_size, out, out_size);
}

CK_RV C_DecryptDigestUpdate(CK_SESSION_HANDLE handle, CK_BYTE* in, CK_ULONG in_size, CK_BYTE* out,
                            CK_ULONG* out_size) {
  return update(handle, kDecrypt, kDigest, in, in_size, out, out_size);
}

CK_RV C_SignEncryptUpdate(CK_SESSION_HANDLE handle, CK_BYTE* in, CK_ULONG in_size, CK_BYTE* out,
                          CK_ULONG* out_size) {
  return update(handle, kEncrypt, kSign, in, in_size, out, out_size);
}

CK_RV C_DecryptVerifyUpdate(CK_SESSION_HANDLE handle, CK_BYTE* in, CK_ULONG in_size, CK_BYTE* out,
                            CK_ULONG* out_size) {
  return update(handle, kDecrypt, kVerify, in, in_size, out, out_size);
}
