prefix = get_option('prefix')
datadir = get_option('datadir')
paths = {
  'bindir': prefix / get_option('bindir'),
  'module': prefix / get_option('libdir') / 'pkcs11' / 'libqhsm.so',
}

# p11-kit reads one folder only, which is not below /usr/local.
is_for_system = prefix in ['/usr', '/usr/local']
configure_file(input: 'qhsm.module.in', output: 'qhsm.module', configuration: paths,
  install_dir: is_for_system ? p11_kit.get_variable(pkgconfig: 'p11_module_configs')
                             : datadir / 'p11-kit' / 'modules')

configure_file(input: 'qhsm-node@.service.in', output: 'qhsm-node@.service', configuration: paths,
  install_dir: 'lib/systemd/system')
install_data('qhsm.sysusers', rename: 'qhsm.conf', install_dir: 'lib/sysusers.d')

install_symlink('qhsm-softhsm2-util', install_dir: get_option('bindir'), pointing_to: 'qhsm')
install_symlink('softhsm2-util',
  install_dir: get_option('libexecdir') / 'qhsm',
  pointing_to: '../..' / get_option('bindir') / 'qhsm')

completions = datadir / 'bash-completion' / 'completions'
install_data('completion.bash', rename: 'qhsm', install_dir: completions)
install_symlink('qhsm-node', install_dir: completions, pointing_to: 'qhsm')

man_pages = []
if find_program('scdoc', required: false).found()
  foreach page, program : {'qhsm.1': qhsm, 'qhsm-node.8': qhsm_node, 'qhsm-softhsm2-util.1': []}
    man_pages += custom_target(page,
      input: 'man' / page + '.scd',
      output: page,
      command: [find_program('man/render'), '@INPUT@', program],
      capture: true,
      install: true,
      install_dir: get_option('mandir') / 'man' + page.split('.')[1])
  endforeach
endif
