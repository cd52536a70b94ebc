subdir('hedged')
subdir('tpm')
subdir('threshold/protocol')
subdir('threshold/wire')
subdir('threshold/client')
subdir('threshold/node')
subdir('remote')

backends_needs = [hedged_dep, tpm_dep, client_dep, remote_dep]
backends_lib = static_library('backends', 'registry.cpp',
  cpp_args: strict,
  dependencies: backends_needs)
backends_dep = declare_dependency(link_with: backends_lib, dependencies: backends_needs)
