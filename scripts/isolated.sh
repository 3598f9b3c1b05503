#!/usr/bin/env bash
# Runs inside a network namespace that has only loopback. It starts an emulator, then runs a script with $DEOP and
# $EMULATOR set and OpenTofu pointed at the local provider.
#   unshare --user --map-root-user --net scripts/isolated.sh DEOP SCRIPT
set -euo pipefail

ip link set lo up
[[ $(ip -o link show up | wc -l) == 1 ]] || { echo "isolated.sh: this network has more than loopback" >&2 && exit 1; }
export DEOP=$1 EMULATOR=http://127.0.0.1:8085
export GCE_METADATA_HOST=127.0.0.1:8085 HTTPS_PROXY=$EMULATOR TF_IN_AUTOMATION=1 TF_INPUT=0
unset TF_CLI_CONFIG_FILE
export TOFU_PLUGINS
TOFU_PLUGINS=$(dirname "$(command -v tofu)")/../plugins
"$DEOP" emulate >/dev/null &
trap 'kill $!' EXIT
until curl --silent --output /dev/null "$EMULATOR/emulator/settings"; do sleep 0.1; done
bash -euo pipefail -c "$2"
