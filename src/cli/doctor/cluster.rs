//! Whether a cluster has the CRDs, a running operator, and Argo CD's health script.

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use k8s_openapi::jiff::Timestamp;
use kube::api::ListParams;
use kube::{Api, Client, ResourceExt};
use serde_json::{Value, json};

use super::{Diagnosis, Grade, names};
use crate::cli::options::is_plain;
use crate::cluster::in_time;
use crate::model::api::GROUP;
use crate::model::json::entries;
use crate::model::kinds;
use crate::model::schema::{Definition, crd};
use crate::model::text::with_causes;
use crate::reconcile::lifecycle::listed;

const INSTALL_CHART: &str = "helm install deop charts/deop -n deop-system --create-namespace";
const LEASE_SECONDS: i64 = 60;

pub async fn check(client: &Client) -> Vec<Diagnosis> {
    if let Err(error) = in_time(client.apiserver_version()).await {
        return vec![unchecked("Cluster", &error)];
    }
    let stored = in_time(stored_crds(client)).await;
    let upgrade = stored.as_deref().ok().and_then(helm_upgrade);
    let install = upgrade.as_deref().unwrap_or(INSTALL_CHART);
    let operator = attempt("Operator", operator(client, install)).await;
    // The chart brings the CRDs, unless some are there from elsewhere.
    let needs_the_chart = operator.fix.as_deref() == Some(install);
    let crds = match stored {
        Ok(it) if upgrade.is_some() || (it.is_empty() && needs_the_chart) => crds(&it, install),
        Ok(stored) => crds(&stored, crd::INSTALL_COMMAND),
        Err(error) => unchecked("CRDs", &error),
    };
    let names = attempt("Names", names::check(client)).await;
    let argo_cd = attempt("Argo CD", argo_cd(client)).await;
    vec![crds, operator, names, argo_cd]
}

async fn attempt(name: &str, check: impl Future<Output = kube::Result<Diagnosis>>) -> Diagnosis {
    let result = in_time(check).await;
    result.unwrap_or_else(|error| unchecked(name, &error))
}

fn unchecked(name: &str, error: &kube::Error) -> Diagnosis {
    Grade::Warning.of(name, format!("It can't be checked: {}", with_causes(error)))
}

async fn stored_crds(client: &Client) -> kube::Result<Vec<CustomResourceDefinition>> {
    let api = &Api::<CustomResourceDefinition>::all(client.clone());
    let get = async |definition: &Definition| {
        api.get_opt(&format!("{}.{GROUP}", definition.plural)).await
    };
    let all = futures::future::try_join_all(kinds::definitions().map(get)).await?;
    Ok(all.into_iter().flatten().collect())
}

/// The command for the Helm release that has all of these CRDs, if one has. It works after an uninstall too.
fn helm_upgrade(crds: &[CustomResourceDefinition]) -> Option<String> {
    let mut releases = crds.iter().map(|crd| {
        // Each value goes into a shell command.
        let get = |key| crd.annotations().get(key).filter(|it| is_plain(it, ".-"));
        get("meta.helm.sh/release-name").zip(get("meta.helm.sh/release-namespace"))
    });
    let (name, namespace) = releases.next()??;
    releases.all(|other| other == Some((name, namespace))).then(|| {
        format!(
            "helm upgrade --install {name} charts/deop -n {namespace} --create-namespace --reset-then-reuse-values"
        )
    })
}

/// Whether a schema has each field of another.
fn has_fields_of(stored: &Value, own: &Value) -> bool {
    let has_member = |(name, member): (&String, _)| {
        let stored = stored["properties"].get(name);
        stored.is_some_and(|it| has_fields_of(it, member))
    };
    let has_items = |item| has_fields_of(&stored["items"], item);
    entries(&own["properties"]).all(has_member) && own.get("items").is_none_or(has_items)
}

