qhsm(1) "QuorumHSM"

# NAME

qhsm - manage QuorumHSM tokens, keys and groups of nodes

# SYNOPSIS

*qhsm* _COMMAND_ [_ARGUMENT_...] [_OPTION_...]

# DESCRIPTION

QuorumHSM is a software PKCS#11 token. Applications load *libqhsm.so*, directly
or through p11-kit, and *qhsm* makes and manages the tokens that they see.

A _TOKEN_ is a label or a *pkcs11:* URI. A _KEY_ is a label, with *--token*, or a
URI as *qhsm key list* prints it.

No command takes a PIN as an argument. A PIN comes from a file, from the
environment or from a prompt, in that order. The file *-* is standard input.

@COMMANDS@

# ENVIRONMENT

*QHSM_HOME*
	The folder of tokens. The default is _/var/lib/qhsm_ for root and
	_$XDG_DATA_HOME/qhsm_ for others, who also see the tokens in _/var/lib/qhsm_
	that they may read.

*QHSM_PIN*, *QHSM_SO_PIN*, *QHSM_NEW_PIN*, *QHSM_TO_PIN*, *QHSM_RECOVERY_KEY*, *QHSM_PASSPHRASE*
	Used if the matching *-file* option is not given.

*QHSM_LOG*
	A file for the module's log, in place of syslog.

*QHSM_MODEXP*
	*avx2* or *openssl*, to use a slower modular exponentiation than the CPU's best.

# EXIT STATUS

0 if the command was done, 1 if it failed and 2 for wrong usage.

# EXAMPLES

```
qhsm token init web
qhsm key generate tls --token web --type p256
qhsm key csr tls --token web --subject CN=example.org --san example.org
```

# SEE ALSO

*qhsm-node*(8), *qhsm-softhsm2-util*(1), *p11tool*(1), *pkcs11.conf*(5)
