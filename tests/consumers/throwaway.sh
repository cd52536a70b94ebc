# shellcheck shell=bash
# Throw-away tokens, for the consumer tests, the demo and the benchmark. Source this file, set QHSM
# to the CLI's path and call `throwaway_start`. All that it starts ends with the script.
# shellcheck source=../tpm/swtpm.sh
. "$(dirname "${BASH_SOURCE[0]}")/../tpm/swtpm.sh"

SOFTHSM=/usr/lib/softhsm/libsofthsm2.so

throwaway_start() {
    WORK=$(mktemp -d)
    chmod 755 "$WORK" # a server's workers may run as another user
    export PIN=123456 QHSM_PIN=123456 QHSM_SO_PIN=12345678 QHSM_HOME=$WORK/tokens QHSM_LOG=$WORK/qhsm.log
    export SOFTHSM2_CONF=$WORK/softhsm2.conf
    trap throwaway_stop EXIT
}

throwaway_stop() {
    local file
    for file in "$WORK"/*/group.toml; do
        [[ ! -e $file ]] || "$QHSM" group stop "${file%/*}" >/dev/null || true
    done
    swtpm_stop "$WORK/tpm"
    rm -rf "$WORK"
}

# new_token LABEL KIND [INIT_OPTION...]: KIND is hedged, tpm, remote, or K-of-N[@EPOCH_SECONDS] for a
# threshold token. Its nodes are in $WORK/LABEL.
new_token() {
    local label=$1 kind=$2 options=("${@:3}") group=$WORK/$1
    case $kind in
    hedged) ;;
    tpm)
        [[ -n ${TCTI:-} ]] || swtpm_start "$WORK/tpm"
        options+=(--backend tpm --tcti "$TCTI")
        ;;
    remote)
        "$QHSM" group local "$group" --nodes 1 --unix >/dev/null
        options+=(--backend remote --group "$group/group.toml" --admin-key "$group/admin.key")
        ;;
    *)
        [[ $kind =~ ^([0-9]+)-of-([0-9]+)(@([0-9]+))?$ ]]
        "$QHSM" group local "$group" --threshold "${BASH_REMATCH[1]}" --nodes "${BASH_REMATCH[2]}" \
            --epoch "${BASH_REMATCH[4]:-300}" >/dev/null
        options+=(--backend threshold --group "$group/group.toml" --admin-key "$group/admin.key")
        ;;
    esac
    "$QHSM" token init "$label" "${options[@]}"
}

# stop_node LABEL NUMBER
stop_node() {
    local pid
    pid=$(<"$WORK/$1/node$2/pid")
    kill "$pid"
    while [[ $(ps -o stat= -p "$pid") == [^Z]* ]]; do sleep 0.05; done
}

new_softhsm_token() {
    mkdir -p "$WORK/softhsm"
    echo "directories.tokendir = $WORK/softhsm" >"$SOFTHSM2_CONF"
    softhsm2-util --module "$SOFTHSM" --init-token --free --label "$1" --pin "$PIN" --so-pin "$QHSM_SO_PIN" >/dev/null
}

# hsmspeed MODULE LABEL BITS THREADS ITERATIONS: prints ods-hsmspeed's signatures a second.
hsmspeed() {
    echo "<Configuration><RepositoryList><Repository name=\"hsm\"><Module>$1</Module>
        <TokenLabel>$2</TokenLabel><PIN>$PIN</PIN></Repository></RepositoryList></Configuration>" >"$WORK/ods.xml"
    ods-hsmspeed -c "$WORK/ods.xml" -r hsm -s "$3" -t "$4" -i "$5" 2>&1 | grep -oP '[0-9]+(?=\.[0-9]+ sig/s)'
}