fn crds(stored: &[CustomResourceDefinition], fix: &str) -> Diagnosis {
    let defect = |definition: &Definition| {
        let mut stored = stored.iter();
        let Some(stored) = stored.find(|crd| crd.spec.names.plural == definition.plural) else {
            return Some(format!("{} is missing", definition.name));
        };
        let own = crd::open_api(definition);
        let mut schemas = stored.spec.versions.iter().map(|it| json!(it.schema));
        let is_current = schemas.any(|schema| has_fields_of(&schema["openAPIV3Schema"], &own));
        (!is_current).then(|| format!("{} is older than this deop", definition.name))
    };
    let defects: Vec<_> = kinds::definitions().filter_map(defect).collect();
    match defects.len() {
        0 => Grade::Ok.of("CRDs", format!("All {} are current.", stored.len())),
        _ => Grade::Problem
            .of("CRDs", format!("{}.", listed(defects)))
            .fixed_by(fix),
    }
}

/// Whether a Lease is deop's: its name has the word `deop`, and its holder is a host, `_` and eight hex digits.
fn is_the_operators(name: &str, holder: &str) -> bool {
    let suffix = holder.rsplit_once('_').map_or("", |(_, suffix)| suffix);
    name.split('-').any(|word| word == "deop")
        && suffix.len() == 8
        && suffix.chars().all(|c| c.is_ascii_hexdigit())
}

async fn operator(client: &Client, install: &str) -> kube::Result<Diagnosis> {
    let all_but_nodes = ListParams::default().fields("metadata.namespace!=kube-node-lease");
    for lease in Api::<Lease>::all(client.clone())
        .list(&all_but_nodes)
        .await?
    {
        let (namespace, name) = (lease.namespace().unwrap_or_default(), lease.name_any());
        let spec = lease.spec.unwrap_or_default();
        let age = spec
            .renew_time
            .map(|it| Timestamp::now().as_second() - it.0.as_second());
        let holder = spec.holder_identity.unwrap_or_default();
        if age.is_some_and(|age| age < LEASE_SECONDS) && is_the_operators(&name, &holder) {
            let message = format!("It holds the Lease {namespace}/{name}.");
            return Ok(Grade::Ok.of("Operator", message));
        }
    }
    let ours = ListParams::default().labels("app.kubernetes.io/name=deop");
    let deployments = Api::<Deployment>::all(client.clone()).list(&ours).await?;
    let Some(found) = deployments.into_iter().next() else {
        let check = Grade::Problem.of("Operator", "No Deployment or Lease of deop was found.");
        return Ok(check.fixed_by(install));
    };
    let (namespace, name) = (found.namespace().unwrap_or_default(), found.name_any());
    let subject = format!("The Deployment {namespace}/{name}");
    Ok(match found.status.and_then(|it| it.ready_replicas) {
        Some(1..) => Grade::Ok.of("Operator", format!("{subject} is ready.")),
        _ => Grade::Problem
            .of("Operator", format!("{subject} has no ready pod."))
            .fixed_by(format!("kubectl -n {namespace} logs deployment/{name}")),
    })
}

async fn argo_cd(client: &Client) -> kube::Result<Diagnosis> {
    let settings = Api::<ConfigMap>::all(client.clone())
        .list(&ListParams::default().fields("metadata.name=argocd-cm"))
        .await?;
    for settings in &settings {
        let data = settings.data.clone().unwrap_or_default();
        let customizations = data.get("resource.customizations");
        let has_a_wildcard = customizations.is_some_and(|it| it.contains(&format!("{GROUP}/*")));
        let key = |name: &str| format!("resource.customizations.health.{GROUP}_{name}");
        let mut missing = Vec::from_iter(kinds::definitions().map(|it| it.name));
        missing.retain(|name| !data.contains_key(&key(name)));
        if !has_a_wildcard && !missing.is_empty() {
            let namespace = settings.namespace().unwrap_or_default();
            let message = format!(
                "It has no health script for {}, so it takes them as healthy at once.",
                listed(missing)
            );
            let fix = format!(
                "kubectl -n {namespace} patch configmap argocd-cm --patch-file integrations/argocd/argocd-cm.yaml"
            );
            return Ok(Grade::Problem.of("Argo CD", message).fixed_by(fix));
        }
    }
    Ok(match settings.items.is_empty() {
        true => Grade::Ok.of("Argo CD", "It is not installed."),
        false => Grade::Ok.of("Argo CD", "It has the health script."),
    })
}
