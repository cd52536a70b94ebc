base_needs = [
  declare_dependency(include_directories: [includes, root]),
  p11_kit.partial_dependency(compile_args: true, includes: true),
  cbor, fmt, sodium, threads,
]
base_lib = static_library('base',
  files(
    'bytes.cpp',
    'cbor.cpp',
    'files.cpp',
    'fork.cpp',
    'log.cpp',
    'pending_file.cpp',
    'secret.cpp',
  ),
  cpp_args: strict,
  dependencies: base_needs)
base_dep = declare_dependency(link_with: base_lib, dependencies: base_needs)
