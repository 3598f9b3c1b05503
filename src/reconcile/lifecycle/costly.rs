//! A value that is costly to write is sent once. If Google then doesn't show it, another try would only cost the same.

use super::{Context, Flow};
use crate::model::api::Reason;
use crate::model::resource::Kind;
use crate::reconcile::diff::{Change, Diff};

/// The paths for `status.sentOnce`.
pub fn paths(kind: &Kind, changes: &[Change]) -> Vec<String> {
    let fields = changes.iter().map(|change| &change.field);
    let costly = fields.filter(|field| kind.cost_of(&field.keys[0]).is_some());
    costly.map(|field| field.path.clone()).collect()
}

pub fn is_repeat(cx: &Context, change: &Change) -> bool {
    cx.ledger.sent_once.contains(&change.field.path)
        && !change.is_unsent(cx.ledger)
        && cx.me.object.unhandled_request(cx.ledger).is_none()
}

/// Ends the reconcile if all that could close the gap is such a repeat.
pub fn refuse_repeat(cx: &Context, diff: &Diff) -> Flow<()> {
    let Some(change) = diff.changes.iter().find(|change| is_repeat(cx, change)) else {
        return Ok(());
    };
    let last_change = cx.ledger.last_change.as_ref().map(|change| change.time);
    if cx.may_still_land(last_change) || cx.may_still_land(cx.ledger.pending_update) {
        return Reason::Progressing.end("Google accepted the write but doesn't show it yet.");
    }
    let cost = cx.kind.cost_of(&change.field.keys[0]).unwrap_or_default();
    Reason::NotConverging.end(format!(
        "Google accepted {} but doesn't show the value, and deop doesn't repeat a costly write. {cost} Give the \
         manifest Google's value, or list the field in ignoreDrift. To send it once more, set the annotation \
         deop.dev/reconcile-at.",
        change.field.path
    ))
}
