token_needs = [mechanism_dep, store_dep]
token_lib = static_library('token',
  files(
    'directory.cpp',
    'drafts.cpp',
    'key_derivation.cpp',
    'key_generation.cpp',
    'key_lease.cpp',
    'key_wrapping.cpp',
    'keys.cpp',
    'object.cpp',
    'object_changes.cpp',
    'object_table.cpp',
    'objects.cpp',
    'search.cpp',
    'sharing.cpp',
    'token.cpp',
  ),
  cpp_args: strict,
  dependencies: token_needs)
token_dep = declare_dependency(link_with: token_lib, dependencies: token_needs)
