node_main_needs = [node_dep, backends_dep]
node_main_lib = static_library('node_main',
  files(
    'main.cpp',
  ),
  cpp_args: strict,
  dependencies: node_main_needs)
node_main_dep = declare_dependency(link_with: node_main_lib, dependencies: node_main_needs)
