support_needs = [
  base_dep, gtest, libcrypto, dependency('dl'),
  declare_dependency(include_directories: '..'),
]
support_lib = static_library('support', 'module.cpp', 'process.cpp', 'temp_dir.cpp',
  override_options: test_options,
  dependencies: support_needs)
support_dep = declare_dependency(link_with: support_lib, dependencies: support_needs)
