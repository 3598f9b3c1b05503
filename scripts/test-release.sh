#!/usr/bin/env bash
# Runs a whole release against a registry on loopback and a stand-in for gh. It uses a debug build, and this machine's
# files stand for the other architecture's too.
set -euo pipefail
cd "$(dirname "$0")/.."

PATH=$PWD/tests:$(scripts/tools.sh all):$PATH
work=$(mktemp -d)
trap 'kill "${server:-}" 2>/dev/null; rm -rf "$work"' EXIT
registry=127.0.0.1:$((10000 + RANDOM % 20000))
crane registry serve --address "$registry" >"$work/registry.log" 2>&1 &
server=$!
export GH_LOG=$work/gh.log GITHUB_REPOSITORY=acme/deop
version=$(sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)

scripts/release-build.sh "$work/dist"
mv "$work"/dist/image-*.tar "$work/image.tar"
cp "$work/image.tar" "$work/dist/image-amd64.tar"
cp "$work/image.tar" "$work/dist/image-arm64.tar"
scripts/release-publish.sh "$work/dist" v0.0.0-wrong "$registry/acme" 2>/dev/null && exit 1
scripts/release-publish.sh "$work/dist" "v$version" "$registry/acme" >/dev/null

[[ $(crane manifest "$registry/acme/deop:$version" | jq -c '[.manifests[].platform.architecture]') == '["amd64","arm64"]' ]]
helm template deop "oci://$registry/acme/charts/deop" --version "$version" --plain-http --kube-version 1.34.0 >"$work/chart.yaml"
grep -q "image: \"$registry/acme/deop:$version\"" "$work/chart.yaml"
helm template intranet "oci://$registry/acme/charts/deop-app" --version "$version" --plain-http \
  -f charts/deop-app/examples/intranet.yaml >"$work/app.yaml"
grep -q "kind: Assistant" "$work/app.yaml"
jq -e 'any(.packages[]; .name == "kube")' "$work/dist/deop-$version.spdx.json" >/dev/null
cd "$work/dist"
sha256sum --check --quiet SHA256SUMS
tar -xzf deop-*-linux-*.tar.gz
./deop --version >/dev/null
grep -q "release create v$version .*linux.*spdx.json.*SHA256SUMS" "$GH_LOG"
echo "A release can be published."
