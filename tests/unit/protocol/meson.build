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
