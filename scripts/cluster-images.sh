#!/usr/bin/env bash
# Builds the images of scripts/test-cluster.sh into DIR, as archives: deop now, deop at the last release, and the
# emulator with socat to put TLS in front of it. Further arguments go to cargo.
set -euo pipefail
mkdir -p "$1"
out=$(cd "$1" && pwd)
shift
cd "$(dirname "$0")/.."

last_release=e6161f6
PATH=$(scripts/tools.sh all):$PATH
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# shellcheck source=scripts/buildah.sh
source scripts/buildah.sh

save() {
  build_final_stage "$work/$1" --tag "localhost/deop:$1"
  rm -f "$out/$1.tar"
  buildah push --quiet --signature-policy "$policy" "localhost/deop:$1" "docker-archive:$out/$1.tar:localhost/deop:$1"
}

scripts/image-root.sh "$work/new/image" "$@"
save new

cp -R "$work/new" "$work/emulator"
cp -R examples/handbook "$work/emulator/image"
socat=$(type -P socat)
cp "$socat" "$work/emulator/image"
ldd "$socat" | grep -o '/[^ ]*' | xargs cp --dereference --parents --target-directory "$work/emulator/image"
save emulator

mkdir -p "$out/old"
git archive "$last_release" | tar -x -C "$out/old"
if [[ ! -e $out/old.tar ]]; then
  (cd "$out/old" && CARGO_TARGET_DIR=$work/target scripts/image-root.sh "$work/old/image" "$@")
  save old
fi
