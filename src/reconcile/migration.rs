//! Reads a status that an earlier format wrote. Format 1 is commit cec2569, and format 2 is commit e6161f6.
//!
//! An upgrade alone must cause no write, so nothing is converted ahead of time. Each function gives what an earlier
//! format did not record, and the next status that is stored anyway records it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::diff::{Desired, DesiredField};
use crate::model::api::status::Status;
use crate::model::api::{Baseline, Phase, RolledBackEdit, Time, Verification};
use crate::model::checks::{CheckSet, Grade};
use crate::model::json::digest;
use crate::model::schema::Merge;

/// Format 1 recorded no keys of an extra field. If Google has exactly what was applied, they are all the object's.
pub fn owns_all_keys(status: &Status, path: &str, current: &Value) -> bool {
    status.applied_digests.get(path) == Some(&digest(current))
}

/// Format 2 recorded no keys of a schema or a keyed list, without which a removal would go unseen.
pub fn lacks_keys(status: &Status, desired: &DesiredField) -> bool {
    let rules = &desired.field.schema.rules;
    (rules.merge == Merge::Document || rules.merge.item_key().is_some())
        && !status.owned_keys.contains_key(&desired.field.path)
}

/// Format 1 has no `uses`, which is added along with the first new value.
pub fn may_record_uses(before: &Status, after: &Status) -> bool {
    !after.uses.is_empty() || after.applied_digests != before.applied_digests
}

/// Format 2 has no `granted`. There it is all the access that was applied, unless the object never wrote.
pub fn granted(status: &Status, applied: Option<BTreeSet<String>>) -> BTreeSet<String> {
    let has_written = status.last_change.is_some();
    applied.filter(|_| has_written).unwrap_or_default()
}

/// Format 1 stored only the revision that failed, and not each value that it tried. If the manifest still has that
/// revision, those values are the manifest's.
pub fn add_tried_values(
    edit: &mut RolledBackEdit,
    status: &Status,
    record: &Verification,
    desired: &Desired,
) {
    if edit.replaced.iter().all(|it| it.tried.is_some()) {
        return;
    }
    // The fields that were not rolled back are still as applied.
    let applied = status.applied_digests.iter();
    let mut digests: BTreeMap<_, _> = applied.map(|(path, digest)| (path, Some(digest))).collect();
    for replaced in &record.replaced {
        match desired.fields.get(&replaced.path) {
            Some(field) => digests.insert(&replaced.path, field.digest.as_ref()),
            None => digests.remove(&replaced.path),
        };
    }
    if [desired.revision(), desired.revision_of(digests)].contains(&record.revision) {
        edit.checks_digest = desired.checks_digest(&edit.failed_checks);
        for replaced in &mut edit.replaced {
            replaced.tried = Some(desired.digest_at(&replaced.path));
        }
    }
}

/// Formats 1 and 2 made a secret's digest from the Secret's resource version. That form stays while it still holds.
pub fn keep_digest_of_versions(status: &Status, desired: &mut DesiredField, of_versions: String) {
    if status.applied_digests.get(&desired.field.path) == Some(&of_versions) {
        desired.digest = Some(of_versions);
    }
}

/// Formats 1 and 2 stored no baseline, only the results of the object's own checks by name. `set` has those checks.
pub fn baseline(record: &Verification, set: Option<&CheckSet>) -> Option<Baseline> {
    if record.baseline.is_some()
        || record.last_run_time.is_some()
        || !matches!(record.phase, Phase::Passed | Phase::Failed)
    {
        return record.baseline.clone();
    }
    let set = set?;
    let passes = set.verify.checks.iter().filter_map(|check| {
        let result = record.checks.iter().find(|it| it.name == check.name)?;
        // It is not known how a check failed, so the failure excuses no leak.
        let grade = if result.passed {
            Grade::Passed
        } else {
            Grade::Missed
        };
        Some((check.id(&set.resource), grade))
    });
    Some(Baseline::new(Time::default(), &passes.collect()))
}
