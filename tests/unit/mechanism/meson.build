test('mechanism',
  executable('mechanism_test', 'unpadding_test.cpp',
    override_options: test_options,
    dependencies: [support_dep, mechanism_dep]),
  suite: 'unit')
