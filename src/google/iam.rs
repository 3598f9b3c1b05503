//! Resource Manager: project numbers, and the one IAM binding that deop can add.

use reqwest::Method;
use serde_json::{Value, json};

use super::Error;
use super::transport::{Call, Caller};
use crate::json::{items, text};
use crate::resource::kind::Grant;
use crate::resource::name::Service;
use crate::resource::projects::is_number;

const ATTEMPTS: usize = 5;

fn call<'a>(project: &'a str, suffix: &str, body: Option<&'a Value>, reads: bool) -> Call<'a> {
    let (method, path) = (
        if body.is_some() {
            Method::POST
        } else {
            Method::GET
        },
        format!("projects/{project}{suffix}"),
    );
    Call {
        method,
        service: Service::ResourceManager,
        project,
        location: "global",
        path,
        query: Vec::new(),
        body,
        reads,
    }
}

/// A binding with a condition may not apply, so it doesn't count.
fn is_plain(binding: &Value, role: &str) -> bool {
    binding["role"] == role && binding["condition"].is_null()
}

fn has_member(policy: &Value, role: &str, member: &Value) -> bool {
    items(&policy["bindings"])
        .iter()
        .any(|binding| is_plain(binding, role) && items(&binding["members"]).contains(member))
}

impl Caller {
    pub async fn project_number(&self, project: &str) -> Result<String, Error> {
        let known = self.projects().number(project).map(String::from);
        match known {
            Some(number) => Ok(number),
            None => self.look_up(project).await,
        }
    }

    /// Learns both spellings of a project from either, and returns the number.
    pub async fn look_up(&self, project: &str) -> Result<String, Error> {
        let reply = self.json(&call(project, "", None, true)).await?;
        let number = text(&reply["name"])
            .strip_prefix("projects/")
            .filter(|number| !number.is_empty() && is_number(number));
        let number = number.ok_or_else(|| {
            Error::Unanswered(format!("Resource Manager gave no number for {project}"))
        })?;
        self.google.learn(
            if is_number(project) {
                text(&reply["projectId"])
            } else {
                project
            },
            number,
        );
        Ok(number.into())
    }

    async fn policy_and_member(
        &self,
        project: &str,
        grant: &Grant,
    ) -> Result<(Value, Value), Error> {
        let member = format!(
            "serviceAccount:service-{}@{}",
            self.project_number(project).await?,
            grant.agent_domain
        );
        let options = json!({"options": {"requestedPolicyVersion": 3}});
        Ok((
            self.json(&call(project, ":getIamPolicy", Some(&options), true))
                .await?,
            member.into(),
        ))
    }

    pub async fn is_granted(&self, project: &str, grant: &Grant) -> Result<bool, Error> {
        let (policy, member) = self.policy_and_member(project, grant).await?;
        Ok(has_member(&policy, grant.role, &member))
    }

    /// Adds the binding unless a read shows it, and says whether that took a write.
    pub async fn grant(&self, project: &str, grant: &Grant) -> Result<bool, Error> {
        let mut wrote = false;
        for _ in 0..ATTEMPTS {
            let (mut policy, member) = self.policy_and_member(project, grant).await?;
            if has_member(&policy, grant.role, &member) {
                return Ok(wrote);
            }
            if text(&policy["etag"]).is_empty() {
                return Err(Error::Unsent(
                    "the IAM policy came without an etag, so writing it could lose bindings".into(),
                ));
            }
            let mut bindings = items(&policy["bindings"]).to_vec();
            match bindings
                .iter_mut()
                .find(|binding| is_plain(binding, grant.role))
            {
                Some(binding) => {
                    binding["members"] = [items(&binding["members"]), &[member]].concat().into()
                }
                None => bindings.push(json!({"role": grant.role, "members": [member]})),
            }
            policy["bindings"] = bindings.into();
            policy["version"] = json!(3);
            match self
                .json(&call(
                    project,
                    ":setIamPolicy",
                    Some(&json!({"policy": policy})),
                    false,
                ))
                .await
            {
                Err(error) if error.is("ABORTED") => {}
                result => wrote = result.map(|_| true)?,
            }
        }
        Err(Error::Unanswered(
            "the project's IAM policy keeps changing".into(),
        ))
    }
}
