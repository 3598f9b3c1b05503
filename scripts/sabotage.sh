#!/usr/bin/env bash
# Breaks a copy of the operator in one way at a time, and fails unless the search or the campaign notices each.
set -euo pipefail
cd "$(dirname "$0")/.."

copy=${CARGO_TARGET_DIR:-$PWD/target}/sabotage
export CARGO_TARGET_DIR=$copy/target DEOP_CAMPAIGN_FAULTS=${FAULTS:-150}
mkdir -p "$copy"

fresh_copy() {
  printf '%s: ' "$1"
  rm -rf "$copy/src" "$copy/tests"
  git ls-files -z | tar --null -T - -c | tar -x --touch -C "$copy"
}

replace() {
  local file=$1 from=$2 to=$3 source
  source=$(<"$copy/$file")
  [[ $source == *"$from"* ]] || { echo "$file no longer holds: $from" >&2 && exit 1; }
  printf '%s\n' "${source/"$from"/"$to"}" >"$copy/$file"
}

# The arguments after the first go to cargo test, which must report a violation that matches the first.
expect_violation() {
  local pattern=$1
  shift
  (cd "$copy" && cargo test --quiet --no-run "$@" >log 2>&1) || { echo "DOES NOT BUILD; see $copy/log" && exit 1; }
  (cd "$copy" && cargo test --quiet "$@" -- --include-ignored >log 2>&1) || true
  grep -m 1 -o "VIOLATION.*\($pattern\).\{0,220\}" "$copy/log" || { echo "NOT NOTICED; see $copy/log" && exit 1; }
}

fresh_copy "A create with no reply stays open for good, and claims whatever appears"
replace src/reconcile/lifecycle/locate.rs 'create.is_some_and(|create| !cx.may_still_land' \
  'cx.me.object.is_deleting() && create.is_some_and(|create| !cx.may_still_land'
replace src/reconcile/lifecycle/locate.rs '|create| cx.ledger.awaits_accepted_create() ||' '|create| true ||'
expect_violation "claimed what it did not make\|foreign was deleted" --lib around_a_create

fresh_copy "A write is decided on a manifest that has changed since"
replace src/reconcile/lifecycle/reconcile/mod.rs 'latest.object.spec_differs_from(&self.me.object)' 'false'
replace src/reconcile/lifecycle/reconcile/storing.rs 'self.store(status, Precondition::SameVersion)' 'self.store(status, Precondition::SameStatus)'
expect_violation "manifest forbids\|under Observe" --lib around_a_deletion

fresh_copy "One 404 ends the record"
replace src/reconcile/lifecycle/locate.rs '    let was_just_deleted =' \
  'if !cx.me.object.is_deleting() { cx.record(cx.ledger.lost())?; } let was_just_deleted ='
expect_violation "has leaked" --lib around_a_deletion

fresh_copy "A grant goes before its sibling has recorded their member"
replace src/reconcile/lifecycle/members.rs '    await_siblings(cx)?;' ''
expect_violation "access is left behind" --lib leaves_access_behind

fresh_copy "A patch doesn't copy unowned fields"
replace src/reconcile/diff/patch.rs 'json::get(live, mask)' 'json::get(live, mask).filter(|_| false)'
expect_violation "" --test e2e campaign

fresh_copy "A create isn't recorded first"
replace src/reconcile/lifecycle/reconcile/storing.rs 'if is_recorded &&' \
  'if matches!(write.intent, crate::reconcile::lifecycle::Intent::Create(_)) || is_recorded &&'
expect_violation "" --test e2e campaign

fresh_copy "Adopted resources are deleted"
replace src/reconcile/lifecycle/remove.rs 'cx.ledger.origin == Some(Origin::Adopted)' 'false'
expect_violation "" --test e2e campaign

fresh_copy "Removed fields aren't cleared"
replace src/reconcile/diff/differ.rs 'if self.is_set_in_another_form(field)' 'if true'
expect_violation "" --test e2e campaign
