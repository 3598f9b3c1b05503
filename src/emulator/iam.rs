//! Project numbers, IAM policies and service accounts' tokens.

use std::collections::HashSet;

use k8s_openapi::jiff::SignedDuration;
use serde_json::{Value, json};

use super::error::Refusal;
use super::{Answered, Reply, Request, World, fingerprint, list};

const AGENT_OWNER: &str = "roles/discoveryengine.agentOwner";
/// The roles that can be given on an agent.
const AGENT_ROLES: [&str; 3] = [
    "roles/discoveryengine.agentUser",
    "roles/discoveryengine.agentViewer",
    "roles/discoveryengine.agentEditor",
];

fn number_of(project: &str) -> String {
    match project.bytes().all(|byte| byte.is_ascii_digit()) {
        true => project.into(),
        false => (100_000_000_000 + fingerprint(project) % 900_000_000_000).to_string(),
    }
}

fn has_conditions(policy: &Value) -> bool {
    list(&policy["bindings"])
        .iter()
        .any(|binding| binding.get("condition").is_some())
}

impl World {
    /// Every project exists, with a number that follows from its id.
    pub(super) fn spelled_by_number(name: &str) -> String {
        let Some(rest) = name.strip_prefix("projects/") else {
            return name.into();
        };
        let (project, tail) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        format!("projects/{}{tail}", number_of(project))
    }

    /// As `spelled_by_number`, and remembers the id for lookups by number.
    pub(super) fn numbered(&mut self, name: &str) -> String {
        if let Some(id) = name
            .strip_prefix("projects/")
            .and_then(|rest| rest.split('/').next())
            .filter(|id| number_of(id) != *id)
        {
            self.project_ids.insert(number_of(id), id.into());
        }
        Self::spelled_by_number(name)
    }

    pub(super) fn spelled_by_id(&self, name: &str) -> String {
        let number = name.split('/').nth(1).unwrap_or_default();
        self.project_ids
            .get(number)
            .map_or(name.into(), |id| name.replacen(number, id, 1))
    }

    pub(super) fn project(&mut self, request: &Request, number: &str) -> Answered {
        let reply = match (request.method.as_str(), request.verb.as_deref()) {
            ("GET", None) => {
                let id = self
                    .project_ids
                    .get(number)
                    .cloned()
                    .unwrap_or(format!("project-{number}"));
                json!({"name": format!("projects/{number}"), "projectId": id, "state": "ACTIVE"})
            }
            ("POST", Some("getIamPolicy")) => self.policy(
                number,
                request.json()?["options"]["requestedPolicyVersion"] == 3,
            ),
            ("POST", Some("setIamPolicy")) => self.set_policy(request, number)?,
            ("POST", Some("testIamPermissions")) => {
                let is_denied = |permission: &str| {
                    self.settings
                        .denied_permissions
                        .iter()
                        .any(|start| permission.starts_with(start))
                        || (self.settings.list_own_agents_only
                            && permission == "discoveryengine.agents.manage")
                };
                let granted = list(&request.json()?["permissions"])
                    .iter()
                    .filter(|it| !is_denied(super::text(it)));
                json!({"permissions": granted.collect::<Vec<_>>()})
            }
            _ => return Err(Refusal::no_route()),
        };
        Ok(Reply::Json(reply, None))
    }

    /// Of an engine, a data store or an agent.
    pub(super) fn resource_policy(&mut self, request: &Request, name: &str) -> Answered {
        let resource = self.existing(name)?;
        if name.contains("/agents/") && request.method == "POST" {
            self.check_agent_policy(resource, &request.json()?["policy"])?;
        }
        let reply = match (request.method.as_str(), request.verb.as_deref()) {
            ("GET", Some("getIamPolicy")) => self.policy(
                name,
                request.parameter("options.requestedPolicyVersion") == "3",
            ),
            ("POST", Some("setIamPolicy")) if request.json()?["policy"].get("etag").is_none() => {
                return Err(Refusal::invalid("Policy etag is required"));
            }
            ("POST", Some("setIamPolicy")) => self.set_policy(request, name)?,
            _ => return Err(Refusal::no_route()),
        };
        Ok(Reply::Json(reply, None))
    }

    fn check_agent_policy(&self, agent: &Value, new: &Value) -> Result<(), Refusal> {
        if agent["sharingConfig"]["scope"] == "PRIVATE" {
            return Err(Refusal::precondition("Precondition check failed."));
        }
        let owner = |policy: &Value| {
            let mut bindings = list(&policy["bindings"]).iter();
            bindings.find(|it| it["role"] == AGENT_OWNER).cloned()
        };
        if owner(new) != owner(&self.policy(super::text(&agent["name"]), true)) {
            return Err(Refusal::invalid("The owner of an agent can't be changed."));
        }
        let mut roles = list(&new["bindings"])
            .iter()
            .map(|it| super::text(&it["role"]));
        match roles.find(|role| *role != AGENT_OWNER && !AGENT_ROLES.contains(role)) {
            Some(role) => Err(Refusal::invalid(format!(
                "Role {role} is not supported for this resource."
            ))),
            None => Ok(()),
        }
    }

