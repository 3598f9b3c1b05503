#!/usr/bin/env bash
# Builds the Dockerfile's final stage with buildah and runs it. No base image is pulled: the build stage's one
# command runs on this machine instead.
set -euo pipefail
cd "$(dirname "$0")/.."

PATH=$(scripts/tools.sh all):$PATH
work=$(mktemp -d)
trap 'kill "${emulator:-}" 2>/dev/null; buildah rm --all >/dev/null; rm -rf "$work"' EXIT
buildah() { command buildah --root "$work/storage" --runroot "$work/run" --storage-driver vfs "$@"; }
export BUILDAH_ISOLATION=chroot

scripts/image-root.sh "$work/build/image"
sed -n 's/--from=build //; /^FROM scratch/,$p' Dockerfile >"$work/build/Dockerfile"
echo '{"default": [{"type": "insecureAcceptAnything"}]}' >"$work/policy.json"
buildah bud --quiet --pull-never --signature-policy "$work/policy.json" --tag deop "$work/build" >/dev/null
container=$(buildah from --pull-never --signature-policy "$work/policy.json" deop)

[[ $(buildah inspect --format '{{.OCIv1.Config.User}} {{.OCIv1.Config.Entrypoint}}' deop) == '65532:65532 [/deop]' ]]
if buildah run "$container" /bin/sh -c true 2>/dev/null; then
  echo "the image has a shell" >&2 && exit 1
fi

"$work/build/image/deop" emulate --listen 127.0.0.1:0 >"$work/address" &
emulator=$!
until [[ -s $work/address ]]; do sleep 0.1; done
address=$(sed 's|.*//||' "$work/address")
plan() { buildah run "$container" /deop plan -f - "$@" <examples/orders.yaml 2>&1 || true; }
grep 'Plan: 1 create' <<<"$(plan --endpoint "http://$address")"
# An https:// endpoint loads the CA roots, and gets as far as a handshake that the emulator can't answer.
grep -o "can't reach 127.0.0.1" <<<"$(plan --endpoint "https://$address" --token-file /dev/null)"
echo "The image runs."
