//! What there is to return to. That is what deop last applied, and not what the console may have left there since.

use serde_json::Value;

use super::{holds, record};
use crate::model::api::rollout::{Kept, Replaced, Verification};
use crate::model::json::digest;
use crate::reconcile::diff::{Change, Desired};
use crate::reconcile::lifecycle::facts::Finding;
use crate::reconcile::lifecycle::situation::{Flow, Situation};

/// Status shares the API server's size limit with the spec. Values beyond this are kept in memory only.
const MAX_KEPT_BYTES: usize = 128 << 10;

fn is_applied(s: &Situation, path: &str, value: &Value) -> bool {
    !s.ledger.never_sent.contains(path)
        && s.ledger.applied_digests.get(path) == Some(&digest(value))
}

/// The last applied value of a field, if it was kept.
fn applied<'a>(s: &Situation<'a>, path: &str) -> Option<&'a Value> {
    let stored = s.ledger.verification.iter().flat_map(|record| &record.kept);
    let mut all = stored.chain(s.memory.kept.iter());
    all.find(|kept| kept.path == path && is_applied(s, path, &kept.value))
        .map(|kept| &kept.value)
}

/// The values that `goal` replaces. `changes` are those of its edits that Google doesn't have already.
pub fn replaced_by(s: &Situation, goal: &Desired, changes: &[Change]) -> Vec<Replaced> {
    let replaced = |path: &String, value| Replaced {
        path: path.clone(),
        value,
        owned: s.ledger.owned_fields.contains(path),
        keys: s.ledger.owned_keys.get(path).cloned(),
        tried: Some(goal.digest_at(path)),
    };
    let mut all = Vec::new();
    for change in changes.iter().filter(|change| change.is_unsent(s.ledger)) {
        let path = &change.slot.path;
        // Under ignoreDrift, the console's value is a rightful one.
        let is_rightful = !goal.is_compared(&change.slot) && !change.old.is_null();
        let value = match applied(s, path) {
            Some(applied) if !is_rightful => change.old_with(applied),
            _ => change.old.clone(),
        };
        all.push(replaced(path, value));
    }
    for (path, last) in &s.ledger.applied_digests {
        let is_sent = changes.iter().any(|change| change.slot.path == *path);
        let is_comparable = || {
            goal.slot(path)
                .is_some_and(|slot| goal.is_compared(&slot) && !slot.immutable)
        };
        let is_edited = match goal.fields.get(path) {
            Some(wanted) => wanted.digest.as_ref() != Some(last),
            None => goal
                .slot(path)
                .is_some_and(|slot| !slot.shape.traits.never_cleared),
        };
        if is_edited
            && !is_sent
            && is_comparable()
            && let Some(value) = applied(s, path)
        {
            all.push(replaced(path, value.clone()));
        }
    }
    all.retain(|replaced| !holds::covers(s, &replaced.path));
    all
}

/// Runs when no edit is unproven, and keeps the applied values for the next one.
pub fn keep(s: &Situation, goal: &Desired, record: &Verification) -> Flow<()> {
    let mut all = Vec::new();
    if goal
        .verify
        .as_ref()
        .is_some_and(|verify| verify.rolls_back() || verify.preflights())
    {
        for path in &s.ledger.owned_fields {
            let wanted = goal.fields.get(path).map(|wanted| &wanted.value);
            let value = wanted
                .filter(|value| is_applied(s, path, value))
                .or_else(|| applied(s, path));
            all.extend(value.map(|value| Kept {
                path: path.clone(),
                value: value.clone(),
            }));
        }
    }
    // The first release kept none, and an upgrade alone must cause no write.
    if !s.is_stored {
        record::store(
            s,
            Verification {
                kept: those_that_fit(&all),
                ..record.clone()
            },
        )?;
    }
    all.retain(|kept| !record.kept.contains(kept));
    if s.facts.kept.as_deref().unwrap_or(&s.memory.kept) != all {
        return Err(Finding::Kept(all.into()).into());
    }
    Ok(())
}

fn those_that_fit(all: &[Kept]) -> Vec<Kept> {
    let mut room = MAX_KEPT_BYTES;
    let fits = |kept: &&Kept| {
        let rest = room.checked_sub(kept.value.to_string().len());
        room = rest.unwrap_or(room);
        rest.is_some()
    };
    all.iter().filter(fits).cloned().collect()
}
