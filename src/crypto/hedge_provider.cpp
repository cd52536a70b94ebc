#include "crypto/hedge_provider.hpp"

#include <openssl/core_dispatch.h>
#include <openssl/core_names.h>
#include <openssl/provider.h>
#include <openssl/rand.h>

#include "crypto/hedge.hpp"
#include "crypto/openssl.hpp"

namespace qhsm {
namespace {

// The generator has no state, so it is always ready and needs no lock.
void* make(void*, void*, const OSSL_DISPATCH*) {
  static char nothing;
  return &nothing;
}
void release(void*) {}
int succeed(void*) { return 1; }
int instantiate(void*, unsigned, int, const unsigned char*, std::size_t, const OSSL_PARAM*) {
  return 1;
}

int generate(void*, unsigned char* out, std::size_t size, unsigned, int, const unsigned char* extra,
             std::size_t extra_size) noexcept {
  try {
    hedge("openssl", {}, {{extra, extra_size}}, {out, size});
    return 1;
  } catch (...) {
    return 0;
  }
}

int describe(void*, OSSL_PARAM* parameters) {
  const auto answer = [&](const char* name, int value) {
    OSSL_PARAM* parameter = OSSL_PARAM_locate(parameters, name);
    return parameter == nullptr || OSSL_PARAM_set_int(parameter, value) == 1;
  };
  return answer(OSSL_RAND_PARAM_STATE, EVP_RAND_STATE_READY) &&
         answer(OSSL_RAND_PARAM_STRENGTH, 256) && answer(OSSL_RAND_PARAM_MAX_REQUEST, 1 << 16);
}

OSSL_DISPATCH entry(int id, auto* function) { return {id, reinterpret_cast<void (*)()>(function)}; }

const OSSL_ALGORITHM* query(void*, int operation, int* no_cache) {
  static const OSSL_DISPATCH functions[] = {
      entry(OSSL_FUNC_RAND_NEWCTX, make),
      entry(OSSL_FUNC_RAND_FREECTX, release),
      entry(OSSL_FUNC_RAND_INSTANTIATE, instantiate),
      entry(OSSL_FUNC_RAND_UNINSTANTIATE, succeed),
      entry(OSSL_FUNC_RAND_GENERATE, generate),
      entry(OSSL_FUNC_RAND_ENABLE_LOCKING, succeed),
      entry(OSSL_FUNC_RAND_LOCK, succeed),
      entry(OSSL_FUNC_RAND_UNLOCK, release),
      entry(OSSL_FUNC_RAND_GET_CTX_PARAMS, describe),
      {},
  };
  static const OSSL_ALGORITHM generators[] = {{"HEDGE", "provider=qhsm", functions, nullptr}, {}};
  *no_cache = 0;
  return operation == OSSL_OP_RAND ? generators : nullptr;
}

int start(const OSSL_CORE_HANDLE*, const OSSL_DISPATCH*, const OSSL_DISPATCH** out, void** state) {
  static const OSSL_DISPATCH functions[] = {entry(OSSL_FUNC_PROVIDER_QUERY_OPERATION, query), {}};
  *out = functions;
  *state = nullptr;
  return 1;
}

}  // namespace

void load_providers(OSSL_LIB_CTX* context) {
  check(OSSL_PROVIDER_load(context, "default"), "loading the default provider");
  check(OSSL_PROVIDER_add_builtin(context, "qhsm", start), "adding the hedge");
  check(OSSL_PROVIDER_load(context, "qhsm"), "loading the hedge");
  check(RAND_set_DRBG_type(context, "HEDGE", "provider=qhsm", nullptr, nullptr),
        "choosing the hedge");
}

}  // namespace qhsm
