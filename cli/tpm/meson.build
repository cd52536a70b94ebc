cli_tpm_sources = files('commands.cpp')
if with_tpm
  cli_tpm_sources += files('provision.cpp', 'reseal.cpp')
endif
