mechanism_needs = [object_dep]
mechanism_lib = static_library('mechanism',
  files(
  ),
  cpp_args: strict,
  dependencies: mechanism_needs)
mechanism_dep = declare_dependency(link_with: mechanism_lib, dependencies: mechanism_needs)
