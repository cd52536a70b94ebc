test('cryptoki',
  executable('cryptoki_test',
    'objects_test.cpp', 'operations_test.cpp', 'policy_test.cpp', 'tokens_test.cpp',
    override_options: test_options,
    dependencies: support_dep),
  env: test_env,
  depends: products,
  suite: 'module',
  timeout: 120)
