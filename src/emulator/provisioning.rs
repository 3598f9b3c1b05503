//! A project as Discovery Engine sees it: whether it is provisioned, and which terms it has accepted.

use serde_json::{Value, json};

use super::error::Refusal;
use super::{Answered, Reply, Request, World, text};

const TERMS: &str = "GA_DATA_USE_TERMS";
const FIRST_TERMS_VERSION: &str = "2022-11-23";

/// `projects/NUMBER`, for any name in the project.
fn project_of(name: &str) -> String {
    Vec::from_iter(name.split('/').take(2)).join("/")
}

fn accepted(version: &str, time: &str) -> Value {
    json!({TERMS: {"id": TERMS, "version": version, "state": "TERMS_ACCEPTED", "acceptTime": time}})
}

impl World {
    /// `None` until someone has begun to provision it.
    fn provisioned_project(&self, project: &str) -> Option<Value> {
        let long_ago = "2025-01-01T00:00:00Z";
        let from_the_start = || {
            json!({
                "name": project,
                "createTime": long_ago,
                "provisionCompletionTime": long_ago,
                "serviceTermsMap": accepted(FIRST_TERMS_VERSION, long_ago),
            })
        };
        let stored = self.resources.get(project).cloned();
        stored.or_else(|| self.settings.provisioned.then(from_the_start))
    }

    /// Refuses a call to Discovery Engine about anything in a project that is not ready for use.
    pub(super) fn check_provisioned(&self, request: &Request, name: &str) -> Result<(), Refusal> {
        let is_exempt = self.settings.provisioned
            || request.service().0 != "discoveryengine"
            || request.is_about_provisioning()
            || name.contains("/operations/")
            || (request.method == "GET" && self.settings.unprovisioned_reads_work);
        let is_ready = || {
            let project = self.provisioned_project(&project_of(name));
            project.is_some_and(|it| it["provisionCompletionTime"].is_string())
        };
        if is_exempt || is_ready() {
            return Ok(());
        }
        Err(Refusal::precondition("Precondition check failed."))
    }

    pub(super) fn provisioning(&mut self, request: &Request, name: &str) -> Answered {
        let project = project_of(name);
        let found = self.provisioned_project(&project);
        match (request.method.as_str(), request.verb.as_deref(), found) {
            ("POST", Some("provision"), None) => self.provision(request, name),
            ("POST", Some("provision"), Some(_)) => Err(Refusal::new(
                409,
                "ALREADY_EXISTS",
                format!("Project {project} is already provisioned."),
            )),
            (_, _, None) => Err(Refusal::missing("Project", &project)),
            ("GET", None, Some(found)) => Ok(Reply::Json(found, None)),
            ("POST", Some("reportConsentChange"), Some(mut found)) => {
                let body = request.json()?;
                let version = text(&body["serviceTermVersion"]);
                if body["consentChangeAction"] != "ACCEPT" || body["serviceTermId"] != TERMS {
                    return Err(Refusal::invalid("Only known terms can be accepted."));
                }
                self.check_terms_version(version)?;
                found["serviceTermsMap"] = accepted(version, &self.now());
                self.resources.insert(project, found.clone());
                Ok(Reply::Json(found, None))
            }
            _ => Err(Refusal::no_route()),
        }
    }

    fn check_terms_version(&self, version: &str) -> Result<(), Refusal> {
        let mut later = self.settings.later_terms_versions.iter();
        if version == FIRST_TERMS_VERSION || later.any(|it| it == version) {
            return Ok(());
        }
        Err(Refusal::invalid(format!(
            "\"{version}\" is not an acceptable data_use_terms_version."
        )))
    }

    /// The project can be read at once, and is ready only when the operation ends.
    fn provision(&mut self, request: &Request, name: &str) -> Answered {
        let message = "ProvisionProjectRequest";
        let body = self
            .schema
            .read(message, request.json()?, &request.version)?;
        if body["acceptDataUseTerms"] != true {
            return Err(Refusal::invalid("accept_data_use_terms must be true."));
        }
        let version = text(&body["dataUseTermsVersion"]);
        self.check_terms_version(version)?;
        let (project, now) = (project_of(name), self.now());
        let mut made =
            json!({"name": project, "createTime": now, "serviceTermsMap": accepted(version, &now)});
        made["experienceState"] = json!(match text(&body["provisionIntent"]) {
            "PROVISION_INTENT_SOBI" => "SOBI_ONLY",
            _ => "LEGACY_ONLY",
        });
        self.resources.insert(project.clone(), made);
        let operation = format!("{name}/operations/provision-project-{}", self.next_id());
        Ok(self.start_job(operation, &project, Self::finish_provisioning, body))
    }

    fn finish_provisioning(&mut self, project: &str, _: &Value) -> Value {
        let now = json!(self.now());
        let stored = self.resources.get_mut(project);
        let stored = stored.map(|stored| {
            stored["provisionCompletionTime"] = now;
            stored.clone()
        });
        json!({"response": stored})
    }
}
