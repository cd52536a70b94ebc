# shellcheck shell=bash
# Throw-away tokens, for the consumer tests, the demo and the benchmark. Source this file, set QHSM
# to the CLI's path and call `throwaway_start`. All that it starts ends with the script.
# shellcheck source=../tpm/swtpm.sh
. "$(dirname "${BASH_SOURCE[0]}")/../tpm/swtpm.sh"
# shellcheck source=processes.sh
. "$(dirname "${BASH_SOURCE[0]}")/processes.sh"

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
    nginx_stop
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
stop_node() { end_node "$WORK/$1/node$2" TERM; }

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

# server_key MODULE LABEL TYPE: makes an rsa or ecdsa key in that token, and its self-signed
# certificate in $WORK/server.crt. Sets KEY_URI.
server_key() {
    local name=server-$RANDOM size=(--bits 2048)
    [[ $3 == rsa ]] || size=(--curve secp256r1)
    export GNUTLS_PIN=$PIN
    KEY_URI="pkcs11:token=$2;object=$name;type=private"
    p11tool --provider "$1" --batch --login --generate-privkey "$3" "${size[@]}" --label "$name" \
        --outfile "$WORK/server.pub" "pkcs11:token=$2" >/dev/null 2>&1
    printf '%s\n' 'cn = localhost' 'ip_address = 127.0.0.1' 'expiration_days = 1' >"$WORK/server.tmpl"
    certtool --provider "$1" --generate-self-signed --load-privkey "$KEY_URI" --load-pubkey "$WORK/server.pub" \
        --template "$WORK/server.tmpl" --outfile "$WORK/server.crt" >/dev/null 2>&1
}

# nginx_start [MODULE]: serves $WORK/server.crt on loopback, with the key at KEY_URI or, with no
# module, the one in $WORK/server.key. Sets PORT.
nginx_start() {
    local key=$WORK/server.key name
    [[ -z ${1:-} ]] || key="engine:pkcs11:$KEY_URI;pin-value=$PIN"
    PORT=$(free_port)
    {
        echo "daemon off; master_process off; pid $WORK/nginx.pid; events {} ${1:+ssl_engine pkcs11;}"
        echo "http { access_log off; ssl_protocols TLSv1.3; ssl_ecdh_curve X25519; ssl_session_tickets off;"
        for name in client_body proxy fastcgi uwsgi scgi; do echo "${name}_temp_path $WORK/$name;"; done
        echo "server { listen 127.0.0.1:$PORT ssl; return 200 'Hello over TLS';"
        echo "ssl_certificate $WORK/server.crt; ssl_certificate_key \"$key\"; } }"
    } >"$WORK/nginx.conf"
    PKCS11_MODULE_PATH=${1:-} nginx -p "$WORK" -e "$WORK/nginx.log" -c "$WORK/nginx.conf" &
    NGINX=$!
    until [[ -s $WORK/nginx.pid ]]; do
        kill -0 "$NGINX" || { cat "$WORK/nginx.log" >&2 && return 1; }
        sleep 0.05
    done
}

nginx_stop() {
    [[ -z ${NGINX:-} ]] || { kill "$NGINX" && wait "$NGINX"; } || true
    NGINX=
    rm -f "$WORK/nginx.pid"
}
