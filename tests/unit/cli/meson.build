test('cli',
  executable('cli_test', 'framework_test.cpp',
    override_options: test_options,
    dependencies: [support_dep, cli_formats_dep]),
  suite: 'unit')
