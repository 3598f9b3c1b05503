//! Whether an object may call Google at all.

use super::situation::{Flow, Situation};
use crate::api::problem::Reason;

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
        return Reason::PermissionDenied.end(format!(
            "No ProjectAccess lets namespace {} use project {}. Ask a cluster administrator to add one.",
            s.me.key.namespace, s.common.project
        ));
    }
    Ok(())
}

pub fn is_granted(s: &Situation) -> bool {
    s.view.roster.identity(s.me).is_some()
}
