#include "crypto/openssl.hpp"

#include <openssl/err.h>

#include <atomic>

#include "crypto/hedge_provider.hpp"

namespace qhsm {
namespace {

// A list that only grows, so that finding needs no lock. Two threads may add the same key.
template <class Key, class Value>
class MadeOnce {
 public:
  const Value* find(const auto& key, auto make) {
    for (const Node* node = head_; node != nullptr; node = node->next) {
      if (node->key == key) return node->value;
    }
    const Value* value = make();
    auto* node = new Node{Key(key), value, head_};
    while (!head_.compare_exchange_weak(node->next, node)) {
    }
    return value;
  }

 private:
  struct Node {
    Key key;
    const Value* value;
    const Node* next;
  };
  std::atomic<const Node*> head_ = nullptr;
};

}  // namespace

OSSL_LIB_CTX* library_context() {
  static OSSL_LIB_CTX* const context = [] {
    const ErrorMark mark;
    OSSL_LIB_CTX* made = check(OSSL_LIB_CTX_new(), "making a library context");
    load_providers(made);
    return made;
  }();
  return context;
}

ErrorMark::ErrorMark() { ERR_set_mark(); }
ErrorMark::~ErrorMark() { ERR_pop_to_mark(); }

void fail_openssl(const char* what) {
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  throw Error(CKR_FUNCTION_FAILED, std::string("OpenSSL failed: ") + what + ": " +
                                       (reason != nullptr ? reason : "no reason given"));
}

const EVP_CIPHER* fetch_cipher(std::string_view name) {
  static constinit MadeOnce<std::string, EVP_CIPHER> fetched;
  return fetched.find(name, [&] {
    const ErrorMark mark;
    const std::string text(name);
    return check(EVP_CIPHER_fetch(library_context(), text.c_str(), nullptr), text.c_str());
  });
}

const EC_GROUP* ec_group(int nid) {
  static constinit MadeOnce<int, EC_GROUP> groups;
  return groups.find(nid, [&] {
    const ErrorMark mark;
    const EC_GROUP* group = EC_GROUP_new_by_curve_name_ex(library_context(), nullptr, nid);
    require(group != nullptr, CKR_CURVE_NOT_SUPPORTED, "this system's OpenSSL lacks the curve");
    return group;
  });
}

BignumContext new_bignum_context() {
  return BignumContext(check(BN_CTX_new_ex(library_context()), "BN_CTX_new_ex"));
}

Bignum new_bignum() { return Bignum(check(BN_new(), "BN_new")); }

Bignum to_bignum(ByteView big_endian) {
  return Bignum(check(BN_bin2bn(big_endian.data(), static_cast<int>(big_endian.size()), nullptr),
                      "BN_bin2bn"));
}

Bytes to_bytes(const BIGNUM& number) {
  Bytes bytes(static_cast<std::size_t>(BN_num_bytes(&number)));
  BN_bn2bin(&number, bytes.data());
  return bytes;
}

}  // namespace qhsm
