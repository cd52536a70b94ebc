python = find_program('python3')

# Python cannot load a sanitised module, which the SoftHSM comparison does.
foreach name, suites : {
  'tokens': ['module'],
  'keys': ['module'],
  'key_files': ['module'],
  'softhsm': ['module', 'native'],
}
  test('cli_' + name, python,
    args: ['-B', files(name + '_test.py')],
    env: test_env,
    depends: products,
    suite: suites,
    timeout: 300)
endforeach

test('cli_threshold', python,
  args: ['-B', files('backends_test.py'), 'Threshold'],
  env: test_env,
  depends: products,
  suite: 'nodes',
  timeout: 300)
if with_tpm
  test('cli_tpm', python,
    args: ['-B', files('backends_test.py'), 'Tpm'],
    env: test_env,
    depends: products,
    suite: 'tpm',
    timeout: 300)
endif

# These install the product under overlays and change users, which takes root.
installed = {
  'env': test_env,
  'depends': products + man_pages,
  'suite': ['root', 'native'],
  'timeout': 300,
}
test('install', find_program('install.sh'), kwargs: installed)
foreach guide : ['nginx', 'opendnssec', 'ssh', 'java', 'migration']
  test('guide_' + guide, find_program('guides.sh'), args: guide, kwargs: installed)
endforeach
