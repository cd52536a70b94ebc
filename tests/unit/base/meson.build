test('base',
  executable('base_test', 'cbor_test.cpp', 'text_test.cpp',
    override_options: test_options,
    dependencies: support_dep),
  suite: 'unit')
