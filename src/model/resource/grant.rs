//! The one binding that deop can add to a project's IAM policy.

use http::Method;
use serde_json::{Value, json};

use super::Request;
use super::policy::{self, POLICY_VERSION};

/// A project role for one of Google's service agents, given when the spec's `field` is true.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grant {
    pub field: &'static str,
    pub role: &'static str,
    pub agent_domain: &'static str,
}

pub fn read_policy(project: &str) -> Request {
    let options = json!({"options": {"requestedPolicyVersion": POLICY_VERSION}});
    Request {
        only_reads: true,
        ..Request::to_project(Method::POST, project, ":getIamPolicy").with_body(options)
    }
}

pub fn write_policy(project: &str, policy: Value) -> Request {
    Request::to_project(Method::POST, project, ":setIamPolicy").with_body(json!({"policy": policy}))
}

impl Grant {
    /// The policy with the binding, or without it; `None` if it is like that already.
    pub fn set_in(&self, policy: &Value, project_number: &str, is_granted: bool) -> Option<Value> {
        let member = json!(format!(
            "serviceAccount:service-{project_number}@{}",
            self.agent_domain
        ));
        let mut members = policy::members(policy, self.role);
        if members.contains(&member) == is_granted {
            return None;
        }
        members.retain(|other| *other != member);
        members.extend(is_granted.then_some(member));
        Some(policy::with_members(policy, self.role, members))
    }
}
