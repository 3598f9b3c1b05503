//! What deop opened to the public, it closes when the object goes.

use std::collections::BTreeSet;

use serde_json::json;

use super::admit::admit;
use super::converge::send_withdrawal;
use super::locate::{Place, locate};
use super::members::await_late_grant;
use super::share::{self, all_applied, granted};
use super::{Context, Event, EventReason, Flow, tombstone};
use crate::model::api::DeletionPolicy;

/// The switch that a deleted object must turn off. `Delete` also closes what was public before.
pub fn switch_to_close(cx: &Context) -> Option<&'static str> {
    let switch = cx.kind.public_switch.filter(|_| cx.manages())?;
    let is_open = |access: BTreeSet<String>| access.contains(switch);
    let must_close = match cx.common.deletion_policy {
        Some(DeletionPolicy::Orphan) => false,
        Some(DeletionPolicy::Delete) if all_applied(cx.kind, cx.ledger).is_some_and(is_open) => {
            true
        }
        _ => is_open(granted(cx.kind, cx.ledger)),
    };
    must_close.then_some(switch)
}

/// Succeeds once a read shows the resource closed, or gone.
pub fn close(cx: &Context, place: &Place, switch: &str) -> Flow<Option<Event>> {
    admit(cx)?;
    let Some(live) = locate(cx, place)? else {
        return Ok(None);
    };
    // The write changes the applied value, so from here on only the record says that the switch is this object's.
    cx.record(cx.ledger.with_granted([switch.into()].into()))?;
    send_withdrawal(cx, live, switch, &json!(false))?;
    await_late_grant(cx)?;
    tombstone::leave(cx)?;
    Ok(Some(EventReason::Orphaned.says(format!(
        "Turned {switch} off, and left the rest of {}, because Google has no way to delete it.",
        live.name
    ))))
}

/// Runs once Google matches the manifest, which may have turned the switch off.
pub fn forget_closed(cx: &Context) -> Flow<()> {
    match all_applied(cx.kind, cx.ledger)
        .filter(|_| cx.kind.public_switch.is_some() && cx.manages())
    {
        Some(open) => share::forget_revoked(cx, &open),
        None => Ok(()),
    }
}
