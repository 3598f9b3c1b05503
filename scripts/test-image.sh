#!/usr/bin/env bash
# Builds the Dockerfile's final stage with buildah and runs it. No base image is pulled: the build stage's one
# command runs on this machine instead.
set -euo pipefail
cd "$(dirname "$0")/.."

PATH=$(scripts/tools.sh all):$PATH
work=$(mktemp -d)
trap 'kill "${emulator:-}" 2>/dev/null; buildah rm --all >/dev/null; rm -rf "$work"' EXIT
# shellcheck source=scripts/buildah.sh
source scripts/buildah.sh

scripts/image-root.sh "$work/build/image"
build_final_stage "$work/build" --tag deop
# Left to itself, buildah asks for higher limits than a CI sandbox has.
container=$(buildah from --ulimit nofile=1024:1024 --ulimit nproc=4096:4096 --pull-never --signature-policy "$policy" deop)

[[ $(buildah inspect --format '{{.OCIv1.Config.User}} {{.OCIv1.Config.Entrypoint}}' deop) == '65532:65532 [/deop]' ]]
[[ $(cd "$(buildah mount "$container")" && find . -type f | sort | xargs) == './LICENSE ./deop ./etc/ssl/certs/ca-certificates.crt' ]]

"$work/build/image/deop" emulate --listen 127.0.0.1:0 >"$work/address" &
emulator=$!
until [[ -s $work/address ]]; do sleep 0.1; done
address=$(sed 's|.*//||' "$work/address")
plan_says() {
  local said
  said=$(buildah run "$container" -- /deop plan -f - "${@:2}" <examples/orders.yaml 2>&1 || true)
  [[ $said == *"$1"* ]] || { echo "expected '$1' in: $said" >&2 && exit 1; }
}
plan_says 'Plan: 1 create' --endpoint "http://$address"
# An https:// endpoint loads the CA roots, and gets as far as a handshake that the emulator can't answer.
plan_says "can't reach 127.0.0.1" --endpoint "https://$address" --token-file /dev/null
echo "The image runs."
