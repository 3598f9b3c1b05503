#!/usr/bin/env bash
# Source this with $work set. It runs buildah with its storage there, and with no daemon.

policy=${work:?}/policy.json
echo '{"default": [{"type": "insecureAcceptAnything"}]}' >"$policy"
export BUILDAH_ISOLATION=chroot
# buildah wants netavark even with no network to set up, and doesn't look where conda-forge puts it.
CONTAINERS_HELPER_BINARY_DIR=$(dirname "$(type -P buildah)")/../lib/podman
export CONTAINERS_HELPER_BINARY_DIR

buildah() { command buildah --root "$work/storage" --runroot "$work/run" --storage-driver vfs "$@"; }

# Builds the Dockerfile's final stage from the files in DIR/image. Further arguments go to buildah.
build_final_stage() {
  sed -n 's/--from=build //; /^FROM scratch/,$p' Dockerfile >"$1/Dockerfile"
  buildah bud --quiet --pull-never --signature-policy "$policy" "${@:2}" "$1" >/dev/null
}
