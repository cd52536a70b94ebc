subdir('framework')
subdir('formats')
subdir('group')
subdir('tpm')

cli_needs = [cli_formats_dep, token_dep, backends_dep, node_dep, p11_kit]
cli_lib = static_library('cli',
  files(
  ),
  cli_group_sources,
  cli_tpm_sources,
  cpp_args: strict,
  dependencies: cli_needs)
cli_dep = declare_dependency(link_with: cli_lib, dependencies: cli_needs)

subdir('node')
