// Wrapping is encryption in one part, with its own rules for lengths and its own return codes.
#include <sodium/utils.h>

#include "base/error.hpp"
#include "mechanism/request.hpp"

namespace qhsm {
namespace {

// Above the largest key, wrapped.
constexpr std::size_t kMaxWrappedSize = std::size_t{128} << 10;

CK_RV code_for_keys(CK_RV rv) {
  switch (rv) {
    case CKR_DATA_LEN_RANGE:
      return CKR_KEY_SIZE_RANGE;
    case CKR_ENCRYPTED_DATA_LEN_RANGE:
      return CKR_WRAPPED_KEY_LEN_RANGE;
    case CKR_ENCRYPTED_DATA_INVALID:
      return CKR_WRAPPED_KEY_INVALID;
    default:
      return rv;
  }
}

SecretBytes run_whole(Operation& operation, ByteView input) try {
  CK_ULONG size = 0;
  Output query(nullptr, size);
  operation.finish(input, query);
  // Never empty, since a null buffer would be another query.
  SecretBytes result(size + 1);
  Output out(result.expose_for_write().data(), size);
  operation.finish(input, out);
  result.resize(size);
  return result;
} catch (const Error& error) {
  throw Error(code_for_keys(error.rv()), error.what());
}

std::size_t filled_size(const Mechanism& mechanism, std::size_t size) {
  const auto unit_for = mechanism.scheme->wrap_unit;
  const std::size_t unit = unit_for != nullptr ? unit_for(mechanism.key) : 1;
  return (size + unit - 1) / unit * unit;
}

}  // namespace

Bytes wrap_key(const CK_MECHANISM& mechanism, std::shared_ptr<const Key> wrapping,
               CK_OBJECT_CLASS content_class, ByteView content) {
  const Request request = checked_request(CKF_WRAP, mechanism, std::move(wrapping));
  const Scheme& scheme = *request.mechanism.scheme;
  const auto operation = scheme.begin(request);
  require(content_class == CKO_SECRET_KEY || scheme.wraps_private_keys, CKR_KEY_NOT_WRAPPABLE,
          "the mechanism wraps only secret keys; CKM_RSA_AES_KEY_WRAP wraps private keys too");
  SecretBytes filled(content);
  filled.resize(filled_size(request.mechanism, content.size()));
  return to_bytes(run_whole(*operation, filled.expose()).expose());
}

SecretBytes unwrap_key(const CK_MECHANISM& mechanism, std::shared_ptr<const Key> unwrapping,
                       ByteView wrapped, std::optional<std::size_t> size) {
  Request request = checked_request(CKF_UNWRAP, mechanism, std::move(unwrapping));
  request.new_key_size = size;
  const auto operation = request.mechanism.scheme->begin(request);
  require(!wrapped.empty() && wrapped.size() <= kMaxWrappedSize, CKR_WRAPPED_KEY_LEN_RANGE,
          "the wrapped key is empty or longer than 128 KiB");
  SecretBytes content = run_whole(*operation, wrapped);
  if (!size) return content;

  // Only the filling may be cut off: a caller could guess a key's first bytes one at a time.
  require(*size <= content.size() && filled_size(request.mechanism, *size) == content.size(),
          CKR_WRAPPED_KEY_LEN_RANGE, "the wrapped key does not have the length asked for");
  const ByteView filling = content.expose().subspan(*size);
  require(sodium_is_zero(filling.data(), filling.size()) == 1, CKR_WRAPPED_KEY_LEN_RANGE,
          "the wrapped key does not have the length asked for");
  content.resize(*size);
  return content;
}

}  // namespace qhsm
