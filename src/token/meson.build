token_needs = [mechanism_dep, store_dep]
token_lib = static_library('token',
  files(
  ),
  cpp_args: strict,
  dependencies: token_needs)
token_dep = declare_dependency(link_with: token_lib, dependencies: token_needs)
