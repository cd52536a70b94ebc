# shellcheck shell=bash disable=SC2153 # WORK is throwaway.sh's
# The benchmark's sections. Each starts with a hedged token and one of SoftHSM's, and prints rows.
# shellcheck source=measure.sh
. "$(dirname "${BASH_SOURCE[0]}")/measure.sh"

CHEAP_PIN=(--pin-memory 1 --pin-passes 1)

section_module() {
    local entry bits threads count target
    for entry in sign-rsa1024:"$(ifma 2.5)" sign-rsa2048:"$(ifma 2.5)" decrypt-rsa2048:"$(ifma 2.5)" \
        sign-rsa3072:"$(ifma 4)" sign-rsa4096:"$(ifma 4.5)" sign-p256:2.4 sign-p384:5 sign-ed25519:7 \
        aes-gcm-64:8 hmac-64:8 aes-gcm-16384:4 create-stored:2; do
        versus hedged "${entry%:*}" "${entry#*:}" "${entry%:*}"
    done
    versus hedged "sign-p256, 8 threads" 4 sign-p256 --threads 8
    for entry in 1024:8000:2.5 2048:1600:2.5 4096:240:4.5; do
        IFS=: read -r bits count target <<<"$entry"
        for threads in 1 8; do
            compare "ods-hsmspeed RSA-$bits, -t $threads" SoftHSM "$(ifma "$target")" \
                hsmspeed "$MODULE" hedged "$bits" "$threads" $((count / threads)) -- \
                hsmspeed "$SOFTHSM" softhsm "$bits" "$threads" $((count / threads))
        done
    done
    # Last, since a thousand keys slow all that SoftHSM does.
    versus hedged "find among 1,000" 3000 find --objects 1000 --keep
    versus hedged "find among 1,000, and read" "" find-read --keep
}

# How far each operation is from the library under it, with no token around it.
section_limits() {
    local bits curve
    for bits in 1024 2048 3072 4096; do
        compare "sign-rsa$bits" OpenSSL "" rate hedged "sign-rsa$bits" -- openssl_speed 1 1 "rsa$bits"
        QHSM_MODEXP=openssl compare "sign-rsa$bits, OpenSSL's modexp" OpenSSL 0.85 \
            rate hedged "sign-rsa$bits" -- openssl_speed 1 1 "rsa$bits"
    done
    compare sign-p256 OpenSSL "" rate hedged sign-p256 -- openssl_speed 1 1 ecdsap256
    for curve in p384:Nettle ed25519:libsodium; do
        compare "sign-${curve%:*}" "${curve#*:}" "" rate hedged "sign-${curve%:*}" -- \
            "$BUILD/tests/bench/bare_library" "${curve%:*}"
    done
    compare verify-p256 OpenSSL "" rate hedged verify-p256 -- openssl_speed 0 1 ecdsap256
    compare verify-p521 OpenSSL "" rate hedged verify-p521 -- openssl_speed 0 1 ecdsap521
    compare derive-p256 OpenSSL "" rate hedged derive-p256 -- openssl_speed 0 1 ecdhp256
    compare aes-gcm-16384 OpenSSL "" rate hedged aes-gcm-16384 -- openssl_blocks 16384 -evp aes-256-gcm
    compare sha256-16384 OpenSSL "" rate hedged sha256-16384 -- openssl_blocks 16384 -evp sha256
    compare hmac-64 OpenSSL "" rate hedged hmac-64 -- openssl_blocks 64 -hmac sha256
}

section_calls() {
    local work
    for work in sign-{rsa2560,p521} verify-{rsa2048,rsa4096,p256,p384,p521,ed25519} derive-{p256,p384,p521} \
        generate-{p256,p384,ed25519} {aes-cbc,sha256,random}-{64,16384} hmac-16384 wrap wrap-unwrap \
        read-attribute open-session; do
        versus hedged "$work" 1 "$work"
    done
    ROUNDS=1 versus hedged generate-rsa2048 1 generate-rsa2048 --seconds 10
    versus hedged "start to first signature" "" start
    new_token cheap hedged "${CHEAP_PIN[@]}" >/dev/null
    versus cheap "the same with a 1 MiB PIN hash" 1 start
}

