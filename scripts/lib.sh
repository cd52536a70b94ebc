# shellcheck shell=bash
# What the scripts share: installing Debian packages, and building.
set -euo pipefail
ROOT=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
BUILD=${QHSM_BUILD:-$ROOT/build}
export LC_NUMERIC=C PATH=$PATH:/usr/sbin:/sbin

as_root() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }

# install_packages GROUP...: whatever is missing of those groups in scripts/packages.txt.
install_packages() {
    local group package missing=()
    for group; do
        while read -r package; do
            [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
                missing+=("$package")
        done < <(awk -v group="$group" '$1 == group { for (i = 2; i <= NF; i++) print $i }' \
            "$ROOT/scripts/packages.txt")
    done
    ((${#missing[@]})) || return 0
    echo "Installing from Debian: ${missing[*]}"
    as_root apt-get update -qq
    # The tests start their own servers, on loopback. The packaged services must not start too.
    # shellcheck disable=SC2016
    as_root sh -c '
        policy=/usr/sbin/policy-rc.d
        if [ ! -e $policy ]; then
            trap "rm $policy" EXIT; trap "exit 1" INT TERM
            printf "#!/bin/sh\nexit 101\n" >$policy && chmod +x $policy
        fi
        DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "$@" >/dev/null
    ' sh "${missing[@]}"
}

# configure DIR OPTION...: sets up a build folder, or changes its options.
configure() {
    if [[ -f $1/build.ninja ]]; then meson configure "$@"; else meson setup "$1" "$ROOT" "${@:2}"; fi >/dev/null ||
        { echo "meson failed: see $1/meson-logs/meson-log.txt" >&2 && return 1; }
}

# build [TARGET...]: with none, everything.
build() {
    [[ -f $BUILD/build.ninja ]] || configure "$BUILD"
    echo "Building in $BUILD"
    if [[ -t 1 ]]; then ninja -C "$BUILD" "$@"; else ninja -C "$BUILD" --quiet "$@"; fi
}
