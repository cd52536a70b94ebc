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

foreach name : ['token', 'provisioning', 'node']
  test('tpm ' + name,
    executable('tpm_@0@_test'.format(name), name + '_test.cpp',
      override_options: test_options,
      dependencies: [swtpm_dep, tpm_dep]),
    env: test_env,
    depends: products,
    suite: 'tpm',
    timeout: 600)
endforeach

test('encrypted storage', find_program('encrypted_storage.sh'),
  env: test_env,
  depends: products,
  suite: ['tpm', 'native'],
  timeout: 300)
