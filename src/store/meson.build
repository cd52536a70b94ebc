store_needs = [crypto_dep, sqlite]
store_lib = static_library('store',
  files(
  ),
  cpp_args: strict,
  dependencies: store_needs)
store_dep = declare_dependency(link_with: store_lib, dependencies: store_needs)
