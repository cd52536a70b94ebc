store_fixture_dep = declare_dependency(
  link_with: static_library('store_fixture', 'fixture.cpp',
    override_options: test_options,
    dependencies: [support_dep, store_dep]),
  include_directories: include_directories('.'),
  dependencies: [support_dep, store_dep])

test('store',
  executable('store_test', 'files_test.cpp', 'format_test.cpp', 'logins_test.cpp', 'records_test.cpp',
    override_options: test_options,
    dependencies: store_fixture_dep),
  env: test_env,
  timeout: 300,
  suite: 'unit')
