//! One role's members in an IAM policy, seen as a resource. A write changes nothing else in the policy.

use http::Method;
use serde_json::{Value, json};

use super::{Kind, Live, Request, ResourceName, Service};
use crate::model::json::{items, text};

/// An older version would hide conditions, and writing it back would lose them.
pub const POLICY_VERSION: u8 = 3;

/// Whoever made an agent has this role on it, and only a transfer changes that.
pub const AGENT_OWNER: &str = "roles/discoveryengine.agentOwner";

/// A binding with a condition may not apply, so it doesn't count.
fn is_plain(binding: &Value, role: &str) -> bool {
    binding["role"] == role && binding["condition"].is_null()
}

/// The form in which members are compared. Google returns an address in the letter case of its account. It also marks a
/// deleted account, which gets the role back if it is restored.
pub fn member_key(member: &str) -> String {
    let member = match member.strip_prefix("deleted:") {
        Some(rest) => rest.split("?uid=").next().unwrap_or(rest),
        None => member,
    };
    match member.split_once(':') {
        Some((r#type, address)) if !address.starts_with("//") => {
            format!("{type}:{}", address.to_lowercase())
        }
        _ => member.into(),
    }
}

/// Only its owner can use such an agent, and Google refuses to change its policy.
pub fn is_private_agent(agent: &Value) -> bool {
    agent["sharingConfig"]["scope"] == "PRIVATE" || agent["state"] == "PRIVATE"
}

/// A deleted account stays in a policy, and has no access.
pub fn is_deleted(member: &str) -> bool {
    member.starts_with("deleted:")
}

pub fn members(policy: &Value, role: &str) -> Vec<Value> {
    let plain = items(&policy["bindings"])
        .iter()
        .filter(|binding| is_plain(binding, role));
    plain
        .flat_map(|binding| items(&binding["members"]))
        .cloned()
        .collect()
}

/// The policy with other members for one role. It keeps the etag, so Google refuses it if someone else has written
/// since.
pub fn with_members(policy: &Value, role: &str, members: Vec<Value>) -> Value {
    let mut bindings = items(&policy["bindings"]).to_vec();
    let place = bindings
        .iter()
        .position(|binding| is_plain(binding, role))
        .unwrap_or(bindings.len());
    bindings.retain(|binding| !is_plain(binding, role));
    if !members.is_empty() {
        bindings.insert(place, json!({"role": role, "members": members}));
    }
    let mut policy = policy.clone();
    policy["bindings"] = bindings.into();
    policy["version"] = json!(POLICY_VERSION);
    policy
}

/// The policy of an engine, a data store or an agent.
pub fn read_request(parent: &ResourceName) -> Request {
    let (service, version) = (Service::DiscoveryEngine, POLICY_VERSION.to_string());
    Request::new(Method::GET, service, parent, ":getIamPolicy")
        .with_parameter("options.requestedPolicyVersion", &version)
}

/// One role of a policy as a resource. `name` is under the resource that has the policy.
pub fn binding(name: &ResourceName, role: &str, policy: Value) -> Live {
    let fields = json!({"name": name.to_string(), "role": role, "members": members(&policy, role), "policy": policy});
    Live {
        name: name.clone(),
        fields,
    }
}

/// An id for a role's grant, such as discoveryengine-agentspaceuser.
pub fn grant_name(kind: &Kind, parent: &ResourceName, role: &str) -> Option<ResourceName> {
    let last = role.rsplit('/').next()?.to_lowercase().replace('.', "-");
    kind.address
        .name(parent, &last[..last.floor_char_boundary(63)])
        .ok()
}

/// A resource for each binding, except that of an agent's owner. Those with a condition are marked, and have another name.
pub fn bindings(kind: &Kind, parent: &ResourceName, policy: &Value) -> Vec<Live> {
    let as_resource = |binding: &Value| {
        let is_conditional = !binding["condition"].is_null();
        let role = text(&binding["role"]);
        let suffix = if is_conditional { "-conditional" } else { "" };
        let name = grant_name(kind, parent, &format!("{role}{suffix}"))?;
        let alike = items(&policy["bindings"]).iter();
        let alike = alike.filter(|it| it["role"] == role && is_plain(it, role) != is_conditional);
        let members: Vec<_> = alike.flat_map(|it| items(&it["members"])).collect();
        let fields = json!({"role": role, "members": members, "isConditional": is_conditional});
        Some(Live { name, fields })
    };
    items(&policy["bindings"])
        .iter()
        .filter(|it| it["role"] != AGENT_OWNER || parent.collection() != "agents")
        .filter_map(as_resource)
        .collect()
}

pub fn write_request(binding: &Live, members: &Value) -> Request {
    let (policy, role) = (&binding.fields["policy"], text(&binding.fields["role"]));
    let body = json!({"policy": with_members(policy, role, items(members).to_vec())});
    Request::verb(&binding.name.parent(), "setIamPolicy", body)
}
