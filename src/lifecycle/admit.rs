//! Whether an object may call Google at all.

use super::situation::{Flow, Situation};
use crate::api::problem::Reason;

pub fn admit(s: &Situation) -> Flow<()> {
    if s.common.suspend {
        return Reason::Suspended
            .end("spec.suspend is true, so no calls go to Google. Clear it to resume.");
    }
    if !is_granted(s) {
        return Reason::PermissionDenied.end(format!(
            "No ProjectAccess lets namespace {} use project {}. Ask a cluster administrator to add one, \
             with the project spelled the same way.",
            s.me.key.namespace, s.common.project
        ));
    }
    Ok(())
}

pub fn is_granted(s: &Situation) -> bool {
    s.view.roster.identity(s.me).is_some()
}
