crypto_needs = [base_dep, libcrypto, sodium, nettle, gmp]
crypto_sources = files(
  'agreement.cpp',
  'bignum.cpp',
  'cache_key.cpp',
  'curve448.cpp',
  'curve_keys.cpp',
  'curves.cpp',
  'declassify.cpp',
  'der.cpp',
  'dsa.cpp',
  'eddsa.cpp',
  'entropy.cpp',
  'finite_field_keys.cpp',
  'hash.cpp',
  'hedge.cpp',
  'hedge_provider.cpp',
  'hidden_pages.cpp',
  'key_files.cpp',
  'keys.cpp',
  'modexp.cpp',
  'modexp/openssl_engine.cpp',
  'openssl.cpp',
  'openssl_number.cpp',
  'point_table.cpp',
  'public_operations.cpp',
  'random_number.cpp',
  'rsa.cpp',
  'rsa_keys.cpp',
  'shield.cpp',
  'weierstrass.cpp',
  'wipe_scope.cpp',
)

# Each kernel is compiled for its own CPU, and chosen at run time.
modexp_kernels = []
if host_machine.cpu_family() == 'x86_64'
  crypto_sources += files('modexp/kernel_engine.cpp')
  foreach name, flags : {'avx2': ['-mavx2'], 'ifma': ['-mavx512f', '-mavx512ifma']}
    modexp_kernels += static_library('modexp_' + name, 'modexp' / name + '.cpp',
      cpp_args: strict + flags,
      include_directories: includes)
  endforeach
endif

crypto_lib = static_library('crypto', crypto_sources,
  cpp_args: strict,
  link_with: modexp_kernels,
  dependencies: crypto_needs)
crypto_dep = declare_dependency(link_with: crypto_lib, dependencies: crypto_needs)
