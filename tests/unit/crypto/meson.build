# Optimised, unlike other test code, since whole exponentiations run on it.
emulated_ifma = []
if host_machine.cpu_family() == 'x86_64'
  emulated_ifma = static_library('emulated_ifma', 'emulated_ifma.cpp',
    cpp_args: '-Wno-psabi',
    override_options: ['optimization=1'],
    include_directories: includes)
endif

crypto_tests = executable('crypto_test',
  'keys_test.cpp', 'modexp_test.cpp', 'point_table_test.cpp', 'primitives_test.cpp',
  override_options: test_options,
  link_with: emulated_ifma,
  dependencies: [support_dep, hedged_dep])
test('crypto', crypto_tests, suite: 'unit', timeout: 1200)
test('crypto_on_openssl_modexp', crypto_tests,
  args: '--gtest_filter=Keys.*',
  env: {'QHSM_MODEXP': 'openssl'},
  suite: 'unit',
  timeout: 1200)

test('shield',
  executable('shield_test', 'shield_test.cpp',
    override_options: test_options,
    dependencies: [support_dep, crypto_dep]),
  env: {'QHSM_LOG': '/dev/null'},
  suite: ['unit', 'concurrency'],
  timeout: 120)
