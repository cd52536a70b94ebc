fuzz_needs = [support_dep, cli_dep, cryptoki_dep]
fuzz_targets = static_library('fuzz_targets',
  'call_targets.cpp', 'file_targets.cpp', 'libfuzzer.cpp', 'wire_targets.cpp',
  override_options: test_options,
  dependencies: fuzz_needs)

if get_option('fuzzers')
  fuzzer = executable('fuzzer',
    objects: fuzz_targets.extract_all_objects(recursive: false),
    link_args: '-fsanitize=fuzzer',
    build_by_default: false,
    dependencies: fuzz_needs)
  foreach target : ['records', 'key-encodings', 'key-files', 'softhsm-files', 'stores', 'backups',
                    'messages', 'ceremonies', 'group-files', 'templates', 'parameters']
    # A store may ask for 2 GiB for its PIN hash.
    test(target, fuzzer,
      args: ['-seed=1', '-timeout=120', '-print_funcs=0', '-rss_limit_mb=6000'],
      env: {'QHSM_FUZZ': target},
      suite: 'fuzz',
      timeout: 0)
  endforeach
else
  test('fuzz seeds',
    executable('seeds_test', 'seeds_test.cpp',
      link_with: fuzz_targets,
      override_options: test_options,
      dependencies: fuzz_needs),
    suite: 'faults',
    timeout: 300)
endif
