//! Whether an object may call Google at all, and what it may name there.

use super::{Context, Flow};
use crate::model::api::Reason;
use crate::model::text::shorten;

const MAX_NAME_SHOWN: usize = 300;

pub fn admit(cx: &Context) -> Flow<()> {
    if cx.common.suspend {
        return Reason::Suspended
            .end("spec.suspend is true, so no calls go to Google. Clear it to resume.");
    }
    // The ProjectAccess's project is looked up, so that a refused object causes no call about its own project.
    if let Some(access) = cx.view.cache.unsure_access(cx.me) {
        return Err(cx.look_up(&access.project));
    }
    if !has_project_access(cx) {
        let id = cx.view.cache.top_level_id(cx.me);
        return Reason::PermissionDenied.end(format!(
            "No ProjectAccess lets namespace {} use project {} for the kind {}{}. Ask a cluster administrator to add \
             one, or to extend its kinds and ids.",
            cx.me.key.namespace,
            cx.common.project,
            cx.kind.name,
            id.map(|id| format!(" and the id {id}")).unwrap_or_default()
        ));
    }
    Ok(())
}

pub fn has_project_access(cx: &Context) -> bool {
    cx.view.cache.identity(cx.me).is_some()
}

/// Google would reach what a value names with the operator's identity, so that needs a ProjectAccess too.
/// `place` says where the name is written, and `name` is left out of the message unless `is_shown`.
pub fn admit_name(cx: &Context, place: &str, name: &str, is_shown: bool) -> Flow<()> {
    let Some(accesses) = &cx.view.cache.project_accesses else {
        return Ok(());
    };
    if accesses.for_name(cx.me, name, Some(true)).is_some() {
        return Ok(());
    }
    if let Some(access) = accesses.for_name(cx.me, name, None) {
        return Err(cx.look_up(&access.project));
    }
    let what = if is_shown {
        shorten(name, MAX_NAME_SHOWN)
    } else {
        "a resource".into()
    };
    Reason::PermissionDenied.end(format!(
        "spec.{place} names {what}, and no ProjectAccess lets namespace {} use that. Ask a cluster administrator to \
         add one; with kinds: [], it allows only naming.",
        cx.me.key.namespace
    ))
}
