//! Whether an object may call Google at all, and what it may name there.

use super::situation::{Flow, Situation};
use crate::model::api::problem::Reason;
use crate::model::text::shorten;

const MAX_NAME_SHOWN: usize = 300;

pub fn admit(s: &Situation) -> Flow<()> {
    if s.common.suspend {
        return Reason::Suspended
            .end("spec.suspend is true, so no calls go to Google. Clear it to resume.");
    }
    // It is the grant's project that is looked up, so a refused object causes no call about its own.
    if let Some(access) = s.view.roster.unsure_access(s.me) {
        return Err(s.look_up(&access.project));
    }
    if !is_granted(s) {
        let id = s.view.roster.top_level_id(s.me);
        return Reason::PermissionDenied.end(format!(
            "No ProjectAccess lets namespace {} use project {} for the kind {}{}. Ask a cluster administrator to add \
             one, or to extend its kinds and ids.",
            s.me.key.namespace,
            s.common.project,
            s.kind.name,
            id.map(|id| format!(" and the id {id}")).unwrap_or_default()
        ));
    }
    Ok(())
}

pub fn is_granted(s: &Situation) -> bool {
    s.view.roster.identity(s.me).is_some()
}

/// Google would reach what a value names with the operator's identity, so that needs a grant too.
/// `place` says where the name is written, and `name` is left out of the message unless `is_shown`.
pub fn admit_name(s: &Situation, place: &str, name: &str, is_shown: bool) -> Flow<()> {
    let Some(grants) = &s.view.roster.grants else {
        return Ok(());
    };
    if grants.for_name(s.me, name, Some(true)).is_some() {
        return Ok(());
    }
    if let Some(access) = grants.for_name(s.me, name, None) {
        return Err(s.look_up(&access.project));
    }
    let what = if is_shown {
        shorten(name, MAX_NAME_SHOWN)
    } else {
        "a resource".into()
    };
    Reason::PermissionDenied.end(format!(
        "spec.{place} names {what}, and no ProjectAccess lets namespace {} use that. Ask a cluster administrator to \
         add one; with kinds: [], it allows only naming.",
        s.me.key.namespace
    ))
}
