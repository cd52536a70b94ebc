# shellcheck shell=bash disable=SC2153 # WORK is throwaway.sh's
# The benchmark's sections. Each prints rows for report.py; both figures of a row are measured one
# straight after the other, since only their ratio carries over to another run or machine.

# row WORK OURS PEER_NAME PEERS [TARGET]: rates a second, and the least that their ratio should be.
row() { printf '%s\t%s\t%s\t%s\t%s\t%s\n' "$SECTION" "$1" "$2" "$3" "$4" "${5:-}"; }

calc() { awk "BEGIN { print $* }"; }
module_of() { if [[ $1 == softhsm ]]; then echo "$SOFTHSM"; else echo "${PEER_MODULE:-$MODULE}"; fi; }

# rate TOKEN WORK [OPTION...]: prints nothing if the module cannot do that work.
rate() {
    "$QHSM" bench "$(module_of "$1")" --token "$1" --work "${@:2}" --json |
        sed -n 's/.*"per_second": *\([0-9.e+]\+\).*/\1/p'
}

# versus TOKEN TITLE TARGET WORK [OPTION...]
versus() { row "$2" "$(rate "$1" "${@:4}")" SoftHSM "$(rate softhsm "${@:4}")" "$3"; }

# seconds_for COMMAND...
seconds_for() {
    local began=$EPOCHREALTIME
    "$@" >/dev/null
    calc "$EPOCHREALTIME - $began"
}

# openssl_speed ALGORITHM COLUMN_FROM_THE_END
openssl_speed() { openssl speed -seconds 1 "$1" 2>/dev/null | awk "END { print \$(NF - $2) }"; }

# The RSA targets assume AVX-512 IFMA.
ifma() { if grep -q avx512ifma /proc/cpuinfo; then echo "$1"; fi; }

section_module() {
    local entry bits threads count
    for entry in sign-rsa1024:"$(ifma 2.5)" sign-rsa2048:"$(ifma 2.5)" decrypt-rsa2048:"$(ifma 2.5)" \
        sign-rsa3072:"$(ifma 4)" sign-rsa4096:"$(ifma 4.5)" sign-p256:2.4 sign-p384:5 sign-ed25519:7 \
        aes-gcm-64:8 hmac-64:8 aes-gcm-16384:4 create-stored:2; do
        versus hedged "${entry%:*}" "${entry#*:}" "${entry%:*}"
    done
    versus hedged "sign-p256, 8 threads" 4 sign-p256 --threads 8
    versus hedged "find among 1,000" 3000 find --objects 1000
    for entry in 1024:8000:2.5 2048:1600:2.5 4096:240:4.5; do
        IFS=: read -r bits count entry <<<"$entry"
        for threads in 1 8; do
            row "ods-hsmspeed RSA-$bits, -t $threads" \
                "$(hsmspeed "$MODULE" hedged "$bits" "$threads" $((count / threads)))" SoftHSM \
                "$(hsmspeed "$SOFTHSM" softhsm "$bits" "$threads" $((count / threads)))" "$(ifma "$entry")"
        done
    done
    row "sign-rsa2048, OpenSSL modexp" "$(QHSM_MODEXP=openssl rate hedged sign-rsa2048)" \
        "openssl speed" "$(openssl_speed rsa2048 1)" 0.85
    row "sign-p256" "$(rate hedged sign-p256)" "openssl speed" "$(openssl_speed ecdsap256 1)"
    row "sign-p256, 2 threads" "$(rate hedged sign-p256 --threads 2)" "1 thread" "$(rate hedged sign-p256)"
}

section_calls() {
    local work
    for work in sign-{rsa2560,p521} verify-{rsa2048,rsa4096,p256,p384,p521,ed25519} derive-p256 \
        generate-{p256,p384,ed25519} aes-cbc-{64,16384} hmac-16384 sha256-{64,16384} wrap \
        wrap-unwrap random-32 read-attribute open-session; do
        versus hedged "$work" 1 "$work"
    done
    versus hedged generate-rsa2048 1 generate-rsa2048 --seconds 10
    versus hedged "start to first signature" "" start
    new_token cheap hedged --pin-memory 1 --pin-passes 1 >/dev/null
    versus cheap "the same with a 1 MiB PIN hash" "" start
}

# New TLS 1.3 connections a second, one at a time: connections TOKEN TYPE.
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

section_nginx() {
    local type
    new_token split 2-of-3 >/dev/null
    for type in rsa ecdsa; do
        row "hedged, $type" "$(connections hedged $type)" SoftHSM "$(connections softhsm $type)" 1
        row "2-of-3, $type" "$(connections split $type)" "key file" "$(connections file $type)" \
            "$([[ $type == ecdsa ]] || ifma 0.45)"
    done
}

section_tpm() {
    local work peer tool
    new_token sealed tpm >/dev/null
    peer=$(compgen -G '/usr/lib/*/libtpm2_pkcs11.so.1')
    export TPM2_PKCS11_STORE=$WORK TPM2_PKCS11_TCTI=$TCTI TPM2_PKCS11_BACKEND=esysdb TSS2_LOG=all+none \
        TPM2_PKCS11_LOG_LEVEL=0
    tool=(pkcs11-tool --module "$peer" --so-pin "$QHSM_SO_PIN")
    "${tool[@]}" --slot-index 0 --init-token --label chip &>/dev/null
    "${tool[@]}" --token-label chip --init-pin --login --pin "$PIN" &>/dev/null
    for work in sign-rsa2048 sign-p256; do
        row "$work" "$(rate sealed $work)" hedged "$(rate hedged $work)" 0.95
        row "$work" "$(rate sealed $work)" tpm2-pkcs11 "$(PEER_MODULE=$peer rate chip $work --keep)"
        tpm2_flushcontext -T "$TCTI" -t # tpm2-pkcs11 leaves its keys loaded
    done
}

