// Hands each request to its mechanism's scheme.
#include "mechanism/mechanisms.hpp"

#include "mechanism/parameter.hpp"
#include "mechanism/request.hpp"
#include "object/secret_key_types.hpp"

namespace qhsm {
namespace {

[[noreturn]] void no_such_call() {
  fail(CKR_FUNCTION_NOT_SUPPORTED, "the operation in progress has no such call");
}

// Before any memory is set aside for it.
void require_key_size(std::size_t size) {
  require(secret_key_type(CKK_GENERIC_SECRET).allows(size), CKR_KEY_SIZE_RANGE,
          "a secret key has from 1 to 65,536 bytes");
}

}  // namespace

void Operation::absorb(ByteView /*part*/) { no_such_call(); }
void Operation::update(ByteView /*part*/, Output& /*out*/) { no_such_call(); }
void Operation::finish(ByteView /*last*/, Output& /*out*/) { no_such_call(); }
bool Operation::verify(ByteView /*last*/, ByteView /*signature*/) { no_such_call(); }

std::unique_ptr<Operation> begin_operation(CK_FLAGS use, const CK_MECHANISM& mechanism,
                                           std::shared_ptr<const Key> key) {
  const Request request = checked_request(use, mechanism, std::move(key));
  return request.mechanism.scheme->begin(request);
}

std::unique_ptr<MessageCipher> begin_messages(CK_FLAGS use, const CK_MECHANISM& mechanism,
                                              std::shared_ptr<const Key> key) {
  const Request request = checked_request(use, mechanism, std::move(key));
  return request.mechanism.scheme->begin_messages(request);
}

Product product_of(CK_FLAGS use, const CK_MECHANISM& mechanism) {
  CK_MECHANISM meant = mechanism;
  // GnuTLS names the signature mechanism when it makes an Ed25519 key.
  if (meant.mechanism == CKM_EDDSA) meant.mechanism = CKM_EC_EDWARDS_KEY_PAIR_GEN;
  const Request request = checked_request(use, meant, nullptr);
  const Mechanism& row = request.mechanism;
  if (row.key == kAnySecret) return {row.scheme->makes, std::nullopt};
  require_no_parameter(request.parameter);
  return {row.scheme->makes, row.key};
}

SecretBytes generate_secret(const CK_MECHANISM& mechanism, std::size_t size) {
  Request request = checked_request(CKF_GENERATE, mechanism, nullptr);
  const Scheme& scheme = *request.mechanism.scheme;
  require(scheme.generate != nullptr, CKR_MECHANISM_INVALID, "the mechanism makes no secret key");
  require_key_size(size);
  request.new_key_size = size;
  return scheme.generate(request);
}

Derived derive_secret(const CK_MECHANISM& mechanism, std::shared_ptr<const Key> base,
                      std::optional<std::size_t> size, const KeyLookup& lookup) {
  Request request = checked_request(CKF_DERIVE, mechanism, std::move(base));
  if (size) require_key_size(*size);
  request.new_key_size = size;
  request.lookup = &lookup;
  return request.mechanism.scheme->derive(request);
}

}  // namespace qhsm
