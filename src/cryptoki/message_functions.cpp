// PKCS#11 3.0's message-based encryption and signatures. A failure ends only its own message.
#include "cryptoki/arguments.hpp"
#include "cryptoki/functions_v3.hpp"
#include "cryptoki/library.hpp"

using namespace qhsm;
using namespace qhsm::cryptoki;

namespace {

using Where = std::source_location;

// A signature mechanism that has been accepted once, kept for the messages to come.
class SavedMechanism {
 public:
  explicit SavedMechanism(const CK_MECHANISM& given)
      : type_(given.mechanism),
        parameter_(to_bytes(bytes_at(given.pParameter, given.ulParameterLen))) {
    if (const auto* eddsa = with_context()) {
      context_ = to_bytes(bytes_at(eddsa->pContextData, eddsa->ulContextDataLen));
    }
  }

  CK_MECHANISM get() {
    if (auto* eddsa = with_context()) eddsa->pContextData = context_.data();
    return {type_, parameter_.data(), parameter_.size()};
  }

 private:
  // The only signature parameter that holds a pointer.
  CK_EDDSA_PARAMS* with_context() {
    return type_ == CKM_EDDSA ? reinterpret_cast<CK_EDDSA_PARAMS*>(parameter_.data()) : nullptr;
  }

  CK_MECHANISM_TYPE type_;
  Bytes parameter_;
  Bytes context_;
};

void start_cipher(Activity& activity, const CK_MECHANISM& how, std::shared_ptr<const Key> key) {
  activity.cipher = begin_messages(activity.use, how, std::move(key));
}

void start_signatures(Activity& activity, const CK_MECHANISM& how, std::shared_ptr<const Key> key) {
  begin_operation(activity.use, how, key);
  activity.next_message = [use = activity.use, saved = SavedMechanism(how),
                           with = std::move(key)]() mutable {
    return begin_operation(use, saved.get(), with);
  };
}

CK_RV begin(CK_SESSION_HANDLE handle, Use use, CK_MECHANISM* mechanism, CK_OBJECT_HANDLE key,
            Where at = Where::current()) {
  const auto start = use == kMessageSign || use == kMessageVerify ? start_signatures : start_cipher;
  return in_operation(
      handle, [&](Session& session) { session.begin(use, mechanism, key, start); }, at);
}

CK_RV end(CK_SESSION_HANDLE handle, Use use, Where at = Where::current()) {
  return in_operation(handle, [&](Session& session) { session.active(use).end(); }, at);
}

// `body` gets the activity.
CK_RV in_activity(CK_SESSION_HANDLE handle, Use use, auto body, Where at = Where::current()) {
  const auto checked = [&](Session& session) {
    Activity& activity = session.active(use);
    activity.permit.check(session.token());
    return body(activity);
  };
  return in_operation(handle, checked, at);
}

struct Span {
  void* first;
  CK_ULONG size;
  MutableBytes checked() const { return bytes_at(first, size); }
};

CK_RV whole_message(CK_SESSION_HANDLE handle, Use use, Span parameter, Span associated, Span input,
                    CK_BYTE* result, CK_ULONG* result_size, Where at = Where::current()) {
  const auto body = [&](Activity& activity) {
    Output out = output_at(result, result_size);
    activity.cipher->whole(parameter.checked(), associated.checked(), input.checked(), out);
    return out.rv();
  };
  return in_activity(handle, use, body, at);
}

CK_RV begin_message(CK_SESSION_HANDLE handle, Use use, Span parameter, Span associated,
                    Where at = Where::current()) {
  const auto body = [&](Activity& activity) {
    activity.cipher->begin(parameter.checked(), associated.checked());
  };
  return in_activity(handle, use, body, at);
}

CK_RV next_part(CK_SESSION_HANDLE handle, Use use, Span parameter, Span input, CK_BYTE* result,
                CK_ULONG* result_size, CK_FLAGS flags, Where at = Where::current()) {
  const auto body = [&](Activity& activity) {
    Output out = output_at(result, result_size);
    activity.cipher->next(parameter.checked(), input.checked(), (flags & CKF_END_OF_MESSAGE) != 0,
                          out);
    return out.rv();
  };
  return in_activity(handle, use, body, at);
}

std::unique_ptr<Operation> new_message(Activity& activity, Span parameter) {
  require(parameter.checked().empty(), CKR_MECHANISM_PARAM_INVALID,
          "no signature mechanism has a parameter for each message");
  require(!activity.operation, CKR_OPERATION_ACTIVE, "a message is in progress");
  return activity.next_message();
}

// The caller puts it back if the message goes on.
std::unique_ptr<Operation> take_message(Activity& activity) {
  require(activity.operation != nullptr, CKR_OPERATION_NOT_INITIALIZED, "no message has begun");
  return std::move(activity.operation);
}

CK_RV begin_signature(CK_SESSION_HANDLE handle, Use use, Span parameter,
                      Where at = Where::current()) {
  const auto body = [&](Activity& activity) {
    activity.operation = new_message(activity, parameter);
  };
  return in_activity(handle, use, body, at);
}

}  // namespace

