swtpm_lib = static_library('swtpm', 'swtpm.cpp',
  override_options: test_options,
  dependencies: support_dep)
swtpm_dep = declare_dependency(link_with: swtpm_lib, dependencies: support_dep)
