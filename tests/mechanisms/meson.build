mechanism_fixture = declare_dependency(
  link_with: static_library('mechanism_fixture', 'fixture.cpp', 'reference.cpp',
    override_options: test_options,
    dependencies: support_dep),
  dependencies: support_dep)

test('mechanisms',
  executable('mechanisms_test',
    'aead_test.cpp', 'derivation_test.cpp', 'groups_test.cpp', 'list_test.cpp', 'rsa_test.cpp',
    'symmetric_test.cpp',
    override_options: test_options,
    dependencies: [mechanism_fixture, nettle]),
  env: test_env, depends: products, suite: 'module', timeout: 600)

# It measures the process's memory, which a sanitizer's quarantine inflates.
test('streaming',
  executable('streaming_test', 'streaming_test.cpp',
    override_options: test_options,
    dependencies: mechanism_fixture),
  env: test_env, depends: products, suite: ['module', 'native'], timeout: 600)

if with_tpm
  test('mechanism-docs',
    executable('mechanism_docs_test', 'docs_test.cpp',
      override_options: test_options,
      dependencies: [swtpm_dep, mechanism_dep]),
    env: test_env, depends: products, suite: 'tpm', timeout: 300)
endif
