crypto_needs = [base_dep, libcrypto, sodium, nettle, gmp]
crypto_lib = static_library('crypto',
  files(
    'bignum.cpp',
    'cache_key.cpp',
    'entropy.cpp',
    'hash.cpp',
    'hedge.cpp',
    'hedge_provider.cpp',
    'hidden_pages.cpp',
    'modexp.cpp',
    'modexp_openssl.cpp',
    'openssl.cpp',
    'shield.cpp',
    'wipe_scope.cpp',
  ),
  cpp_args: strict,
  dependencies: crypto_needs)
crypto_dep = declare_dependency(link_with: crypto_lib, dependencies: crypto_needs)
