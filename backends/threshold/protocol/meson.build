protocol_needs = [crypto_dep]
protocol_lib = static_library('protocol',
  files(
  ),
  cpp_args: strict,
  dependencies: protocol_needs)
protocol_dep = declare_dependency(link_with: protocol_lib, dependencies: protocol_needs)
