//! The one binding that deop can add to a project's IAM policy.

use reqwest::Method;
use serde_json::{Value, json};

use super::request::Request;
use crate::json::items;

/// A project role for one of Google's service agents, given when the spec's `field` is true.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grant {
    pub field: &'static str,
    pub role: &'static str,
    pub agent_domain: &'static str,
}

/// An older version would hide conditions, and writing it back would lose them.
const POLICY_VERSION: u8 = 3;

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
    /// The policy with the binding added; `None` if it has it already.
    pub fn added_to(&self, policy: &Value, project_number: &str) -> Option<Value> {
        let member = json!(format!(
            "serviceAccount:service-{project_number}@{}",
            self.agent_domain
        ));
        // A binding with a condition may not apply, so it doesn't count.
        let is_plain =
            |binding: &Value| binding["role"] == self.role && binding["condition"].is_null();
        let mut bindings = items(&policy["bindings"]).to_vec();
        let has_member = |binding: &Value| items(&binding["members"]).contains(&member);
        if bindings
            .iter()
            .any(|binding| is_plain(binding) && has_member(binding))
        {
            return None;
        }
        match bindings.iter_mut().find(|binding| is_plain(binding)) {
            Some(binding) => {
                binding["members"] = [items(&binding["members"]), &[member]].concat().into()
            }
            None => bindings.push(json!({"role": self.role, "members": [member]})),
        }
        let mut policy = policy.clone();
        policy["bindings"] = bindings.into();
        policy["version"] = json!(POLICY_VERSION);
        Some(policy)
    }
}
