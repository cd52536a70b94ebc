foreach name, suites : {'concurrency': ['faults', 'concurrency'], 'host': ['faults']}
  test(name,
    executable(name + '_test', name + '_test.cpp',
      override_options: test_options,
      dependencies: support_dep),
    env: test_env,
    depends: products,
    suite: suites,
    timeout: 300)
endforeach
