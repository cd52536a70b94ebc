cli_framework_needs = [
  declare_dependency(include_directories: include_directories('..')),
  base_dep, libcrypto,
]
cli_framework_lib = static_library('cli_framework',
  files(
    'command.cpp',
    'output.cpp',
    'parser.cpp',
    'reference.cpp',
    'terminal.cpp',
  ),
  cpp_args: strict,
  dependencies: [cli_framework_needs, dependency('CLI11'), dependency('nlohmann_json')])
cli_framework_dep = declare_dependency(link_with: cli_framework_lib,
  dependencies: cli_framework_needs)
