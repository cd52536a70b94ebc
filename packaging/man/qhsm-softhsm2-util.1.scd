qhsm-softhsm2-util(1) "QuorumHSM"

# NAME

qhsm-softhsm2-util - run scripts written for softhsm2-util on QuorumHSM tokens

# SYNOPSIS

*qhsm-softhsm2-util* *--init-token*|*--show-slots*|*--import* _FILE_|*--delete-token*
\[_OPTION_...]

# DESCRIPTION

This takes the usual options of SoftHSM's tool and prints what scripts look for
in its output; *--help* lists them. The same program is installed as
_softhsm2-util_ in the folder _libexec/qhsm_. Put that folder first in *PATH* to
leave a script unchanged.

*--pin*, *--so-pin* and *--file-pin* are erased from the process list as the
program starts, but other users can see them until then. Leave them out to use
*QHSM_PIN*, *QHSM_SO_PIN*, *QHSM_PASSPHRASE* or a prompt.

*--module* is accepted and ignored. Like the original, *--delete-token* does not
ask first.

# SEE ALSO

*qhsm*(1)
