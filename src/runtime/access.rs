//! The one way that a pass gets to call Google: not suspended, and as the identity that its namespace was granted.

use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;

use super::pass::Pass;
use crate::api::access::ProjectAccess;
use crate::api::problem::{Problem, Reason};
use crate::api::spec::Common;
use crate::google::{Caller, Identity};

#[derive(Default)]
pub struct Grants {
    /// By name. Where several fit, the first decides the identity.
    pub accesses: Mutex<BTreeMap<String, ProjectAccess>>,
    pub namespace_labels: Mutex<HashMap<String, BTreeMap<String, String>>>,
}

impl Grants {
    fn identity(&self, namespace: &str, project: &str) -> Option<Identity> {
        let (accesses, labels) = (
            self.accesses.lock().unwrap(),
            self.namespace_labels.lock().unwrap(),
        );
        let access = accesses.values().find(|access| {
            access.project == project && access.admits(namespace, labels.get(namespace))
        })?;
        Some(Identity {
            impersonate: access.impersonate.clone(),
            quota_project: access.quota_project.clone(),
        })
    }
}

impl Pass<'_> {
    pub fn google(&self, common: &Common) -> Result<Caller, Problem> {
        let (namespace, project) = (&self.key.namespace, &common.project);
        let identity = if common.suspend {
            Err(Reason::Suspended
                .because("spec.suspend is true, so no calls go to Google. Clear it to resume."))
        } else if self.context.settings.require_project_access {
            self.context.grants.identity(namespace, project).ok_or_else(|| {
                Reason::PermissionDenied.because(format!(
                    "No ProjectAccess lets namespace {namespace} use project {project}. Ask a cluster administrator to add one, with the project spelled the same way."
                ))
            })
        } else {
            Ok(Identity::default())
        };
        identity
            .map(|identity| self.context.google.caller(identity))
            .inspect_err(|_| self.context.checks.cancel(self.key))
    }
}
