#!/usr/bin/env bash
# Breaks a copy of the operator in one way at a time, and fails unless the fault campaign notices each.
set -euo pipefail
cd "$(dirname "$0")/.."

copy=${CARGO_TARGET_DIR:-$PWD/target}/sabotage
export CARGO_TARGET_DIR=$copy/target DEOP_CAMPAIGN_FAULTS=${FAULTS:-150}
mkdir -p "$copy"

sabotage() {
  local what=$1 file=$2 from=$3 to=$4 source
  git ls-files -z | tar --null -T - -c | tar -x --touch -C "$copy"
  source=$(<"$file")
  [[ $source == *"$from"* ]] || { echo "$file no longer holds: $from" >&2 && exit 1; }
  printf '%s\n' "${source/"$from"/"$to"}" >"$copy/$file"
  (cd "$copy" && cargo test --quiet --test e2e campaign >log 2>&1) || true
  printf '%s: ' "$what"
  grep -m 1 -o 'VIOLATION.\{0,220\}' "$copy/log" || { echo "NOT NOTICED; see $copy/log" && exit 1; }
}

sabotage "A patch doesn't copy unowned fields" src/diff/changes.rs \
  'json::get(live, mask)' 'json::get(live, mask).filter(|_| false)'
sabotage "A create isn't recorded first" src/runtime/apply.rs \
  'Some(PendingCreate { time: now(), parent, display_name })' 'Some(PendingCreate { time: now(), parent, display_name }).filter(|_| false)'
sabotage "Adopted resources are deleted" src/diff/changes.rs \
  'record.origin == Some(Origin::Adopted)' 'record.origin == Some(Origin::Adopted) && false'
sabotage "Removed fields aren't cleared" src/diff/changes.rs \
  'let clearable = ' 'let clearable = false && '
