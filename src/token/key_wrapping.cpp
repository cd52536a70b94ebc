// C_WrapKey and C_UnwrapKey.
#include "mechanism/mechanisms.hpp"
#include "object/key_attributes.hpp"
#include "token/drafts.hpp"
#include "token/keys.hpp"

namespace qhsm {
namespace {

KeyPair unwrapped_pair(ByteView pkcs8) try { return from_pkcs8(pkcs8); } catch (const Error&) {
  // One answer for every fault, so that the codes tell nothing about the plaintext.
  fail(CKR_WRAPPED_KEY_INVALID, "the wrapped data is not a supported private key");
}

}  // namespace

Bytes wrap_key(Token& token, const CK_MECHANISM& mechanism, CK_OBJECT_HANDLE wrapping,
               CK_OBJECT_HANDLE wrapped) {
  const auto wrapper = usable_key(token, wrapping, CKA_WRAP, mechanism.mechanism);
  const auto object = required_object(token, wrapped, CKR_KEY_HANDLE_INVALID);
  const Attributes& key = object->attributes;
  const CK_OBJECT_CLASS object_class = object->object_class();
  require(is_key(object_class), CKR_KEY_HANDLE_INVALID, "the object is not a key");
  require(holds_secret(object_class), CKR_KEY_NOT_WRAPPABLE, "public keys are not wrapped");
  require(key.flag(CKA_EXTRACTABLE), CKR_KEY_UNEXTRACTABLE, "the key is not extractable");
  // Before login, nothing proves that a stored key is the one that the SO trusted.
  const bool is_trusted = wrapper->attributes.flag(CKA_TRUSTED) && token.role();
  require(is_trusted || !key.flag(CKA_WRAP_WITH_TRUSTED), CKR_KEY_NOT_WRAPPABLE,
          "only a trusted key may wrap this one");
  require(key.matches(template_in(*wrapper, CKA_WRAP_TEMPLATE)), CKR_KEY_HANDLE_INVALID,
          "the key does not match the wrapping key's CKA_WRAP_TEMPLATE");
  check_material(token, object->key);
  const SecretBytes content =
      object->key.private_part ? to_pkcs8(object->key.private_part->reveal()) : object->material();
  return wrap_key(mechanism, key_of(wrapper), object_class, content.expose());
}

CK_OBJECT_HANDLE unwrap_key(const Caller& caller, const CK_MECHANISM& mechanism,
                            CK_OBJECT_HANDLE unwrapping, ByteView wrapped, Attributes given) {
  const auto unwrapper = key_for_one_step(caller.token, unwrapping, CKA_UNWRAP, mechanism);
  given.agree_all(template_in(*unwrapper, CKA_UNWRAP_TEMPLATE));
  const CK_OBJECT_CLASS object_class = given.required_number(CKA_CLASS);
  require(holds_secret(object_class), CKR_TEMPLATE_INCONSISTENT,
          "only secret and private keys are unwrapped");
  Attributes key = admitted_template(caller, std::move(given), Origin::computed);
  if (object_class == CKO_SECRET_KEY) {
    const std::optional<std::size_t> size = wanted_size(key, CKR_TEMPLATE_INCONSISTENT);
    SecretBytes value = unwrap_key(mechanism, key_of(unwrapper), wrapped, size);
    return add_object(caller,
                      secret_key_draft(std::move(key), std::move(value), CKR_WRAPPED_KEY_INVALID));
  }
  const KeyPair pair =
      unwrapped_pair(unwrap_key(mechanism, key_of(unwrapper), wrapped, std::nullopt).expose());
  agree_number(key, CKA_KEY_TYPE, to_pkcs11(pair.public_key.type));
  return add_object(caller, imported_key_draft(caller.token, std::move(key), pair));
}

}  // namespace qhsm
