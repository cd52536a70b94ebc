tss = [
  dependency('tss2-sys', required: get_option('tpm')),
  dependency('tss2-mu', required: get_option('tpm')),
  dependency('tss2-rc', required: get_option('tpm')),
]
with_tpm = tss[0].found() and tss[1].found() and tss[2].found()
tpm_dep = declare_dependency()
