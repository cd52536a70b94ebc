backends_test = executable('backends_test', 'backends_test.cpp',
  override_options: test_options,
  dependencies: [local_group_dep, swtpm_dep])
foreach backend, suite : {'hedged': 'module', 'tpm': 'tpm', 'threshold': 'nodes', 'remote': 'nodes'}
  if backend == 'tpm' and not with_tpm
    continue
  endif
  test('backend-' + backend, backends_test,
    args: '--gtest_filter=*/' + backend,
    env: test_env,
    depends: products,
    suite: suite,
    timeout: 600)
endforeach
