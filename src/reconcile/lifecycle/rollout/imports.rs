//! An app can't answer from documents that are still on their way, so checks wait for its imports.

use std::time::Duration;

use crate::model::api::{Reason, time};
use crate::reconcile::lifecycle::cached::Management;
use crate::reconcile::lifecycle::claim::{counts, shares_project};
use crate::reconcile::lifecycle::{CachedObject, Context, Flow, Next};

/// Helm applies an Assistant a moment before the imports of the same release.
const SAME_APPLY: Duration = Duration::from_secs(1);

/// Succeeds once each import behind the object has been Ready since its manifest last changed. So a scheduled import
/// holds nothing up. Neither does any import hold up a rollout that has begun, which must end in bounded time.
pub fn await_documents(cx: &Context) -> Flow<()> {
    // An import waits for its data store, so only what answers questions can wait for an import.
    if cx.kind.answers.is_none() || cx.ledger.has_rollout_slot() || cx.is_plan() {
        return Ok(());
    }
    let imports = cx.view.cache.imports_behind(cx.me);
    if let Some(import) = imports.iter().find(|it| is_filling(cx, it)) {
        // The app's other objects hold back a failure only for a change that is on its way.
        let reason = match import.rollout.is_busy {
            true => Reason::Progressing,
            false => Reason::WaitingForDependency,
        };
        return reason.end(format!(
            "{} is not ready yet, and the checks need its documents.",
            import.key
        ));
    }
    let editor = cx.me.object.editor.as_ref();
    let edited = editor.and_then(|it| it.time.as_ref());
    match edited.and_then(|edited| time::left(edited.0, SAME_APPLY, cx.view.now)) {
        Some(left) if !imports.is_empty() => Err(Next::Postpone(left)),
        _ => Ok(()),
    }
}

fn is_filling(cx: &Context, import: &CachedObject) -> bool {
    let will_import = import.management != Management::Observes
        && import.reason != Some(Reason::Suspended)
        && !import.object.is_deleting();
    will_import
        && import.object.status().import.ready_generation != Some(import.object.generation())
        && counts(cx, import)
        && shares_project(cx, import) != Some(false)
}
