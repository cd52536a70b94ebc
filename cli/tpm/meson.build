cli_tpm_sources = files()
