#!/bin/bash
# guides.sh NAME: installs the build, runs the `sh` blocks of one guide as they are written, and checks
# the outcome with other tools.
# shellcheck source=tests/consumers/processes.sh
. "$(dirname "$0")/../consumers/processes.sh"
# shellcheck source=tests/cli/sandbox.sh
. "$(dirname "$0")/sandbox.sh"

# follow PAGE [PREFIX...]
follow() {
  # shellcheck disable=SC2016
  sed -n '/^```sh$/,/^```$/{/^```/!p}' "$QHSM_TEST_SOURCE/docs/$1" >steps
  test -s steps
  "${@:2}" bash -euxo pipefail steps
}

guide_nginx() {
  rm -f /etc/nginx/sites-enabled/* /etc/nginx/conf.d/*
  follow guides/nginx.md | tee output
  grep -x 'signed in a token' output
  pgrep --uid www-data nginx
  openssl req -in example.csr -verify -noout 2>&1 | grep 'verify OK'
}

guide_ssh() {
  mkdir .ssh
  ssh-keygen -q -t ed25519 -N '' -f alice
  ssh-keygen -q -t rsa -b 2048 -N '' -f .ssh/id_rsa
  printf '#!/bin/sh\necho %s\n' "$QHSM_PIN" >askpass
  chmod +x askpass
  export SSH_ASKPASS=$HOME/askpass SSH_ASKPASS_REQUIRE=force
  follow guides/ssh.md as_nobody ssh-agent
  ssh-keygen -L -f alice-cert.pub | grep -F "$(ssh-keygen -l -f ca.pub | cut -d' ' -f2)"
  as_nobody ssh-keygen -D "$(qhsm module-path)" | grep -F "$(cut -d' ' -f2 .ssh/id_rsa.pub)"
}

guide_java() {
  export JAVA_TOOL_OPTIONS='-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData'
  echo content >file
  jar cf app.jar file
  follow guides/java.md as_nobody
  jar xf app.jar META-INF
  openssl cms -verify -binary -inform DER -in META-INF/RELEASE.RSA -content META-INF/RELEASE.SF \
    -CAfile release.crt -purpose any -out /dev/null
}

signed=/var/lib/opendnssec/signed/example.org

# write_zone HOST
write_zone() {
  cat >/var/lib/opendnssec/unsigned/example.org <<ZONE
example.org. 3600 IN SOA ns.example.org. admin.example.org. 1 3600 600 86400 3600
example.org. 3600 IN NS ns.example.org.
ns.example.org. 3600 IN A 192.0.2.1
$1.example.org. 3600 IN A 192.0.2.2
ZONE
}

save_ksk() { awk '$4 == "DNSKEY" && $5 == 257' "$signed" >ksk && [[ -s ksk ]]; }

# zone_verifies HOST: under the key-signing key that the zone first had.
zone_verifies() {
  retry 60 grep -qs "^$1.example.org.*RRSIG" "$signed"
  # The enforcer may have a zone signed before it has made that key, and adds it a minute later.
  [[ -s ksk ]] || retry 120 save_ksk
  ldns-verify-zone -k ksk "$signed"
}

guide_opendnssec() {
  write_zone www
  follow guides/opendnssec.md
  zone_verifies www
  test -s dnssec-*.qhsm-backup
}

# The zone is first signed with SoftHSM, by the OpenDNSSEC guide with SoftHSM in place of qhsm.
guide_migration() {
  usermod --append --groups softhsm opendnssec
  rm -rf /var/lib/softhsm/tokens/*
  runuser -u opendnssec -- \
    softhsm2-util --init-token --free --label dnssec --pin "$QHSM_PIN" --so-pin "$QHSM_SO_PIN"
  mkdir stand-in
  printf '#!/bin/sh\necho /usr/lib/softhsm/libsofthsm2.so\n' >stand-in/qhsm
  chmod +x stand-in/qhsm
  write_zone before
  PATH=$HOME/stand-in:$PATH follow guides/opendnssec.md
  zone_verifies before
  awk '$4 == "DNSKEY"' "$signed" | sort >keys.before

  follow migration.md
  rm -r /var/lib/softhsm/tokens/*
  write_zone after
  retry 60 ods-signer sign example.org
  zone_verifies after
  awk '$4 == "DNSKEY"' "$signed" | sort | diff keys.before -
  grep -q libqhsm "/proc/$(pgrep --newest --exact ods-signerd)/maps"
}

install_build
"guide_$1"
