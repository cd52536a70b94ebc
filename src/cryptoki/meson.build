cryptoki_needs = [token_dep, backends_dep]
cryptoki_lib = static_library('cryptoki',
  files(
    'arguments.cpp',
    'general_functions.cpp',
    'guard.cpp',
    'key_functions.cpp',
    'library.cpp',
    'message_functions.cpp',
    'object_functions.cpp',
    'operation_functions.cpp',
    'session.cpp',
    'session_functions.cpp',
    'slot_functions.cpp',
  ),
  # The system's header declares the entry points with no visibility; exports.map hides the rest.
  cpp_args: strict + ['-fvisibility=default', '-fno-semantic-interposition'],
  dependencies: cryptoki_needs)
cryptoki_dep = declare_dependency(link_with: cryptoki_lib, dependencies: cryptoki_needs)
cryptoki_exports = meson.current_source_dir() / 'exports.map'
