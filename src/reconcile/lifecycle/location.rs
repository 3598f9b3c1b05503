//! A location's identity provider and default key reach only what is created after them.

use std::time::Duration;

use serde_json::Value;

use super::Purpose;
use super::claim::{counts, shares_project};
use super::peer::{Peer, Stance};
use super::situation::{Flow, Next, Situation};
use crate::model::api::problem::Reason;
use crate::model::api::time;
use crate::model::kinds;
use crate::model::resource::kind::Kind;

/// Time for the other objects of one `kubectl apply` to arrive. A creation time is cut to the second, so one is sure.
const SAME_APPLY: Duration = Duration::from_secs(2);

/// Succeeds once no object is about to change a setting that a new resource would keep for good.
pub fn await_settings(s: &Situation) -> Flow<()> {
    let exists_here = |kind: &&Kind| {
        let location = kind.spec().member("location");
        location.is_none_or(|shape| shape.matches(&s.common.location))
    };
    let settings = s.kind.created_after.iter();
    let settings: Vec<_> = settings
        .filter_map(|name| kinds::named(name))
        .filter(exists_here)
        .collect();
    if settings.is_empty() {
        return Ok(());
    }
    let root = s.common.root()?;
    for kind in settings {
        let mut objects = s.view.roster.of_kind_in(kind, &root);
        if let Some(first) = objects.find(|peer| is_pending(s, peer)) {
            return Reason::WaitingForDependency.end(format!(
                "{} is not ready yet, and applies only to what is created after it.",
                first.key
            ));
        }
    }
    let created = s.me.object.created_at();
    let left = created.and_then(|created| time::left(created, SAME_APPLY, s.view.now));
    match left.filter(|_| s.view.settings.purpose == Purpose::Operate) {
        Some(left) => Err(Next::Postpone(left)),
        None => Ok(()),
    }
}

fn is_pending(s: &Situation, peer: &Peer) -> bool {
    let is_settled = match peer.reason {
        Some(Reason::Synced | Reason::Conflict) => true,
        Some(Reason::Suspended) => peer.holds(),
        _ => false,
    };
    let will_write = peer.stance != Stance::Observes && !peer.object.is_deleting();
    // A key that is not the default reaches only what names it.
    let is_off = |switch| {
        peer.object
            .spec::<Value>()
            .is_ok_and(|spec| spec[switch] == false)
    };
    let governs = || !peer.kind.unset_before_delete.is_some_and(is_off);
    will_write
        && !is_settled
        && governs()
        && counts(s, peer)
        && shares_project(s, peer) != Some(false)
}
