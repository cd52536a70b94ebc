# The module as it ships, but for one object file.
frozen_module = shared_module('qhsm-frozen', 'frozen_entropy.cpp',
  link_whole: cryptoki_lib,
  dependencies: cryptoki_dep,
  link_args: ['-Wl,-z,nodelete', '-Wl,-Bsymbolic', '-Wl,--version-script=' + cryptoki_exports])
test('frozen_entropy',
  executable('frozen_test', 'frozen_test.cpp', 'frozen_entropy.cpp',
    override_options: test_options,
    dependencies: [support_dep, token_dep]),
  env: {'QHSM_TEST_MODULE': frozen_module.full_path(), 'QHSM_TEST_CLI': qhsm.full_path()},
  depends: [frozen_module, qhsm],
  suite: 'faults',
  timeout: 600)

# Optimised, since it reads every byte of a process.
dumps = static_library('dumps', 'dumps.cpp', dependencies: [support_dep, token_dep])
test('memory_dumps',
  executable('memory_test', 'cache_key_test.cpp', 'host.cpp', 'host_memory_test.cpp',
    override_options: test_options,
    link_with: dumps,
    dependencies: [support_dep, token_dep]),
  env: test_env,
  depends: products,
  suite: ['faults', 'native'],
  timeout: 600)

poisoned = executable('poisoned', 'poisoned.cpp',
  override_options: test_options,
  link_with: emulated_ifma,
  dependencies: [support_dep, token_dep])
test('constant_time',
  executable('constant_time_test', 'constant_time_test.cpp',
    override_options: test_options,
    dependencies: [support_dep, crypto_dep]),
  env: {
    'QHSM_TEST_MODULE': module.full_path(),
    'QHSM_TEST_CLI': qhsm.full_path(),
    'QHSM_TEST_POISONED': poisoned.full_path(),
  },
  depends: products + poisoned,
  suite: ['faults', 'native'],
  timeout: 1200)

test('node_memory_dumps',
  executable('node_memory_test', 'node_memory_test.cpp',
    override_options: test_options,
    link_with: dumps,
    dependencies: [local_group_dep, node_dep, token_dep]),
  env: test_env,
  depends: products,
  suite: ['faults', 'native', 'root'],
  timeout: 600)
