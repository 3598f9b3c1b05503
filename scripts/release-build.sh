#!/usr/bin/env bash
# Builds this machine's part of a release into DIR: an archive of the command, and on Linux the image's files.
#   release-build.sh DIR [ARGUMENTS FOR CARGO]
set -euo pipefail
mkdir -p "$1"
out=$(cd "$1" && pwd)
shift
cd "$(dirname "$0")/.."

system=$(uname -s | tr '[:upper:]' '[:lower:]')
architecture=$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
files=$(mktemp -d)
trap 'rm -rf "$files"' EXIT
if [[ $system == linux ]]; then
  scripts/image-root.sh "$files" "$@"
  tar -cf "$out/image-$architecture.tar" -C "$files" .
else
  cargo install --locked --path . --root "$files/installed"
  cp "$files/installed/bin/deop" LICENSE "$files"
fi
version=$("$files/deop" --version | cut -d ' ' -f 2)
tar -cf - -C "$files" deop LICENSE | gzip >"$out/deop-$version-$system-$architecture.tar.gz"