    /// An agent's starts with whoever made it, as its owner.
    fn first_policy(&self, resource: &str) -> Value {
        let mut policy = json!({"version": 1, "etag": "BwAAAAAAAAA="});
        if resource.contains("/agents/") {
            let owner = match self.creators.get(resource) {
                Some(person) => format!("user:{person}"),
                None => format!("serviceAccount:{}", super::CLIENT),
            };
            policy["bindings"] = json!([{"role": AGENT_OWNER, "members": [owner]}]);
        }
        policy
    }

    fn policy(&self, resource: &str, takes_conditions: bool) -> Value {
        let stored = self.policies.get(resource).cloned();
        let mut policy = stored.unwrap_or_else(|| self.first_policy(resource));
        self.respell_members(&mut policy);
        // An older policy version hides conditions, and writing it back would lose them.
        if has_conditions(&policy) && !takes_conditions {
            policy["version"] = json!(1);
            for binding in policy["bindings"]
                .as_array_mut()
                .into_iter()
                .flatten()
                .filter_map(Value::as_object_mut)
            {
                if binding.shift_remove("condition").is_some() {
                    binding["role"] =
                        json!(format!("{}_withcond_0", super::text(&binding["role"])));
                }
            }
        }
        policy
    }

    /// An account is one member, in whatever letter case it was set.
    fn respell_members(&self, policy: &mut Value) {
        let bindings = policy.get_mut("bindings").and_then(Value::as_array_mut);
        for binding in bindings.into_iter().flatten() {
            if let Some(Value::Array(members)) = binding.get_mut("members") {
                let mut seen = HashSet::new();
                *members = members
                    .iter()
                    .map(|member| self.spelling_of(super::text(member)))
                    .filter(|member| seen.insert(member.clone()))
                    .map(Value::from)
                    .collect();
            }
        }
    }

    fn spelling_of(&self, member: &str) -> String {
        let mut spellings = self.settings.member_spellings.iter();
        if let Some(known) = spellings.find(|known| known.eq_ignore_ascii_case(member)) {
            return known.clone();
        }
        match member.split_once(':') {
            Some((r#type @ ("user" | "group" | "serviceAccount" | "domain"), address)) => {
                format!("{type}:{}", address.to_ascii_lowercase())
            }
            // The subject of a federated principal is case-sensitive.
            _ => member.into(),
        }
    }

    fn set_policy(&mut self, request: &Request, resource: &str) -> Result<Value, Refusal> {
        let policy = self.policy(resource, true);
        let mut new = request
            .json()?
            .get("policy")
            .filter(|new| new.is_object())
            .ok_or_else(|| Refusal::invalid("A policy is required."))?
            .clone();
        if new.get("etag").is_some_and(|etag| *etag != policy["etag"]) {
            return Err(Refusal::new(
                409,
                "ABORTED",
                "There were concurrent policy changes.",
            ));
        }
        if (has_conditions(&new) || has_conditions(&policy)) && new["version"] != 3 {
            return Err(Refusal::invalid(
                "A policy with conditions must be set with version 3.",
            ));
        }
        (new["version"], new["etag"]) = (
            json!(if has_conditions(&new) { 3 } else { 1 }),
            json!(self.next_id()[..12]),
        );
        self.policies.insert(resource.into(), new);
        Ok(self.policy(resource, true))
    }

    pub(super) fn may_use_reasoning_engines(&self, number: &str) -> bool {
        let agent = json!(format!(
            "serviceAccount:service-{number}@gcp-sa-discoveryengine.iam.gserviceaccount.com"
        ));
        let mut bindings = self
            .policies
            .get(number)
            .into_iter()
            .flat_map(|policy| list(&policy["bindings"]));
        bindings.any(|binding| {
            binding["role"] == "roles/aiplatform.reasoningEngineServiceAgent"
                && list(&binding["members"]).contains(&agent)
        })
    }

    pub(super) fn issue_token(&self, request: &Request) -> Answered {
        if request.verb.as_deref() != Some("generateAccessToken") {
            return Err(Refusal::no_route());
        }
        let (account, expiry) = (
            request.path.rsplit('/').next().unwrap_or_default(),
            (self.clock)() + SignedDuration::from_hours(1),
        );
        Ok(Reply::Json(
            json!({"accessToken": format!("emulated-{account}"), "expireTime": format!("{expiry:.0}")}),
            None,
        ))
    }
}