CK_RV C_SignMessage(CK_SESSION_HANDLE handle, void* parameter, CK_ULONG parameter_size,
                    CK_BYTE* data, CK_ULONG size, CK_BYTE* signature, CK_ULONG* signature_size) {
  return in_activity(handle, kMessageSign, [&](Activity& activity) {
    Output out = output_at(signature, signature_size);
    new_message(activity, {parameter, parameter_size})->finish(bytes_at(data, size), out);
    if (out.delivered()) activity.permit.signed_message();
    return out.rv();
  });
}

CK_RV C_SignMessageNext(CK_SESSION_HANDLE handle, void* /*parameter*/, CK_ULONG /*parameter_size*/,
                        CK_BYTE* part, CK_ULONG size, CK_BYTE* signature,
                        CK_ULONG* signature_size) {
  return in_activity(handle, kMessageSign, [&](Activity& activity) -> CK_RV {
    std::unique_ptr<Operation> message = take_message(activity);
    if (signature_size == nullptr) {
      message->absorb(bytes_at(part, size));
      activity.operation = std::move(message);
      return CKR_OK;
    }
    Output out = output_at(signature, signature_size);
    message->finish(bytes_at(part, size), out);
    if (out.delivered()) {
      activity.permit.signed_message();
    } else {
      activity.operation = std::move(message);
    }
    return out.rv();
  });
}

CK_RV C_VerifyMessage(CK_SESSION_HANDLE handle, void* parameter, CK_ULONG parameter_size,
                      CK_BYTE* data, CK_ULONG size, CK_BYTE* signature, CK_ULONG signature_size) {
  return in_activity(handle, kMessageVerify, [&](Activity& activity) {
    return verdict(new_message(activity, {parameter, parameter_size})
                       ->verify(bytes_at(data, size), bytes_at(signature, signature_size)));
  });
}

CK_RV C_VerifyMessageNext(CK_SESSION_HANDLE handle, void* /*parameter*/,
                          CK_ULONG /*parameter_size*/, CK_BYTE* part, CK_ULONG size,
                          CK_BYTE* signature, CK_ULONG signature_size) {
  return in_activity(handle, kMessageVerify, [&](Activity& activity) -> CK_RV {
    std::unique_ptr<Operation> message = take_message(activity);
    if (signature != nullptr) {
      return verdict(message->verify(bytes_at(part, size), bytes_at(signature, signature_size)));
    }
    message->absorb(bytes_at(part, size));
    activity.operation = std::move(message);
    return CKR_OK;
  });
}

CK_RV C_MessageEncryptInit(CK_SESSION_HANDLE handle, CK_MECHANISM* mechanism,
                           CK_OBJECT_HANDLE key) {
  return begin(handle, kMessageEncrypt, mechanism, key);
}

