//! When the next import is due, and when it is late.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use crate::model::api::{ImportSpec, LastImport, Reason};
use crate::reconcile::lifecycle::CachedObject;
use crate::reconcile::lifecycle::cached::Management;

const FIRST_RETRY: Duration = Duration::from_secs(60);
const LONGEST_RETRY: Duration = Duration::from_secs(24 * 3600);
/// Google says that a large import takes hours.
const LONGEST_IMPORT: Duration = Duration::from_secs(6 * 3600);

/// An import that failed as a whole is tried again, since its fix, such as a role on the bucket, changes no manifest.
pub fn next_due(spec: &ImportSpec, last: &LastImport) -> Option<Timestamp> {
    let doubled = |errors: u32| FIRST_RETRY * (1 << errors.saturating_sub(1).min(20));
    let retry = last
        .errors_in_a_row
        .map(|it| doubled(it).min(LONGEST_RETRY));
    let wait = spec.every().into_iter().chain(retry).min()?;
    last.time.timestamp().checked_add(wait).ok()
}

/// Whether an import has not ended a whole `every` after it was due, or six hours if that is sooner.
pub fn is_overdue(cached: &CachedObject, now: Timestamp) -> bool {
    let is_active =
        cached.management != Management::Observes && cached.reason != Some(Reason::Suspended);
    let (Ok(spec), true) = (cached.object.spec::<ImportSpec>(), is_active) else {
        return false;
    };
    let status = cached.object.status().import;
    let due = match &status.last_import {
        Some(last) => next_due(&spec, last),
        None => cached.object.created_at(),
    };
    let sent = status.pending_import.map(|it| it.time.timestamp());
    let allowed = spec.every().unwrap_or(LONGEST_IMPORT).min(LONGEST_IMPORT);
    let is_late = |since: Timestamp| since.checked_add(allowed).is_ok_and(|end| end < now);
    due.into_iter().chain(sent).any(is_late)
}
