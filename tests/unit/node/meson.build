node_test = executable('node_test',
  'cluster.cpp', 'authority_test.cpp', 'daemon_test.cpp', 'operations_test.cpp',
  'resilience_test.cpp',
  override_options: test_options,
  dependencies: [store_fixture_dep, node_dep])

foreach name, spec : {
  'node-operations': ['SplitKeys.*:WholeKey.*', ['nodes', 'concurrency']],
  'node-authority': ['Group.*:KeyTable.*:Quotas.*', ['nodes', 'concurrency']],
  'node-daemon': ['Daemon.*', ['nodes']],
  'node-resilience': ['Resilience.*', ['nodes']],
  'node-footprint': ['Footprint.*', ['nodes', 'native']],
}
  test(name, node_test,
    args: '--gtest_filter=' + spec[0],
    env: test_env,
    depends: qhsm_node,
    suite: spec[1],
    timeout: 600)
endforeach
