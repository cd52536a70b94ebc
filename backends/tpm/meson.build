tpm_needs = [hedged_dep, declare_dependency(compile_args: '-DQHSM_WITH_TPM')]
with_tpm = true
foreach name : ['tss2-sys', 'tss2-mu', 'tss2-rc']
  tpm_needs += dependency(name, version: '>= 3.0', required: get_option('tpm'))
  with_tpm = with_tpm and tpm_needs[-1].found()
endforeach
if not with_tpm
  tpm_dep = declare_dependency()
  subdir_done()
endif

tpm_lib = static_library('tpm',
  files(
    'address.cpp',
    'backend.cpp',
    'chip.cpp',
    'guard.cpp',
    'link.cpp',
    'lockout.cpp',
    'objects.cpp',
    'pcrs.cpp',
    'protection.cpp',
    'provisioning/endorsement.cpp',
    'provisioning/messages.cpp',
    'provisioning/provisioning.cpp',
    'resident.cpp',
    'root.cpp',
    'session.cpp',
    'settings.cpp',
  ),
  cpp_args: strict,
  dependencies: tpm_needs)
tpm_dep = declare_dependency(link_with: tpm_lib, dependencies: tpm_needs)
