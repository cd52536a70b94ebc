cli_formats_needs = [cli_framework_dep, crypto_dep]
cli_formats_lib = static_library('cli_formats',
  files(
    'bind_key.cpp',
    'certificate.cpp',
    'hashing_budget.cpp',
    'key_file.cpp',
    'names.cpp',
    'pem.cpp',
    'secret_key_file.cpp',
    'signing.cpp',
    'text.cpp',
  ),
  cpp_args: strict,
  dependencies: cli_formats_needs)
cli_formats_dep = declare_dependency(link_with: cli_formats_lib, dependencies: cli_formats_needs)
