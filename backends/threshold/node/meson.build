node_needs = [wire_dep, store_dep, hedged_dep]
node_lib = static_library('node',
  files(
  ),
  cpp_args: strict,
  dependencies: node_needs)
node_dep = declare_dependency(link_with: node_lib, dependencies: node_needs)
