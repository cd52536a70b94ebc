protocol_test = executable('protocol_test',
  'ceremony_test.cpp',
  'cheating_test.cpp',
  'cluster.cpp',
  'operation_test.cpp',
  'operations.cpp',
  'plan_test.cpp',
  'simulation_test.cpp',
  override_options: test_options,
  dependencies: [support_dep, protocol_dep])
test('protocol', protocol_test, args: '--gtest_filter=-Simulation*', suite: 'unit', timeout: 900)
test('protocol-simulation', protocol_test,
  args: '--gtest_filter=Simulation*',
  suite: 'unit',
  timeout: 1800)
test('group-plan', find_program('python3'),
  args: ['-B', files('plan_command_test.py')],
  env: test_env,
  depends: products,
  suite: 'module',
  timeout: 300)
