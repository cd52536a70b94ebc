client_needs = [wire_dep]
client_lib = static_library('client',
  files(
  ),
  cpp_args: strict,
  dependencies: client_needs)
client_dep = declare_dependency(link_with: client_lib, dependencies: client_needs)
