hedged_needs = [crypto_dep]
hedged_lib = static_library('hedged',
  files(
    'hedged.cpp',
    'local_key.cpp',
  ),
  cpp_args: strict,
  dependencies: hedged_needs)
hedged_dep = declare_dependency(link_with: hedged_lib, dependencies: hedged_needs)