# Whole runs of p11tool, on tokens of 100 keys. The PIN hash is cheap, so that it hides nothing.
section_p11tool() {
    local token generate=(--generate-privkey ecdsa --curve secp256r1)
    new_token cheap hedged "${CHEAP_PIN[@]}" >/dev/null
    for token in hedged cheap softhsm; do
        rate $token find --objects 100 --private-keys --keep >/dev/null
        p11tool_runs $token "${generate[@]}" --label signer >/dev/null
    done
    OBJECT=signer compare "sign" SoftHSM 1 p11tool_runs cheap --test-sign -- p11tool_runs softhsm --test-sign
    compare "generate" SoftHSM 1 p11tool_runs cheap "${generate[@]}" --label more -- \
        p11tool_runs softhsm "${generate[@]}" --label more
    compare "list" SoftHSM 1 p11tool_runs cheap --list-all -- p11tool_runs softhsm --list-all
    ROUNDS=1 compare "list, with the default PIN hash" SoftHSM "" p11tool_runs hedged --list-all -- \
        p11tool_runs softhsm --list-all
}

section_nginx() {
    local type
    new_token split 2-of-3 >/dev/null
    for type in rsa ecdsa; do
        ROUNDS=5 compare "hedged, $type" SoftHSM 1 connections hedged $type -- connections softhsm $type
        compare "2-of-3, $type" "key file" "$([[ $type == ecdsa ]] || ifma 0.45)" \
            connections split $type -- connections file $type
    done
}

# chip_rate WORK: on tpm2-pkcs11, which leaves its keys loaded.
chip_rate() {
    PEER_MODULE=$CHIP_MODULE rate chip "$1" --keep
    tpm2_flushcontext -T "$TCTI" -t
}

section_tpm() {
    local work tool
    new_token sealed tpm >/dev/null
    CHIP_MODULE=$(compgen -G '/usr/lib/*/libtpm2_pkcs11.so.1')
    export TPM2_PKCS11_STORE=$WORK TPM2_PKCS11_TCTI=$TCTI TPM2_PKCS11_BACKEND=esysdb TSS2_LOG=all+none \
        TPM2_PKCS11_LOG_LEVEL=0
    tool=(pkcs11-tool --module "$CHIP_MODULE" --so-pin "$QHSM_SO_PIN")
    "${tool[@]}" --slot-index 0 --init-token --label chip &>/dev/null
    "${tool[@]}" --token-label chip --init-pin --login --pin "$PIN" &>/dev/null
    for work in sign-rsa2048 sign-p256; do
        ROUNDS=5 compare $work hedged 0.95 rate sealed $work -- rate hedged $work
        ROUNDS=1 compare $work tpm2-pkcs11 "" rate sealed $work -- chip_rate $work
    done
    compare "start to first signature" hedged "" rate sealed start -- rate hedged start
}

section_threshold() {
    local work
    new_token split 2-of-3 >/dev/null
    versus split "sign-rsa2048" "$(ifma 0.5)" sign-rsa2048
    versus split "sign-rsa2048, 8 threads" "$(ifma 0.5)" sign-rsa2048 --threads 8
    versus split "sign-rsa4096" "$(ifma 1)" sign-rsa4096
    compare sign-p256 "40 verifications" 1 rate split sign-p256 -- openssl_speed 0 40 ecdsap256
    compare sign-ed25519 "20 verifications" 1 rate split sign-ed25519 -- openssl_speed 0 20 ed25519
    for work in sign-p384 decrypt-rsa2048 derive-p256 generate-p256; do versus split $work "" $work; done
    compare "start to first signature" hedged "" rate split start -- rate hedged start
}

section_remote() {
    local work
    new_token far remote >/dev/null
    versus far "sign-rsa2048, 8 threads" "$(ifma 2)" sign-rsa2048 --threads 8
    versus far "sign-rsa1024, 8 threads" "" sign-rsa1024 --threads 8
    for work in sign-{rsa2048,p256,ed25519} decrypt-rsa2048 derive-p256 generate-p256; do
        versus far "$work" "" "$work"
    done
    compare "start to first signature" hedged "" rate far start -- rate hedged start
}

