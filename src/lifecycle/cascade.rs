//! Google deletes all that lives under a resource along with it, whoever made that.

use super::facts::Finding;
use super::locate::members;
use super::notice::listed;
use super::situation::{Flow, Next, Situation};
use crate::api::problem::Reason;
use crate::api::spec::DeletionPolicy;
use crate::kinds;
use crate::resource::kind::Kind;
use crate::resource::live::Live;
use crate::resource::name::ResourceName;

/// Runs when no object has anything under the resource. Only `deletionPolicy: Delete` lets the rest go with it.
pub fn check(s: &Situation, name: &ResourceName, live: &Live) -> Flow<()> {
    let is_allowed = s.common.deletion_policy == Some(DeletionPolicy::Delete);
    match survey(s, name, live) {
        Ok(()) => {}
        Err(Next::Report(..)) if is_allowed => return Ok(()),
        Err(Next::Report(problem, _)) => {
            return problem.reason.end(format!(
                "Can't tell what would be deleted with it. {} To delete it anyway, set deletionPolicy: Delete.",
                problem.message
            ));
        }
        Err(next) => return Err(next),
    }
    let found = &s.facts.contents;
    if found.is_empty() || is_allowed {
        return Ok(());
    }
    Reason::DeletionBlocked.end(format!(
        "Google would also delete {}, which no object is deleting. To delete all of it, set deletionPolicy: Delete.",
        listed(found)
    ))
}

/// Succeeds once the facts say what Google would delete with the resource.
pub fn survey(s: &Situation, name: &ResourceName, live: &Live) -> Flow<()> {
    let found = contents(s, s.kind, name, live)?;
    if found != s.facts.contents {
        return Err(Finding::Contents(found).into());
    }
    Ok(())
}

/// All below a resource, but for what Google made by itself.
fn contents(
    s: &Situation,
    kind: &Kind,
    name: &ResourceName,
    live: &Live,
) -> Flow<Vec<ResourceName>> {
    let implied = kind.implies.and_then(|implies| implies(&live.fields));
    let is_implied = |child: &ResourceName| {
        implied
            .as_ref()
            .is_some_and(|made| made.collection == child.collection() && made.id == child.id())
    };
    let mut found = Vec::new();
    for child_kind in kinds::ALL
        .iter()
        .filter(|other| other.address.lives_under(name))
    {
        if child_kind
            .listing(name)
            .is_some_and(|listing| s.is_inapplicable(&listing))
        {
            continue;
        }
        for child in members(s, child_kind, name)?.unwrap_or_default() {
            let is_googles =
                child_kind.is_built_in(&child.fields) || child_kind.is_automatic(&child.name);
            if !is_googles && !is_implied(&child.name) {
                found.push(child.name.clone());
            }
            found.extend(contents(s, child_kind, &child.name.rebased(name), child)?);
        }
    }
    Ok(found)
}