section_threshold() {
    new_token split 2-of-3 >/dev/null
    versus split "2-of-3 RSA-2048" "$(ifma 0.5)" sign-rsa2048
    versus split "2-of-3 RSA-2048, 8 threads" "$(ifma 0.5)" sign-rsa2048 --threads 8
    versus split "2-of-3 RSA-4096" "$(ifma 1)" sign-rsa4096
    row "2-of-3 P-256" "$(rate split sign-p256)" "40 verifications" "$(calc "$(openssl_speed ecdsap256 0) / 40")" 1
    row "2-of-3 Ed25519" "$(rate split sign-ed25519)" "20 verifications" "$(calc "$(openssl_speed ed25519 0) / 20")" 1
    new_token far remote >/dev/null
    versus far "remote RSA-2048, 8 threads" "$(ifma 2)" sign-rsa2048 --threads 8
    versus far "remote RSA-1024, 8 threads" "" sign-rsa1024 --threads 8
}

section_shapes() {
    local shape
    for shape in 2-of-2 2-of-3 3-of-4 3-of-5 4-of-6 5-of-8 6-of-10 10-of-10; do
        new_token "g$shape" $shape >/dev/null
        row "RSA-2048, $shape" "$(rate "g$shape" sign-rsa2048 --threads 8)" "1 thread" "$(rate "g$shape" sign-rsa2048)"
        "$QHSM" group stop "$WORK/g$shape" >/dev/null
    done
}

section_scale() {
    local work count threads
    new_token small hedged >/dev/null
    rate small find --objects 100 --private-keys --keep >/dev/null
    for count in 10000 100000; do
        rate hedged find --objects $count --private-keys --keep >/dev/null
        for work in find sign-p256 create-stored start; do
            row "$work, $count keys" "$(rate hedged $work --keep)" "100 keys" "$(rate small $work --keep)"
        done
        row "rotate, $count keys" "$(calc "1 / $(seconds_for "$QHSM" token rotate hedged)")" "" ""
        row "backup, $count keys" "$(calc "1 / $(seconds_for "$QHSM" token backup hedged "$WORK/backup$count")")" "" ""
    done
    /usr/bin/time -f "Peak memory from login to a signature, with $count keys: %M KiB" \
        "$QHSM" bench "$MODULE" --token hedged --work sign-p256 --keep >/dev/null
    for threads in 8 64 256; do
        row "sign-p256, $threads threads" "$(rate small sign-p256 --threads $threads --seconds 2)" "2 threads" \
            "$(rate small sign-p256 --threads 2)"
    done
    count=$(rate small start)
    for work in {1..98}; do new_token "more$work" hedged --pin-memory 1 --pin-passes 1 >/dev/null; done
    row "start, 100 tokens" "$(rate small start)" "2 tokens" "$count"
}

section_refresh() {
    local token count busy
    for token in calm:300 busy:5; do
        new_token "${token%:*}" "2-of-3@${token#*:}" >/dev/null
        for count in {1..9}; do "$QHSM" key generate "key$count" --token "${token%:*}" --type rsa2048 >/dev/null; done
    done
    # Each slice holds one refresh.
    busy=$(rate busy sign-rsa2048 --threads 8 --seconds 25)
    "$QHSM" group stop "$WORK/busy" >/dev/null
    row "10 RSA keys, refreshed every 5 s" "$busy" "no refresh" "$(rate calm sign-rsa2048 --threads 8 --seconds 25)" 0.97
}

section_many() {
    local count took calm busy refresh
    new_token many 2-of-3@86400 >/dev/null
    refresh=("$QHSM" group refresh "$WORK/many/group.toml" --admin-key "$WORK/many/admin.key")
    for count in 1000 10000; do
        rate many find --objects $count --private-keys --keep >/dev/null
        took=$(seconds_for "${refresh[@]}")
        row "keys refreshed, of $count P-256 keys" "$(calc "$count / $took")" "" ""
    done
    calm=$(rate many sign-p256 --seconds 3 --keep)
    "${refresh[@]}" >/dev/null &
    busy=$(rate many sign-p256 --seconds 8 --keep)
    wait $!
    row "P-256 while $count keys refresh" "$busy" "no refresh" "$calm"
}

# Records a second, from adding the zone to its signed file: zone TOKEN.
zone() {
    QHSM_TEST_CLI=$QHSM MODULE=$(module_of "$1") TOKEN=$1 KEY_TYPES=p256 ZONE_HOSTS=100000 STEP_TIMEOUT=600 \
        "$ROOT/tests/consumers/opendnssec.sh" | awk '/^signed from/ { print 100000 / ($5 - $3) }'
}

section_zone() {
    local peer
    peer=$(zone softhsm)
    row "100,000 records, P-256, hedged" "$(zone hedged)" SoftHSM "$peer" 1
    new_token split 2-of-3 >/dev/null
    row "100,000 records, P-256, 2-of-3" "$(zone split)" SoftHSM "$peer"
}
