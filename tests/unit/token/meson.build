test('token',
  executable('token_test', 'object_table_test.cpp',
    override_options: test_options,
    dependencies: [support_dep, token_dep]),
  timeout: 120,
  suite: 'unit')
