swtpm_lib = static_library('swtpm', 'swtpm.cpp', 'wiretap.cpp',
  override_options: test_options,
  dependencies: support_dep)
swtpm_dep = declare_dependency(link_with: swtpm_lib, dependencies: support_dep)

if not with_tpm
  subdir_done()
endif

test('tpm guard',
  executable('tpm_guard_test', 'guard_test.cpp', 'options_test.cpp',
    override_options: test_options,
    dependencies: [swtpm_dep, tpm_dep]),
  suite: 'tpm',
  timeout: 300)
