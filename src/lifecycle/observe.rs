//! Finding an object's resource in Google, and deciding what to do about it.

use std::time::Duration;

use serde_json::Value;

use crate::api::problem::{Problem, Reason};
use crate::api::status::{PendingCreate, Status, age};
use crate::diff::{self, Decision, Desired};
use crate::google::Caller;
use crate::json::text;
use crate::resource::grant::Grant;
use crate::resource::kind::Kind;
use crate::resource::name::ResourceName;

/// How to recognize a resource whose id Google picks.
pub struct Search<'a> {
    pub kind: &'static Kind,
    pub parent: &'a ResourceName,
    pub uid: &'a str,
    pub display_name: &'a str,
    /// Whether another object has this resource.
    pub taken: &'a (dyn Fn(&ResourceName) -> bool + Sync),
}

impl Search<'_> {
    /// What this object made, by its label; else what has its display name and no owner.
    async fn matches(&self, google: &Caller) -> Result<(Vec<Value>, bool), Problem> {
        let mut all = google.members(self.kind, self.parent).await?;
        let labelled = |resource: &Value| {
            self.kind
                .address
                .uid_label()
                .is_some_and(|label| resource["labels"][label] == self.uid)
        };
        let surely_ours = all.iter().any(labelled);
        all.retain(|resource| match surely_ours {
            true => labelled(resource),
            false => {
                resource["displayName"] == self.display_name
                    && ResourceName::of(resource).is_ok_and(|name| !(self.taken)(&name))
            }
        });
        Ok((all, surely_ours))
    }

    /// The result of a create whose reply never came. `None` once `grace` has passed without one.
    pub async fn recover(
        &self,
        google: &Caller,
        intent: &PendingCreate,
        grace: Duration,
    ) -> Result<Option<Value>, Problem> {
        let (mut found, surely_ours) = Search {
            display_name: &intent.display_name,
            ..*self
        }
        .matches(google)
        .await?;
        if self.kind.address.uid_label().is_some() && !surely_ours {
            found.clear();
        }
        if found.len() > 1 {
            return Err(self.ask_for_id(&found));
        }
        still_awaited(found.pop(), intent, grace)
    }

    /// For an object with no record. A namesake is taken only if `guess`: it may be anyone's.
    pub async fn lookalike(&self, google: &Caller, guess: bool) -> Result<Option<Value>, Problem> {
        let (mut found, surely_ours) = self.matches(google).await?;
        match found.len() {
            0 => Ok(None),
            1 if surely_ours || guess => Ok(found.pop()),
            _ => Err(self.ask_for_id(&found)),
        }
    }

    fn ask_for_id(&self, found: &[Value]) -> Problem {
        let ids: Vec<_> = found
            .iter()
            .filter_map(|resource| text(&resource["name"]).rsplit('/').next())
            .collect();
        Reason::Conflict.because(format!(
            "Google already has {} named {:?} under {}, with id {}. Set spec.id to adopt one, or change displayName to create another.",
            self.kind.address.collection(),
            self.display_name,
            self.parent,
            ids.join(", ")
        ))
    }
}

/// Waits out the time in which a create with no known result may still take effect.
pub fn still_awaited(
    found: Option<Value>,
    intent: &PendingCreate,
    grace: Duration,
) -> Result<Option<Value>, Problem> {
    // The recorded time is cut to whole seconds.
    if found.is_none() && age(&intent.time) < grace + Duration::from_secs(1) {
        let wait = humantime::format_duration(grace);
        return Err(Reason::Progressing.because(format!(
            "A create had no reply. Waiting up to {wait} for its result to appear."
        )));
    }
    Ok(found)
}

/// The name to read. Only the id comes from status, so status can't point at another project.
pub fn known_name(desired: &Desired, record: &Status) -> Result<Option<ResourceName>, Problem> {
    let held = record
        .name()
        .map(|name| name.parent())
        .or_else(|| record.pending_create.as_ref()?.parent.parse().ok());
    // The record says what this object did to one resource, and must not pass to another.
    if let Some(held) =
        held.filter(|held| record.holds() && held.local_path() != desired.parent.local_path())
    {
        return Err(Reason::Invalid.because(format!(
            "Its reference now leads to {}, but its resource is under {held}. Restore the target's id, or delete this object and apply it again.",
            desired.parent
        )));
    }
    Ok(desired.name.clone().or_else(|| {
        desired
            .parent
            .child(desired.kind.address.collection(), record.name()?.id())
            .ok()
    }))
}

/// Decides, after asking Resource Manager for any project number that would settle a difference.
pub async fn decide(
    google: &Caller,
    desired: &Desired,
    live: Option<&Value>,
    record: &Status,
) -> Result<Decision, Problem> {
    loop {
        let decision = diff::decide(desired, live, record, &google.projects());
        let Some(project) = decision.unsure.first() else {
            return Ok(decision);
        };
        google.look_up(project).await?;
    }
}

pub fn ungranted(grant: &Grant) -> Problem {
    Reason::Drifted.because(format!(
        "Google's service agent lacks {}. With managementPolicy Observe, it is not granted.",
        grant.role
    ))
}
