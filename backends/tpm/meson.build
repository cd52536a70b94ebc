tpm_dep = declare_dependency()
