# shellcheck shell=bash
# Sourced first by a test that installs the product. It runs the test again in namespaces of its own,
# where /usr, /etc and /var are overlays and the only network is loopback. So the machine is left as it
# was, and every process that the test starts ends with it.
set -Eeuo pipefail
export LC_ALL=C.UTF-8 PATH=/usr/local/bin:$PATH:/usr/sbin:/sbin

if [[ -z ${QHSM_TEST_SANDBOX:-} ]]; then
  ((EUID == 0)) || { echo "this test changes users and mounts overlays: run it as root" >&2; exit 1; }
  QHSM_TEST_SANDBOX=$(mktemp -d)
  export QHSM_TEST_SANDBOX
  trap 'rmdir "$QHSM_TEST_SANDBOX"' EXIT
  unshare --mount --net --ipc --pid --kill-child --mount-proc bash "$0" "$@" </dev/null
  exit
fi

trap 'echo "FAILED at ${BASH_SOURCE[0]}:$LINENO: $BASH_COMMAND" >&2' ERR
mount -t tmpfs -o mode=755 sandbox "$QHSM_TEST_SANDBOX"
for top in usr etc var; do
  layer=$QHSM_TEST_SANDBOX/$top
  mkdir -p "$layer"/{upper,work}
  mount -t overlay -o "lowerdir=/$top,upperdir=$layer/upper,workdir=$layer/work" sandbox "/$top"
done
mount -t tmpfs -o mode=755 sandbox /run
mount -t tmpfs sandbox /dev/shm
rm -rf /var/lib/qhsm
rm -f /usr/share/p11-kit/modules/* # Other modules would go looking for their devices.
ip link set lo up

unset QHSM_HOME XDG_DATA_HOME SOFTHSM2_CONF http_proxy https_proxy HTTPS_PROXY ALL_PROXY
export HOME=$QHSM_TEST_SANDBOX/home QHSM_PIN=user-pin QHSM_SO_PIN=officer-pin
mkdir "$HOME"
cd "$HOME"

install_build() { meson install -C "$(dirname "$QHSM_TEST_CLI")" --no-rebuild --quiet; }

# Makes the commands that follow those of a user who is not root.
as_nobody() {
  chown -R nobody "$HOME"
  setpriv --reuid nobody --regid nogroup --clear-groups "$@"
}
