// Making keys, wrapping them, and random numbers.
#include "crypto/hedge.hpp"
#include "cryptoki/arguments.hpp"
#include "cryptoki/library.hpp"
#include "token/keys.hpp"

using namespace qhsm;
using namespace qhsm::cryptoki;

CK_RV C_GenerateKey(CK_SESSION_HANDLE handle, CK_MECHANISM* mechanism, CK_ATTRIBUTE* attributes,
                    CK_ULONG count, CK_OBJECT_HANDLE* out) {
  return in_session(handle, [&](Session& session) {
    CK_OBJECT_HANDLE& key = required(out);
    key = generate_key(session.caller(), required(mechanism), template_at(attributes, count));
  });
}

CK_RV C_GenerateKeyPair(CK_SESSION_HANDLE handle, CK_MECHANISM* mechanism,
                        CK_ATTRIBUTE* public_attributes, CK_ULONG public_count,
                        CK_ATTRIBUTE* private_attributes, CK_ULONG private_count,
                        CK_OBJECT_HANDLE* public_out, CK_OBJECT_HANDLE* private_out) {
  return in_session(handle, [&](Session& session) {
    CK_OBJECT_HANDLE& public_key = required(public_out);
    CK_OBJECT_HANDLE& private_key = required(private_out);
    const KeyPairHandles pair = generate_key_pair(session.caller(), required(mechanism),
                                                  template_at(public_attributes, public_count),
                                                  template_at(private_attributes, private_count));
    public_key = pair.public_key;
    private_key = pair.private_key;
  });
}

CK_RV C_WrapKey(CK_SESSION_HANDLE handle, CK_MECHANISM* mechanism, CK_OBJECT_HANDLE wrapping,
                CK_OBJECT_HANDLE key, CK_BYTE* wrapped, CK_ULONG* size) {
  return in_session(handle, [&](Session& session) {
    Output out = output_at(wrapped, size);
    out.write(wrap_key(session.token(), required(mechanism), wrapping, key));
    return out.rv();
  });
}

CK_RV C_UnwrapKey(CK_SESSION_HANDLE handle, CK_MECHANISM* mechanism, CK_OBJECT_HANDLE unwrapping,
                  CK_BYTE* wrapped, CK_ULONG size, CK_ATTRIBUTE* attributes, CK_ULONG count,
                  CK_OBJECT_HANDLE* out) {
  return in_session(handle, [&](Session& session) {
    CK_OBJECT_HANDLE& key = required(out);
    key = unwrap_key(session.caller(), required(mechanism), unwrapping, bytes_at(wrapped, size),
                     template_at(attributes, count));
  });
}

CK_RV C_DeriveKey(CK_SESSION_HANDLE handle, CK_MECHANISM* mechanism, CK_OBJECT_HANDLE base,
                  CK_ATTRIBUTE* attributes, CK_ULONG count, CK_OBJECT_HANDLE* out) {
  return in_session(handle, [&](Session& session) {
    CK_OBJECT_HANDLE& key = required(out);
    key = derive_key(session.caller(), required(mechanism), base, template_at(attributes, count));
  });
}

CK_RV C_SeedRandom(CK_SESSION_HANDLE handle, CK_BYTE* seed, CK_ULONG size) {
  return in_session(handle, [&](Session& session) {
    SecretArray<32> mixed;
    hedge("C_SeedRandom", session.seed.expose(), {bytes_at(seed, size)}, mixed.expose_for_write());
    session.seed = std::move(mixed);
  });
}

CK_RV C_GenerateRandom(CK_SESSION_HANDLE handle, CK_BYTE* random, CK_ULONG size) {
  return in_operation(handle, [&](Session& session) {
    hedge("C_GenerateRandom", session.seed.expose(), {}, bytes_at(random, size));
  });
}
