//! What there is to return to. That is what deop last applied, and not what the console may have left there since.

use serde_json::Value;

use super::{record, rolled_back};
use crate::model::api::{LastGood, Replaced, Verification};
use crate::model::json::digest;
use crate::reconcile::diff::{Change, Desired};
use crate::reconcile::lifecycle::{Context, Flow, Observation};

/// Status shares the API server's size limit with the spec. Values beyond this are kept in memory only.
const MAX_STORED_BYTES: usize = 128 << 10;

fn is_applied(cx: &Context, path: &str, value: &Value) -> bool {
    !cx.ledger.never_sent.contains(path)
        && cx.ledger.applied_digests.get(path) == Some(&digest(value))
}

/// The last applied value of a field, if it was kept.
fn applied<'a>(cx: &Context<'a>, path: &str) -> Option<&'a Value> {
    let stored = cx.ledger.verification.iter().flat_map(|it| &it.kept);
    let in_memory = cx
        .observed
        .last_good
        .as_ref()
        .unwrap_or(&cx.retry_state.last_good);
    let mut all = stored.chain(in_memory.iter());
    all.find(|kept| kept.path == path && is_applied(cx, path, &kept.value))
        .map(|kept| &kept.value)
}

/// The values that `goal` replaces. `changes` are those of its edits that Google doesn't have already.
pub fn replaced_by(cx: &Context, goal: &Desired, changes: &[Change]) -> Vec<Replaced> {
    let replaced = |path: &String, value| Replaced {
        path: path.clone(),
        value,
        owned: cx.ledger.owned_fields.contains(path),
        keys: cx.ledger.owned_keys.get(path).cloned(),
        tried: Some(goal.digest_at(path)),
    };
    let mut all = Vec::new();
    for change in changes.iter().filter(|change| change.is_unsent(cx.ledger)) {
        let path = &change.field.path;
        // Under ignoreDrift, the console's value is a rightful one.
        let is_rightful = !goal.is_compared(&change.field) && !change.old.is_null();
        let value = match applied(cx, path) {
            Some(applied) if !is_rightful => change.old_with(applied),
            _ => change.old.clone(),
        };
        all.push(replaced(path, value));
    }
    for (path, last) in &cx.ledger.applied_digests {
        let is_sent = changes.iter().any(|change| change.field.path == *path);
        let Some(field) = goal.field(path) else {
            continue;
        };
        let is_edited = match goal.fields.get(path) {
            Some(it) => it.digest.as_ref() != Some(last),
            None => !field.schema.rules.never_cleared,
        };
        if is_edited
            && !is_sent
            && goal.is_compared(&field)
            && !field.immutable
            && let Some(value) = applied(cx, path)
        {
            all.push(replaced(path, value.clone()));
        }
    }
    all.retain(|replaced| !rolled_back::covers(cx, &replaced.path));
    all
}

/// A suspension is when people fix things in the console, so what Google has after one is what to return to.
pub fn follow_suspension(cx: &Context) -> Flow<()> {
    let record = cx
        .ledger
        .verification
        .as_ref()
        .filter(|_| cx.observed.resolved.is_none());
    let Some(mut record) = record
        .filter(|_| cx.me.object.status().is_suspended())
        .cloned()
    else {
        return Ok(());
    };
    record.kept.clear();
    record.last_passed.clear();
    record::store(cx, record)?;
    match cx.observed.last_good {
        Some(_) => Ok(()),
        None => Err(Observation::LastGood([].into()).into()),
    }
}

pub fn drop_if_too_large(values: &mut Vec<Replaced>) {
    if values
        .iter()
        .map(|it| it.value.to_string().len())
        .sum::<usize>()
        > MAX_STORED_BYTES
    {
        values.clear();
    }
}

/// Runs when no edit is unverified, and keeps the applied values for the next one.
pub fn keep(cx: &Context, goal: &Desired, record: &Verification) -> Flow<()> {
    let mut all = Vec::new();
    if cx.gate().is_some_and(|it| it.rolls_back || it.preflights) {
        for path in &cx.ledger.owned_fields {
            let desired = goal.fields.get(path).map(|it| &it.value);
            let value = desired
                .filter(|value| is_applied(cx, path, value))
                .or_else(|| applied(cx, path));
            all.extend(value.map(|value| LastGood {
                path: path.clone(),
                value: value.clone(),
            }));
        }
    }
    // They are stored only along with another change, so that an object at rest causes no write.
    if !cx.is_stored {
        let mut record = record.clone();
        record.kept = those_that_fit(&all);
        record::store(cx, record)?;
    }
    all.retain(|kept| !record.kept.contains(kept));
    let known = cx.observed.last_good.as_deref();
    if known.unwrap_or(&cx.retry_state.last_good) != all {
        return Err(Observation::LastGood(all.into()).into());
    }
    Ok(())
}

fn those_that_fit(all: &[LastGood]) -> Vec<LastGood> {
    let mut room = MAX_STORED_BYTES;
    let fits = |kept: &&LastGood| {
        let rest = room.checked_sub(kept.value.to_string().len());
        room = rest.unwrap_or(room);
        rest.is_some()
    };
    all.iter().filter(fits).cloned().collect()
}
