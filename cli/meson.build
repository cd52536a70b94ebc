# Each folder may use only those above it here: framework, formats, admin, softhsm, common, and then
# the commands, which only parse and print.
subdir('framework')
subdir('formats')
subdir('bench')
subdir('group')
subdir('tpm')

configure_file(output: 'cli_paths.hpp', configuration: {
  'QHSM_MODULE_DIR_FROM_BINDIR': '"@0@"'.format('..' / get_option('libdir') / 'pkcs11'),
})

cli_needs = [cli_formats_dep, token_dep, backends_dep, node_dep, p11_kit]
cli_lib = static_library('cli',
  files(
    'admin/diagnosis.cpp',
    'admin/installation.cpp',
    'admin/key_kinds.cpp',
    'admin/move_key.cpp',
    'admin/new_certificates.cpp',
    'admin/new_keys.cpp',
    'admin/stored_keys.cpp',
    'commands/audit.cpp',
    'commands/certificate.cpp',
    'commands/doctor.cpp',
    'commands/import_softhsm.cpp',
    'commands/key.cpp',
    'commands/pins.cpp',
    'commands/safekeeping.cpp',
    'commands/softhsm2_util.cpp',
    'commands/token.cpp',
    'common/login.cpp',
    'common/new_token.cpp',
    'common/selection.cpp',
    'common/tokens.cpp',
    'common/uri.cpp',
    'softhsm/import.cpp',
    'softhsm/object_file.cpp',
    'softhsm/source_token.cpp',
  ),
  cli_bench_sources,
  cli_group_sources,
  cli_tpm_sources,
  cpp_args: strict,
  dependencies: cli_needs)
cli_dep = declare_dependency(link_with: cli_lib, dependencies: cli_needs)

subdir('node')
