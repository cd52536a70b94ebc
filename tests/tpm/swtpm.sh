# shellcheck shell=bash
# A software TPM of the script's own, on loopback. Source this file.

# swtpm_start DIR: starts a TPM whose state is in DIR, and sets TCTI to its address. tpm2-tools
# take the same string. Pair it with swtpm_stop in an EXIT trap.
swtpm_start() {
    local dir port at=type=tcp,bindaddr=127.0.0.1,port
    mkdir -p "$1" && dir=$(realpath "$1") || return
    for _ in {1..20}; do
        # tpm2-tools need two adjacent ports. These lie below those that the kernel hands out.
        port=$((30000 + 2 * (RANDOM % 500)))
        swtpm socket --tpm2 --daemon --tpmstate "dir=$dir" --pid "file=$dir/pid" \
            --server "$at=$port" --ctrl "$at=$((port + 1))" --flags not-need-init,startup-clear \
            </dev/null >"$dir/log" 2>&1 || continue
        TCTI=swtpm:host=127.0.0.1,port=$port
        # A new swtpm locks out after three wrong PINs; real chips allow about 32.
        tpm2_dictionarylockout --tcti="$TCTI" --setup-parameters --max-tries=32 \
            --recovery-time=600 --lockout-recovery-time=600
        return
    done
    echo "swtpm did not start: $(<"$dir/log")" >&2
    return 1
}

# swtpm_stop DIR: ends that TPM, if it runs, and waits until it has let go of its state.
swtpm_stop() {
    [[ -s $1/pid ]] && kill "$(<"$1/pid")" || return 0
    for _ in {1..200}; do
        [[ -e $1/pid ]] || return 0
        sleep 0.05
    done
    return 1
}
