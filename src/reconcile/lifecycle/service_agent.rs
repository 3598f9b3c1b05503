//! The role that a spec may ask to have granted to one of Google's service agents.

use super::converge::note_ungranted;
use super::locate::members;
use super::members::await_siblings;
use super::share::{self, SERVICE_AGENT, granted};
use super::{Context, EventReason, Flow, Intent};
use crate::model::api::{DeletionPolicy, Reason};
use crate::model::json::text;
use crate::model::resource::Grant;
use crate::model::resource::grant::{read_policy, write_policy};
use crate::reconcile::diff::Desired;

/// Succeeds once a read of the project's policy shows the binding, or lacks one that deop added and nobody wants.
pub fn ensure(cx: &Context, desired: &Desired) -> Flow<()> {
    match desired.grant {
        Some(grant) => set(cx, grant, true),
        None if cx.kind.grant.is_some() && cx.manages() => {
            revoke(cx)?;
            share::forget_revoked(cx, &Default::default())
        }
        None => Ok(()),
    }
}

/// For a resource that is deleted. One that is left still needs the binding.
pub fn withdraw(cx: &Context) -> Flow<()> {
    if cx.kind.grant.is_none() {
        return Ok(());
    }
    revoke(cx)?;
    await_siblings(cx)
}

fn revoke(cx: &Context) -> Flow<()> {
    let was_added = granted(cx.kind, cx.ledger).contains(SERVICE_AGENT);
    let Some(grant) = cx.kind.grant.filter(|_| was_added) else {
        return Ok(());
    };
    let siblings = share::enforcing(cx)?;
    if siblings.iter().any(|(_, share)| !share.listed.is_empty()) || has_one_without_object(cx)? {
        return Ok(());
    }
    set(cx, grant, false)
}

/// A resource that was left, or made by hand, may need the binding and can't say so.
fn has_one_without_object(cx: &Context) -> Flow<bool> {
    let listed = members(cx, cx.kind, &cx.common.root()?)?.unwrap_or_default();
    Ok(listed.iter().any(|live| {
        let mut objects = cx.view.cache.at(&live.name).into_iter();
        !objects.any(|cached| {
            !cached.object.is_deleting() || cached.deletion_policy == Some(DeletionPolicy::Delete)
        })
    }))
}

fn set(cx: &Context, grant: Grant, is_granted: bool) -> Flow<()> {
    let project = &cx.common.project;
    let Some(number) = cx.view.projects.number(project) else {
        return Err(cx.look_up(project));
    };
    let Some(policy) = cx.fetch(read_policy(project))? else {
        return Reason::Retrying.end(format!(
            "Google answered 404 for the IAM policy of project {project}."
        ));
    };
    let Some(changed) = grant.set_in(policy, number, is_granted) else {
        return Ok(());
    };
    if cx.common.observes() {
        return report_missing(cx, grant);
    }
    if cx.observed.wrote_project_policy {
        return Reason::Retrying.end("Google accepted the new IAM policy but doesn't show it yet.");
    }
    if text(&policy["etag"]).is_empty() {
        return Reason::Retrying
            .end("The IAM policy came without an etag, so writing it could lose bindings.");
    }
    let role = grant.role;
    let (intent, event) = if is_granted {
        let message = format!("Granted {role} to Google's service agent.");
        (Intent::Grant, EventReason::Granted.says(message))
    } else {
        let message = format!("Took {role} from Google's service agent.");
        (Intent::Revoke, EventReason::Revoked.says(message))
    };
    cx.write(write_policy(project, changed), intent, Some(event))
}

fn report_missing(cx: &Context, grant: Grant) -> Flow<()> {
    note_ungranted(cx, grant.field)?;
    Reason::Drifted.end(format!(
        "Google's service agent lacks {}. With managementPolicy Observe, it is not granted.",
        grant.role
    ))
}
