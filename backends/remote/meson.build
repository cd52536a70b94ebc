remote_needs = [client_dep, hedged_dep]
remote_lib = static_library('remote',
  files(
    'remote.cpp',
  ),
  cpp_args: strict,
  dependencies: remote_needs)
remote_dep = declare_dependency(link_with: remote_lib, dependencies: remote_needs)
