#!/usr/bin/env bash
# Puts all that the image holds into DIR: a static deop, CA roots and the licence. Further arguments go to cargo.
set -euo pipefail

root=$1
shift
# Only the last link differs from a plain build, so the dependencies that are built already are used.
binary=$(cargo rustc --locked --bin deop --message-format json-render-diagnostics "$@" -- -C target-feature=+crt-static |
  sed -n 's/.*"executable":"\([^"]*\)".*/\1/p')
install -D -m 755 "$binary" "$root/deop"
install -D -m 644 /etc/ssl/certs/ca-certificates.crt "$root/etc/ssl/certs/ca-certificates.crt"
install -D -m 644 LICENSE "$root/LICENSE"
