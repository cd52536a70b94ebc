# shellcheck shell=bash disable=SC2153 # WORK is throwaway.sh's
# What the benchmark's sections measure with. Every figure is a rate a second.

calc() { awk "BEGIN { print $* }"; }
module_of() { if [[ $1 == softhsm ]]; then echo "$SOFTHSM"; else echo "${PEER_MODULE:-$MODULE}"; fi; }

# row WORK OURS [PEER_NAME PEERS [TARGET]]: a line for report.py. TARGET is the least ratio allowed.
row() { printf '%s\t%s\t%s\t%s\t%s\t%s\n' "$SECTION" "$1" "$2" "${3:-}" "${4:-}" "${5:-}"; }

# compare WORK PEER_NAME TARGET OUR_COMMAND... -- PEERS_COMMAND...: runs the two in turn, ROUNDS
# times, and keeps the round with the median ratio. Only a ratio carries over to another run.
compare() {
    local work=$1 peer=$2 target=$3 ours=() rounds=${ROUNDS:-3} round pair
    shift 3
    while [[ $1 != -- ]]; do ours+=("$1") && shift; done
    shift
    read -ra pair < <(for ((round = 0; round < rounds; round++)); do echo "$("${ours[@]}") $("$@")"; done |
        awk 'NF == 2 { print $1 / $2, $0 }' | sort -g | sed -n "$(((rounds + 1) / 2))p" && echo)
    row "$work" "${pair[1]:-}" "$peer" "${pair[2]:-}" "$target"
}

# rate TOKEN WORK [OPTION...]: prints nothing if the module cannot do that work.
rate() {
    "$QHSM" bench "$(module_of "$1")" --token "$1" --work "${@:2}" --json |
        sed -n 's/.*"per_second": *\([0-9.e+]\+\).*/\1/p'
}

# versus TOKEN TITLE TARGET WORK [OPTION...]
versus() { compare "$2" SoftHSM "$3" rate "$1" "${@:4}" -- rate softhsm "${@:4}"; }

# per_run COUNT COMMAND...: for a command that does COUNT of something.
per_run() {
    local began=$EPOCHREALTIME
    "${@:2}" &>/dev/null && calc "$1 / ($EPOCHREALTIME - $began)"
}

# openssl_speed COLUMN_FROM_THE_END DIVISOR ARGUMENT...
openssl_speed() {
    openssl speed -seconds 1 "${@:3}" 2>/dev/null | awk "END { print \$(NF - $1) / $2 }"
}

# openssl_blocks SIZE ARGUMENT...: its table is in thousands of bytes.
openssl_blocks() { openssl_speed 0 "$(calc "$1 / 1000")" -bytes "$1" "${@:2}"; }

# The RSA targets assume AVX-512 IFMA.
ifma() { if grep -q avx512ifma /proc/cpuinfo; then echo "$1"; fi; }

# connections TOKEN TYPE: new TLS 1.3 connections to nginx, one at a time. TOKEN may be `file`.
connections() {
    local began count
    if [[ $1 == file ]]; then
        local key=(rsa:2048)
        [[ $2 == rsa ]] || key=(ec -pkeyopt ec_paramgen_curve:P-256)
        openssl req -x509 -newkey "${key[@]}" -nodes -subj /CN=localhost -keyout "$WORK/server.key" \
            -out "$WORK/server.crt" 2>/dev/null
        nginx_start
    else
        server_key "$(module_of "$1")" "$1" "$2"
        nginx_start "$(module_of "$1")"
    fi
    began=$EPOCHREALTIME
    count=$(openssl s_time -connect "127.0.0.1:$PORT" -new -time 2 | awk '/real seconds/ { print $1 }')
    calc "$count / ($EPOCHREALTIME - $began)"
    nginx_stop
}

# zone TOKEN: records, from adding a zone to OpenDNSSEC until its signed file appears.
zone() {
    QHSM_TEST_CLI=$QHSM MODULE=$(module_of "$1") TOKEN=$1 KEY_TYPES=p256 ZONE_HOSTS=100000 STEP_TIMEOUT=600 \
        "$ROOT/tests/consumers/opendnssec.sh" | awk '/^signed from/ { print 100000 / ($5 - $3) }'
}

# p11tool_runs TOKEN ARGUMENT...
p11tool_runs() {
    GNUTLS_PIN=$PIN per_run 1 p11tool --provider "$(module_of "$1")" --batch --login "${@:2}" \
        "pkcs11:token=$1${OBJECT:+;object=$OBJECT}"
}
