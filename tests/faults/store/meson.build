store_faults_test = executable('store_faults_test',
  'faulty_disk.cpp', 'tampering_test.cpp', 'write_faults_test.cpp',
  override_options: test_options,
  dependencies: store_fixture_dep)
foreach name, filter : {'tampering': 'Tampering.*', 'write faults': '-Tampering.*'}
  test('store ' + name, store_faults_test,
    args: '--gtest_filter=' + filter,
    timeout: 1200,
    suite: 'faults')
endforeach

test('store with a frozen RNG',
  executable('store_frozen_rng_test', 'frozen_rng_test.cpp', '../secrets/frozen_entropy.cpp',
    override_options: test_options,
    dependencies: store_fixture_dep),
  timeout: 120,
  suite: 'faults')

test('store with a frozen clock',
  executable('store_frozen_clock_test', 'frozen_clock_test.cpp',
    override_options: test_options,
    dependencies: store_fixture_dep),
  suite: ['faults', 'native'])

test('store through the module',
  executable('store_module_test', 'module_test.cpp', 'planted_object_test.cpp',
    override_options: test_options,
    dependencies: store_fixture_dep),
  env: test_env,
  depends: products,
  timeout: 1200,
  suite: ['faults', 'concurrency'])
