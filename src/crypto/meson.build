crypto_needs = [base_dep, libcrypto, sodium, nettle, gmp]
crypto_lib = static_library('crypto',
  files(
  ),
  cpp_args: strict,
  dependencies: crypto_needs)
crypto_dep = declare_dependency(link_with: crypto_lib, dependencies: crypto_needs)
