gtest = dependency('gtest_main', required: get_option('tests'))
if not gtest.found()
  subdir_done()
endif
rapidcheck = cpp.find_library('rapidcheck')

# Test code is not what is timed, and compiles three times faster unoptimised.
test_options = ['optimization=0']
products = [module, qhsm, qhsm_node]
test_env = environment({
  'QHSM_TEST_MODULE': module.full_path(),
  'QHSM_TEST_CLI': qhsm.full_path(),
  'QHSM_TEST_NODE': qhsm_node.full_path(),
  'QHSM_TEST_SOURCE': meson.project_source_root(),
})

subdir('support')
subdir('unit/base')
subdir('unit/crypto')
subdir('unit/store')
subdir('unit/mechanism')
subdir('unit/token')
subdir('unit/protocol')
subdir('unit/wire')
subdir('unit/node')
subdir('unit/cli')
subdir('cryptoki')
subdir('threshold')
subdir('tpm')
subdir('mechanisms')
subdir('backends')
subdir('cli')
subdir('faults/store')
subdir('faults/secrets')
subdir('faults/module')
subdir('consumers')
subdir('fuzz')
subdir('bench')
