#!/bin/bash
# install.sh [PACKAGE.deb]: installs the package, or else the build with `meson install`, and uses it as
# a user who is not root, with no configuration.
package=${1:+$(realpath "$1")} # the sandbox changes directory
# shellcheck source=tests/cli/sandbox.sh
. "$(dirname "$0")/sandbox.sh"

if (($#)); then dpkg --install "$package"; else install_build; fi
prefix=$(dirname "$(dirname "$(command -v qhsm)")")

as_nobody qhsm token init mine
as_nobody qhsm key generate signer --token mine --type p256
as_nobody p11tool --list-tokens | grep 'Label: mine'
uri=$(as_nobody qhsm key list --token mine --json | jq -r '.[0].uri')
GNUTLS_PIN=$QHSM_PIN as_nobody p11tool --login --test-sign "$uri"
as_nobody qhsm doctor --json >doctor.json
jq -e '.[] | select(.check == "registration") | .status == "ok"' doctor.json

# A system token is seen by the group that it is shared with, and by no one else.
qhsm token init service --share-with nogroup --pin-memory 1 --pin-passes 1
qhsm token init secret --pin-memory 1 --pin-passes 1
as_nobody qhsm key generate shared --token service --type ed25519
[[ $(as_nobody qhsm token list --json | jq -c 'map(.label) | sort') == '["mine","service"]' ]]
qhsm token unshare service
[[ $(as_nobody qhsm token list --json | jq -c 'map(.label)') == '["mine"]' ]]

for page in qhsm qhsm-node qhsm-softhsm2-util; do
  man --warnings "$page" >"$page.txt" 2>warnings
  [[ ! -s warnings ]] || { cat warnings; false; }
done
grep -F 'qhsm token import-softhsm' qhsm.txt
grep -F 'qhsm-node serve' qhsm-node.txt

# shellcheck source=packaging/completion.bash
. "$prefix/share/bash-completion/completions/qhsm-node"
COMP_WORDS=(qhsm key list --token ser) COMP_CWORD=4
_qhsm qhsm
[[ ${COMPREPLY[*]} == service ]]

"$prefix/libexec/qhsm/softhsm2-util" --show-slots | grep 'Label: *service'
systemd-analyze verify qhsm-node@a.service 2>&1 | tee unit.txt
[[ ! -s unit.txt ]]
systemd-analyze security --offline=true --threshold=20 "$prefix/lib/systemd/system/qhsm-node@.service"

if (($#)); then
  dpkg --purge qhsm
  compgen -G '/var/lib/qhsm/*' # Not even purging the package removes a token.
fi
