#!/usr/bin/env bash
# Publishes what release-build.sh made on each machine: the image and the charts to a registry, and the rest to GitHub.
#   release-publish.sh DIR TAG REGISTRY/ACCOUNT
set -euo pipefail
out=$(cd "$1" && pwd) tag=$2 registry=$3
cd "$(dirname "$0")/.."

version=${tag#v}
if ! grep -qx "version = \"$version\"" Cargo.toml; then
  echo "release-publish.sh: the tag $tag is not the version in Cargo.toml; change one of them" >&2
  exit 1
fi
PATH=$(scripts/tools.sh all):$PATH
work=$(mktemp -d)
trap 'buildah rmi --all --force >/dev/null; rm -rf "$work"' EXIT
# shellcheck source=scripts/buildah.sh
source scripts/buildah.sh
for_buildah=() for_helm=()
if [[ $registry == 127.0.0.1:* ]]; then
  for_buildah=(--tls-verify=false) for_helm=(--plain-http)
fi

# The final stage runs no command, so one machine can assemble it for every architecture.
for files in "$out"/image-*.tar; do
  architecture=$(basename "$files" .tar | cut -d - -f 2)
  mkdir -p "$work/$architecture/image"
  tar -xf "$files" -C "$work/$architecture/image"
  build_final_stage "$work/$architecture" --platform "linux/$architecture" --manifest deop
done
buildah manifest push --quiet --all --signature-policy "$policy" "${for_buildah[@]}" deop "docker://$registry/deop:$version"

cp -R charts/deop "$work/chart"
sed -i "s|^  repository: deop$|  repository: $registry/deop|" "$work/chart/values.yaml"
helm package "$work/chart" --version "$version" --app-version "$version" --destination "$out"
helm package charts/deop-app --version "$version" --destination "$out"
for chart in deop deop-app; do
  helm push "${for_helm[@]}" "$out/$chart-$version.tgz" "oci://$registry/charts"
done

SYFT_CHECK_FOR_APP_UPDATE=false syft scan --quiet file:Cargo.lock --source-name deop --source-version "$version" \
  --output "spdx-json=$out/deop-$version.spdx.json"
cd "$out"
sha256sum deop-* >SHA256SUMS
gh release create "$tag" --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes deop-* SHA256SUMS
