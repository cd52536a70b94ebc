qhsm-node(8) "QuorumHSM"

# NAME

qhsm-node - hold key shares, or whole keys, for QuorumHSM tokens

# SYNOPSIS

*qhsm-node* _COMMAND_ [_ARGUMENT_...] [_OPTION_...]

# DESCRIPTION

A node serves the tokens whose backend is *threshold* or *remote*. Its identity
and its store are in one folder, and *qhsm group* manages the group that it
belongs to.

@COMMANDS@

# SYSTEMD

The unit *qhsm-node@*_NAME_*.service* serves the folder
_/var/lib/qhsm-node/NAME_ as the user *qhsm-node*, and hands it the credential in
_/etc/qhsm-node/NAME.credential_, which only root need read. After *meson
install*, *systemd-sysusers* makes that user.

A node whose store is sealed to a TPM needs this drop-in, made with *systemctl
edit*:

```
[Service]
LoadCredential=
PrivateDevices=no
DeviceAllow=/dev/tpmrm0
SupplementaryGroups=tss
```

# EXIT STATUS

0 if the command was done, 1 if it failed and 2 for wrong usage.

# SEE ALSO

*qhsm*(1), *systemd.exec*(5)
