cryptoki_needs = [token_dep, backends_dep]
cryptoki_lib = static_library('cryptoki',
  files(
    'library.cpp',
  ),
  cpp_args: strict,
  dependencies: cryptoki_needs)
cryptoki_dep = declare_dependency(link_with: cryptoki_lib, dependencies: cryptoki_needs)
cryptoki_exports = meson.current_source_dir() / 'exports.map'
