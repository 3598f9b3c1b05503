//! The role that a spec may ask to have granted to one of Google's service agents.

use super::facts::{Finding, Seen};
use super::intent::{Intent, Write};
use super::locate::members;
use super::members::await_siblings;
use super::notice::Topic;
use super::share::{self, SERVICE_AGENT, granted};
use super::situation::{Flow, Situation};
use crate::model::api::problem::Reason;
use crate::model::api::spec::DeletionPolicy;
use crate::model::json::text;
use crate::model::resource::grant::{Grant, read_policy, write_policy};
use crate::reconcile::diff::Desired;

/// Succeeds once a read of the project's policy shows the binding, or lacks one that deop added and nobody wants.
pub fn ensure(s: &Situation, desired: &Desired) -> Flow<()> {
    match desired.grant {
        Some(grant) => set(s, grant, true),
        None if s.kind.grant.is_some() && s.manages() => {
            revoke(s)?;
            share::forget_revoked(s, &Default::default())
        }
        None => Ok(()),
    }
}

/// For a resource that is deleted. One that is left still needs the binding.
pub fn withdraw(s: &Situation) -> Flow<()> {
    if s.kind.grant.is_none() {
        return Ok(());
    }
    revoke(s)?;
    await_siblings(s)
}

fn revoke(s: &Situation) -> Flow<()> {
    let was_added = granted(s.kind, s.ledger).contains(SERVICE_AGENT);
    let Some(grant) = s.kind.grant.filter(|_| was_added) else {
        return Ok(());
    };
    let siblings = share::enforcing(s)?;
    if siblings.iter().any(|(_, share)| !share.listed.is_empty()) || has_one_without_object(s)? {
        return Ok(());
    }
    set(s, grant, false)
}

/// A resource that was left, or made by hand, may need the binding and can't say so.
fn has_one_without_object(s: &Situation) -> Flow<bool> {
    let listed = members(s, s.kind, &s.common.root()?)?.unwrap_or_default();
    Ok(listed.iter().any(|live| {
        let mut objects = s.view.roster.at(&live.name).into_iter();
        !objects.any(|peer| {
            !peer.object.is_deleting() || peer.deletion_policy == Some(DeletionPolicy::Delete)
        })
    }))
}

fn set(s: &Situation, grant: Grant, is_wanted: bool) -> Flow<()> {
    let project = &s.common.project;
    let Some(number) = s.view.projects.number(project) else {
        return Err(s.look_up(project));
    };
    let Some(policy) = s.fetch(read_policy(project))? else {
        return Reason::Retrying.end(format!(
            "Google answered 404 for the IAM policy of project {project}."
        ));
    };
    let Some(changed) = grant.set_in(policy, number, is_wanted) else {
        return Ok(());
    };
    if s.common.observes() {
        return report_missing(s, grant);
    }
    if s.facts.wrote_project_policy {
        return Reason::Retrying.end("Google accepted the new IAM policy but doesn't show it yet.");
    }
    if text(&policy["etag"]).is_empty() {
        return Reason::Retrying
            .end("The IAM policy came without an etag, so writing it could lose bindings.");
    }
    let role = grant.role;
    let (intent, notice) = if is_wanted {
        let message = format!("Granted {role} to Google's service agent.");
        (Intent::Grant, Topic::Granted.says(message))
    } else {
        let message = format!("Took {role} from Google's service agent.");
        (Intent::Revoke, Topic::Revoked.says(message))
    };
    s.write(Write {
        request: write_policy(project, changed),
        intent,
        notice: Some(notice),
    })
}

fn report_missing(s: &Situation, grant: Grant) -> Flow<()> {
    if let Some(seen) = s
        .facts
        .seen
        .as_ref()
        .filter(|seen| seen.ungranted.is_none())
    {
        return Err(Finding::Seen(Box::new(Seen {
            ungranted: Some(grant.field),
            ..seen.clone()
        }))
        .into());
    }
    Reason::Drifted.end(format!(
        "Google's service agent lacks {}. With managementPolicy Observe, it is not granted.",
        grant.role
    ))
}
