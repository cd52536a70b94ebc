faulty_node = executable('faulty-node', 'faulty_node.cpp',
  objects: qhsm_node.extract_all_objects(recursive: false),
  link_args: '-Wl,--wrap=SSL_write',
  override_options: test_options,
  dependencies: node_main_dep)

local_group_lib = static_library('local_group', 'local_group.cpp', 'oracle.cpp', 'signing_load.cpp',
  cpp_args: '-DFAULTY_NODE="@0@"'.format(faulty_node.full_path()),
  override_options: test_options,
  dependencies: support_dep)
local_group_dep = declare_dependency(link_with: local_group_lib, dependencies: support_dep)

threshold_test = executable('threshold_test',
  'admin_test.cpp', 'client_test.cpp', 'distrust_test.cpp',
  override_options: test_options,
  dependencies: local_group_dep)
foreach name, filter : {
  'client': 'Client.*:Remote.*:Shapes.*',
  'bad-nodes': 'BadNode.*',
  'admin': 'Admin.*:BothKinds.*',
  'distrust': 'Distrust.*',
}
  test('threshold-' + name, threshold_test,
    args: '--gtest_filter=' + filter,
    env: test_env,
    depends: [products, faulty_node],
    suite: 'nodes',
    timeout: 1200)
endforeach

test('operations-guide',
  executable('guide_test', 'guide_test.cpp',
    override_options: test_options,
    dependencies: local_group_dep),
  env: test_env,
  depends: products,
  suite: ['nodes', 'root'],
  timeout: 1200)

test('threshold-secrets',
  executable('threshold_secrets_test', 'secrets_test.cpp',
    '../faults/secrets/dumps.cpp', '../faults/secrets/host.cpp',
    dependencies: [local_group_dep, token_dep]),
  env: test_env,
  depends: products,
  suite: ['nodes', 'native'],
  timeout: 600)