section_shapes() {
    local shape
    for shape in 2-of-2 2-of-3 3-of-4 3-of-5 4-of-6 5-of-8 6-of-10 10-of-10; do
        new_token "g$shape" $shape >/dev/null
        compare "RSA-2048, $shape" "1 thread" "" rate "g$shape" sign-rsa2048 --threads 8 -- rate "g$shape" sign-rsa2048
        "$QHSM" group stop "$WORK/g$shape" >/dev/null
    done
}

section_scale() {
    local work count threads
    new_token small hedged >/dev/null
    rate small find --objects 100 --private-keys --keep >/dev/null
    for count in 10000 100000; do
        rate hedged find --objects $count --private-keys --keep >/dev/null
        for work in find find-read sign-p256 start; do
            compare "$work, $count keys" "100 keys" "" rate hedged $work --keep --seconds 2 -- rate small $work --keep
        done
        ROUNDS=1 compare "create-stored, $count keys" "100 keys" "" rate hedged create-stored --keep -- \
            rate small create-stored --keep
        row "keys rotated, of $count" "$(per_run $count "$QHSM" token rotate hedged)"
        row "keys backed up, of $count" "$(per_run $count "$QHSM" token backup hedged "$WORK/backup$count")"
        row "keys checked, of $count" "$(per_run $count "$QHSM" token check hedged)"
        row "keys listed, of $count" "$(per_run $count "$QHSM" key list --token hedged)"
    done
    # Long enough to use each key several times, and so to grow the cache.
    ROUNDS=1 compare "find-read, $count keys in steady use" "100 keys" "" \
        rate hedged find-read --keep --seconds 60 -- rate small find-read --keep
    /usr/bin/time -f "Peak memory from login to a signature, with $count keys: %M KiB" \
        "$QHSM" bench "$MODULE" --token hedged --work sign-p256 --keep >/dev/null
    compare "sign-p256, 2 threads" "1 thread" "" rate small sign-p256 --threads 2 -- rate small sign-p256
    for threads in 8 64 256; do
        compare "sign-p256, $threads threads" "2 threads" "" rate small sign-p256 --threads $threads --seconds 2 -- \
            rate small sign-p256 --threads 2
    done
    count=$(rate small start)
    for work in {1..98}; do new_token "more$work" hedged "${CHEAP_PIN[@]}" >/dev/null; done
    row "start, 100 tokens" "$(rate small start)" "2 tokens" "$count"
}

# epoch_rate SECONDS: signatures in a new group with that epoch and ten RSA keys, for 25 seconds.
epoch_rate() {
    local token=e$RANDOM key
    new_token $token "2-of-3@$1" >/dev/null
    for key in {1..9}; do "$QHSM" key generate "key$key" --token $token --type rsa2048 >/dev/null; done
    rate $token sign-rsa2048 --threads 8 --seconds 25
    "$QHSM" group stop "$WORK/$token" >/dev/null
}

section_refresh() {
    compare "10 RSA keys, refreshed every 5 s" "no refresh" 0.97 epoch_rate 5 -- epoch_rate 300
}

section_many() {
    local count calm busy refresh
    new_token many 2-of-3@86400 >/dev/null
    refresh=("$QHSM" group refresh "$WORK/many/group.toml" --admin-key "$WORK/many/admin.key")
    for count in 1000 10000; do
        rate many find --objects $count --private-keys --keep >/dev/null
        row "keys refreshed, of $count P-256 keys" "$(per_run $count "${refresh[@]}")"
    done
    calm=$(rate many sign-p256 --seconds 3 --keep)
    "${refresh[@]}" >/dev/null &
    busy=$(rate many sign-p256 --seconds 5 --keep)
    wait $!
    row "P-256 while $count keys refresh" "$busy" "no refresh" "$calm"
}

section_zone() {
    local peer
    peer=$(zone softhsm)
    row "100,000 records, P-256, hedged" "$(zone hedged)" SoftHSM "$peer" 1
    new_token split 2-of-3 >/dev/null
    row "100,000 records, P-256, 2-of-3" "$(zone split)" SoftHSM "$peer"
}
