wire_needs = [protocol_dep, libssl, toml]
wire_lib = static_library('wire',
  files(
  ),
  cpp_args: strict,
  dependencies: wire_needs)
wire_dep = declare_dependency(link_with: wire_lib, dependencies: wire_needs)
