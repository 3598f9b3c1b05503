//! A rename may delete the old object before it applies the new one. So an object that leaves its resource in Google
//! also leaves a *tombstone* in its namespace, from which the next object learns which fields it must clear.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::locate::was_made_again;
use super::{Context, EventReason, Flow, Step};
use crate::model::api::status::Status;
use crate::model::api::{DeletionPolicy, Reason, Time};
use crate::model::resource::Live;

/// This is a stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Tombstone {
    /// The name of the deleted object.
    pub object: String,
    pub time: Time,
    /// What its status said of its fields.
    pub status: Status,
}

impl Tombstone {
    /// Longer than a sync with slow waves takes. A later object is no rename, and adopts only what it lists.
    pub const LIFETIME: Duration = Duration::from_secs(3600);
}

/// Runs just before the object goes. `Orphan` gives the fields up too, so it removes an earlier object's tombstone.
pub fn leave(cx: &Context) -> Flow<()> {
    let Some(name) = cx.ledger.name().filter(|_| cx.manages()) else {
        return Ok(());
    };
    // A deleted grant takes its members out of the policy, so it leaves nothing to pass on.
    if cx.kind.lists_members() || cx.observed.has_stored_tombstone {
        return Ok(());
    }
    let passes_on = cx.common.deletion_policy != Some(DeletionPolicy::Orphan)
        && cx.ledger.missing_since.is_none()
        && !cx.ledger.is_deleting();
    let tombstone = passes_on.then(|| Tombstone {
        object: cx.me.key.name.to_string(),
        time: Time::from(cx.started),
        status: cx.ledger.fields_only(),
    });
    Err(Step::StoreTombstone(name, tombstone.map(Box::new)).into())
}

/// For an object that is about to adopt a resource.
pub fn inherit(cx: &Context, live: &Live) -> Flow<()> {
    if cx.ledger.holds() || cx.common.observes() || cx.kind.lists_members() {
        return Ok(());
    }
    let tombstone = match &cx.observed.tombstone {
        None => return Err(Step::ReadTombstone(live.name.clone()).into()),
        Some(Ok(found)) => found.as_deref(),
        Some(Err(cause)) => {
            return Reason::Retrying.end(format!(
                "Can't tell whether a deleted object has just left the resource: {cause}"
            ));
        }
    };
    let is_of_this_rename = |it: &&Tombstone| {
        it.time.left_of(Tombstone::LIFETIME, cx.started).is_some()
            && !was_made_again(&it.status, live)
    };
    let Some(tombstone) = tombstone.filter(is_of_this_rename) else {
        return Ok(());
    };
    let message = format!(
        "Adopted {}, with the fields that {} managed.",
        live.name, tombstone.object
    );
    let ledger = cx.ledger.adopted_after(live, &tombstone.status);
    cx.announce(ledger, EventReason::Adopted.says(message))
}
