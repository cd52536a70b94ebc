#!/bin/bash
# Runs the commands of docs/encrypted-storage.md, as they stand there, on a TPM token.
set -euo pipefail
# shellcheck source=tests/tpm/swtpm.sh
. "$QHSM_TEST_SOURCE/tests/tpm/swtpm.sh"

work=$(mktemp -d)
cd "$work"
export QHSM_HOME=$work/tokens QHSM_LOG=$work/log QHSM_PIN=123456 QHSM_SO_PIN=12345678
export TOKEN=domain MODULE=$QHSM_TEST_MODULE
PATH=$(dirname "$QHSM_TEST_CLI"):$PATH:/usr/sbin

fail() { echo "FAIL: $*"; exit 1; }
stop_serving() {
    [[ -s nbd.pid ]] || return 0
    kill "$(<nbd.pid)"
    rm -f nbd.pid
    # Its last act is to let go of the image.
    for _ in {1..200}; do qemu-img info disk.luks &>/dev/null && [[ ! -e disk.sock ]] && return; sleep 0.05; done
}
trap 'stop_serving; swtpm_stop tpm; rm -rf "$work"' EXIT

reads_back() { qemu-io -f raw "nbd+unix:///?socket=$PWD/disk.sock" -c 'read -P 0x51 0 64k'; }

swtpm_start tpm
qhsm token init "$TOKEN" --backend tpm --tcti "$TCTI" --pin-memory 1 --pin-passes 1 >/dev/null
awk '/^```/ { inside = ($0 == "```sh"); next } inside' \
    "$QHSM_TEST_SOURCE/docs/encrypted-storage.md" >recipe.sh
# shellcheck source=/dev/null
. ./recipe.sh

reads_back || fail "the workload does not see what it wrote"
if grep -qaF QQQQQQQQQQQQQQQQ <(head -c 8M disk.luks); then fail "the image holds plaintext"; fi
passphrase=$(with_passphrase cat)
((${#passphrase} == 64)) || fail "no passphrase"
server=/proc/$(<nbd.pid)
if grep -rqaF --exclude=disk.luks -D skip "$passphrase" . "$server/cmdline" "$server/environ"; then
    fail "the passphrase is in a file, or in the server's arguments or environment"
fi

stop_serving
serve_disk
reads_back || fail "the data did not outlive a restart"
stop_serving

if QHSM_PIN=wrong serve_disk; then fail "served with a wrong PIN"; fi
tpm2_pcrextend --tcti="$TCTI" "7:sha256=$(openssl rand -hex 32)"
if serve_disk; then fail "served in another boot state"; fi
if with_passphrase touch ran || [[ -e ran ]]; then fail "a tool ran with no passphrase"; fi
