foreach name : ['primitives', 'keys']
  test('crypto_' + name,
    executable(name + '_test', name + '_test.cpp',
      override_options: test_options,
      dependencies: [support_dep, hedged_dep]),
    suite: 'unit',
    timeout: 1200)
endforeach