CK_RV C_EncryptMessage(CK_SESSION_HANDLE handle, void* parameter, CK_ULONG parameter_size,
                       CK_BYTE* associated, CK_ULONG associated_size, CK_BYTE* in, CK_ULONG in_size,
                       CK_BYTE* out, CK_ULONG* out_size) {
  return whole_message(handle, kMessageEncrypt, {parameter, parameter_size},
                       {associated, associated_size}, {in, in_size}, out, out_size);
}

CK_RV C_EncryptMessageBegin(CK_SESSION_HANDLE handle, void* parameter, CK_ULONG parameter_size,
                            CK_BYTE* associated, CK_ULONG associated_size) {
  return begin_message(handle, kMessageEncrypt, {parameter, parameter_size},
                       {associated, associated_size});
}

CK_RV C_EncryptMessageNext(CK_SESSION_HANDLE handle, void* parameter, CK_ULONG parameter_size,
                           CK_BYTE* in, CK_ULONG in_size, CK_BYTE* out, CK_ULONG* out_size,
                           CK_FLAGS flags) {
  return next_part(handle, kMessageEncrypt, {parameter, parameter_size}, {in, in_size}, out,
                   out_size, flags);
}

CK_RV C_MessageEncryptFinal(CK_SESSION_HANDLE handle) { return end(handle, kMessageEncrypt); }

CK_RV C_MessageDecryptInit(CK_SESSION_HANDLE handle, CK_MECHANISM* mechanism,
                           CK_OBJECT_HANDLE key) {
  return begin(handle, kMessageDecrypt, mechanism, key);
}

CK_RV C_DecryptMessage(CK_SESSION_HANDLE handle, void* parameter, CK_ULONG parameter_size,
                       CK_BYTE* associated, CK_ULONG associated_size, CK_BYTE* in, CK_ULONG in_size,
                       CK_BYTE* out, CK_ULONG* out_size) {
  return whole_message(handle, kMessageDecrypt, {parameter, parameter_size},
                       {associated, associated_size}, {in, in_size}, out, out_size);
}

CK_RV C_DecryptMessageBegin(CK_SESSION_HANDLE handle, void* parameter, CK_ULONG parameter_size,
                            CK_BYTE* associated, CK_ULONG associated_size) {
  return begin_message(handle, kMessageDecrypt, {parameter, parameter_size},
                       {associated, associated_size});
}

CK_RV C_DecryptMessageNext(CK_SESSION_HANDLE handle, void* parameter, CK_ULONG parameter_size,
                           CK_BYTE* in, CK_ULONG in_size, CK_BYTE* out, CK_ULONG* out_size,
                           CK_FLAGS flags) {
  return next_part(handle, kMessageDecrypt, {parameter, parameter_size}, {in, in_size}, out,
                   out_size, flags);
}

CK_RV C_MessageDecryptFinal(CK_SESSION_HANDLE handle) { return end(handle, kMessageDecrypt); }

CK_RV C_MessageSignInit(CK_SESSION_HANDLE handle, CK_MECHANISM* mechanism, CK_OBJECT_HANDLE key) {
  return begin(handle, kMessageSign, mechanism, key);
}

CK_RV C_SignMessageBegin(CK_SESSION_HANDLE handle, void* parameter, CK_ULONG parameter_size) {
  return begin_signature(handle, kMessageSign, {parameter, parameter_size});
}

CK_RV C_MessageSignFinal(CK_SESSION_HANDLE handle) { return end(handle, kMessageSign); }

CK_RV C_MessageVerifyInit(CK_SESSION_HANDLE handle, CK_MECHANISM* mechanism, CK_OBJECT_HANDLE key) {
  return begin(handle, kMessageVerify, mechanism, key);
}

CK_RV C_VerifyMessageBegin(CK_SESSION_HANDLE handle, void* parameter, CK_ULONG parameter_size) {
  return begin_signature(handle, kMessageVerify, {parameter, parameter_size});
}

CK_RV C_MessageVerifyFinal(CK_SESSION_HANDLE handle) { return end(handle, kMessageVerify); }
