//! What deop opened to the public, it closes when the object goes.

use std::collections::BTreeSet;

use serde_json::json;

use super::admit::admit;
use super::converge::send_withdrawal;
use super::locate::{Place, locate};
use super::members::await_late_grant;
use super::notice::{Notice, Topic};
use super::share::{self, all_applied, granted};
use super::situation::{Flow, Situation};
use crate::model::api::spec::DeletionPolicy;

/// The switch that a deleted object must turn off. `Delete` also closes what was public before.
pub fn switch_to_close(s: &Situation) -> Option<&'static str> {
    let switch = s.kind.public_switch.filter(|_| s.manages())?;
    let is_open = |access: BTreeSet<String>| access.contains(switch);
    let must_close = match s.common.deletion_policy {
        Some(DeletionPolicy::Orphan) => false,
        Some(DeletionPolicy::Delete) if all_applied(s.kind, s.ledger).is_some_and(is_open) => true,
        _ => is_open(granted(s.kind, s.ledger)),
    };
    must_close.then_some(switch)
}

/// Succeeds once a read shows the resource closed, or gone.
pub fn close(s: &Situation, place: &Place, switch: &str) -> Flow<Option<Notice>> {
    admit(s)?;
    let Some(live) = locate(s, place)? else {
        return Ok(None);
    };
    // The write changes the applied value, so from here on only the record says that the switch is this object's.
    s.record(s.ledger.with_granted([switch.into()].into()))?;
    send_withdrawal(s, live, switch, &json!(false))?;
    await_late_grant(s)?;
    Ok(Some(Topic::Orphaned.says(format!(
        "Turned {switch} off, and left the rest of {}, because Google has no way to delete it.",
        live.name
    ))))
}

/// Runs once Google matches the manifest, which may have turned the switch off.
pub fn forget_closed(s: &Situation) -> Flow<()> {
    match all_applied(s.kind, s.ledger).filter(|_| s.kind.public_switch.is_some() && s.manages()) {
        Some(open) => share::forget_revoked(s, &open),
        None => Ok(()),
    }
}
