#!/usr/bin/env bash
# Installs deop from its packaged crate and from a git URL, and runs each binary outside the checkout.
set -euo pipefail
cd "$(dirname "$0")/.."

repository=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# Debug builds in the checkout's target folder reuse the dependencies that are built already.
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target}

check() {
  cargo install --quiet --locked --debug --force --root "$work" "$@"
  (cd / && "$work/bin/deop" validate -f - <"$repository/examples/helpdesk.yaml" && "$work/bin/deop" crds >"$work/crds")
  grep -q 'kind: CustomResourceDefinition' "$work/crds"
}

cargo package --quiet --locked --no-verify --allow-dirty --target-dir "$work"
tar -xzf "$work"/package/*.crate -C "$work"
check --path "$work"/discovery-engine-operator-*
check --git "file://$repository"
# That replaced the checkout's own debug binary.
cargo clean --quiet --package discovery-engine-operator --profile dev
