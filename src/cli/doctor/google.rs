//! Who the caller is, and what Google lets them do in a project.

use std::collections::BTreeSet;

use reqwest::Method;
use serde_json::json;

use super::permissions::{self, Requirement};
use super::{Diagnosis, Grade};
use crate::cli::options::is_plain;
use crate::google::{Client, Error};
use crate::model::api::Condition;
use crate::model::api::spec::DEFAULT_COLLECTION;
use crate::model::json::items;
use crate::model::kinds;
use crate::model::resource::provision;
use crate::model::resource::{Kind, Request, ResourceName, Service};

fn failure(grade: Grade, name: &str, error: Error) -> Diagnosis {
    grade.of(name, Condition::from(error).message)
}

/// An empty `chosen` means all kinds.
pub async fn check(google: &Client, project: &str, chosen: &[&'static Kind]) -> Vec<Diagnosis> {
    let (identity, account) = match identify(google).await {
        Ok(found) => found,
        Err(error) => return vec![failure(Grade::Problem, "Identity", error)],
    };
    let mut kinds = Vec::from_iter(kinds::ALL.iter());
    kinds.retain(|kind| chosen.is_empty() || chosen.contains(kind));
    let mut checks = vec![identity];
    for (collection, location) in [
        ("engines", "global"),
        ("reasoningEngines", "us-central1"),
        ("templates", "us"),
    ] {
        let probe = kinds::of_collection(collection).expect("there is such a kind");
        let service = probe.address.service;
        if kinds.iter().any(|kind| kind.address.service == service) {
            let if_missing = permissions::grade_if_missing(service, !chosen.is_empty());
            checks.push(api(google, project, location, probe, if_missing).await);
        }
    }
    checks.extend(provisioning(google, project).await);
    let requirements = permissions::requirements(&kinds, !chosen.is_empty());
    checks.extend(
        check_permissions(google, project, &member(account.as_deref()), &requirements).await,
    );
    checks
}

async fn identify(google: &Client) -> Result<(Diagnosis, Option<String>), Error> {
    let token = google.token(None).await?;
    let mut account = token.account;
    if account.is_none() {
        let request = Request {
            service: Service::OpenId,
            path: "userinfo".into(),
            ..Request::to_project(Method::GET, "", "")
        };
        let reply = google.json(&request).await.unwrap_or_default();
        account = reply["email"].as_str().map(String::from);
    }
    let who = account
        .as_deref()
        .unwrap_or("An account that Google doesn't name");
    let mut message = format!("{who}, from {}.", google.login());
    if let Some(project) = token.quota_project {
        message += &format!(" The quota project is {project}.");
    }
    Ok((Grade::Ok.of("Identity", message), account))
}

/// The account as an IAM member. It goes into a shell command, so an unusual one becomes a placeholder.
fn member(account: Option<&str>) -> String {
    match account.filter(|it| is_plain(it, "@.-_+")) {
        Some(email) if email.ends_with(".gserviceaccount.com") => format!("serviceAccount:{email}"),
        Some(email) => format!("user:{email}"),
        None => "MEMBER".into(),
    }
}

async fn api(
    google: &Client,
    project: &str,
    location: &str,
    probe: &Kind,
    if_missing: Grade,
) -> Diagnosis {
    let host = format!("{}.googleapis.com", probe.address.service.name());
    let name = format!("API {host}");
    let mut parent = ResourceName::root(project, location).expect("the project was checked");
    if probe == kinds::engines() {
        parent = parent
            .child("collections", DEFAULT_COLLECTION)
            .expect("a valid id");
    }
    let listing = probe.listing(&parent).expect("it can be listed");
    match google.json(&listing.first_page).await {
        Ok(_) => Grade::Ok.of(&name, "It is on."),
        Err(error) if error.lacks_a_quota_project() => failure(if_missing, &name, error).fixed_by(
            format!("gcloud auth application-default set-quota-project {project}"),
        ),
        Err(error) if error.is_of_a_disabled_api() => if_missing
            .of(&name, "It is off.")
            .fixed_by(format!("gcloud services enable {host} --project {project}")),
        Err(error) => failure(if_missing, &name, error),
    }
}

/// `None` unless Google says that the project is new. Some projects work without being provisioned, so it only warns.
async fn provisioning(google: &Client, project: &str) -> Option<Diagnosis> {
    let read = google.json(&provision::read_request(project)).await;
    let message = "The project is not provisioned for Discovery Engine. Apply a ProjectProvision with \
                   acceptDataUseTerms: true, or accept the terms in Google's console.";
    read.is_err_and(|error| error.is_not_found())
        .then(|| Grade::Warning.of("Provisioning", message))
}

/// Makes one call for each requirement, since Google refuses a whole call for one permission that it doesn't know.
async fn check_permissions(
    google: &Client,
    project: &str,
    member: &str,
    requirements: &[Requirement],
) -> Vec<Diagnosis> {
    let test = async |requirement: &Requirement| {
        let mut request = Request::to_project(Method::POST, project, ":testIamPermissions")
            .with_body(json!({"permissions": requirement.permissions}));
        request.only_reads = true;
        let reply = google.json(&request).await?;
        let mut missing = requirement.permissions.clone();
        missing.retain(|it| !items(&reply["permissions"]).contains(&json!(it)));
        Ok::<_, Error>(missing)
    };
    if let Err(error) = test(&requirements[0]).await {
        let fix = format!(
            "gcloud services enable cloudresourcemanager.googleapis.com --project {project}"
        );
        let is_off = error.is_of_a_disabled_api();
        return vec![Diagnosis {
            fix: is_off.then_some(fix),
            ..failure(Grade::Problem, "Permissions", error)
        }];
    }
    let mut checks = Vec::new();
    let results = futures::future::join_all(requirements.iter().map(test)).await;
    for (it, missing) in requirements.iter().zip(results) {
        let name = format!("Permissions for {}", it.purpose);
        let grant = format!(
            "gcloud projects add-iam-policy-binding {project} --member {member} --role {}",
            it.role
        );
        match missing {
            Ok(missing) if missing.is_empty() => {}
            Ok(missing) => {
                let message = format!("Missing: {}.", missing.join(", "));
                checks.push(it.if_missing.of(&name, message).fixed_by(grant));
            }
            Err(error) => checks.push(failure(Grade::Warning, &name, error)),
        }
    }
    if checks.is_empty() {
        let all = BTreeSet::from_iter(requirements.iter().flat_map(|it| &it.permissions));
        let message = format!("All {} are granted on the project.", all.len());
        checks.push(Grade::Ok.of("Permissions", message));
    }
    checks
}
