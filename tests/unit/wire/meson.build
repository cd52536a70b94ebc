test('wire',
  executable('wire_test', 'channel_test.cpp', 'documents_test.cpp',
    override_options: test_options,
    dependencies: [support_dep, wire_dep]),
  suite: 'unit',
  timeout: 120)
