//! Who the caller is, and what Google lets them do in a project.

use std::collections::BTreeSet;

use reqwest::Method;
use serde_json::json;

use super::permissions::{self, Requirement};
use super::{Diagnosis, Grade};
use crate::google::{Client, Error};
use crate::model::api::condition::Condition;
use crate::model::api::spec::DEFAULT_COLLECTION;
use crate::model::json::items;
use crate::model::kinds;
use crate::model::resource::kind::Kind;
use crate::model::resource::name::ResourceName;
use crate::model::resource::request::Request;
use crate::model::resource::service::Service;

fn failure(grade: Grade, name: &str, error: Error) -> Diagnosis {
    grade.of(name, Condition::from(error).message)
}

/// With no kinds chosen, it checks all.
pub async fn check(google: &Client, project: &str, chosen: &[&'static Kind]) -> Vec<Diagnosis> {
    let (identity, account) = match identify(google).await {
        Ok(found) => found,
        Err(error) => return vec![failure(Grade::Problem, "Identity", error)],
    };
    let kinds: Vec<_> = kinds::ALL
        .iter()
        .filter(|kind| chosen.is_empty() || chosen.contains(kind))
        .collect();
    let mut checks = vec![identity];
    for (collection, location) in [
        ("engines", "global"),
        ("reasoningEngines", "us-central1"),
        ("templates", "us"),
    ] {
        let probe = kinds::of_collection(collection).expect("there is such a kind");
        if kinds
            .iter()
            .any(|kind| kind.address.service == probe.address.service)
        {
            let is_needed = !chosen.is_empty() || probe.address.service == Service::DiscoveryEngine;
            checks.push(
                api(
                    google,
                    project,
                    location,
                    probe,
                    if is_needed {
                        Grade::Problem
                    } else {
                        Grade::Warning
                    },
                )
                .await,
            );
        }
    }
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
        account = google
            .json(&request)
            .await
            .ok()
            .and_then(|reply| reply["email"].as_str().map(String::from));
    }
    let who = account
        .as_deref()
        .unwrap_or("An account that Google doesn't name");
    let quota = token
        .quota_project
        .map(|project| format!(" The quota project is {project}."))
        .unwrap_or_default();
    Ok((
        Grade::Ok.of(
            "Identity",
            format!("{who}, from {}.{quota}", google.login()),
        ),
        account,
    ))
}

/// It goes into a command, so it must be plain.
fn member(account: Option<&str>) -> String {
    match account.filter(|it| {
        it.chars()
            .all(|c| c.is_ascii_alphanumeric() || "@.-_+".contains(c))
    }) {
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
    let root = ResourceName::root(project, location).expect("the project was checked");
    let parent = if probe == kinds::engines() {
        root.child("collections", DEFAULT_COLLECTION)
            .expect("a valid id")
    } else {
        root
    };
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

/// One call for each need, since Google refuses a whole call for one permission that it doesn't know.
async fn check_permissions(
    google: &Client,
    project: &str,
    member: &str,
    requirements: &[Requirement],
) -> Vec<Diagnosis> {
    let test = async |requirement: &Requirement| {
        let request = Request::to_project(Method::POST, project, ":testIamPermissions")
            .with_body(json!({"permissions": requirement.permissions}));
        let reply = google
            .json(&Request {
                only_reads: true,
                ..request
            })
            .await?;
        let missing = requirement
            .permissions
            .iter()
            .filter(|it| !items(&reply["permissions"]).contains(&json!(it)));
        Ok::<_, Error>(missing.cloned().collect::<Vec<_>>())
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
    for (requirement, missing) in requirements
        .iter()
        .zip(futures::future::join_all(requirements.iter().map(test)).await)
    {
        let name = format!("Permissions for {}", requirement.purpose);
        let grant = format!(
            "gcloud projects add-iam-policy-binding {project} --member {member} --role {}",
            requirement.role
        );
        match missing {
            Ok(missing) if missing.is_empty() => {}
            Ok(missing) => checks.push(
                requirement
                    .if_missing
                    .of(&name, format!("Missing: {}.", missing.join(", ")))
                    .fixed_by(grant),
            ),
            Err(error) => checks.push(failure(Grade::Warning, &name, error)),
        }
    }
    let count = requirements
        .iter()
        .flat_map(|requirement| &requirement.permissions)
        .collect::<BTreeSet<_>>()
        .len();
    if checks.is_empty() {
        checks.push(Grade::Ok.of(
            "Permissions",
            format!("All {count} are granted on the project."),
        ));
    }
    checks
}
