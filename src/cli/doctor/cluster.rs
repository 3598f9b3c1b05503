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
    let unchecked = |name: &str, error: kube::Error| {
        Grade::Warning.of(
            name,
            format!("It can't be checked: {}", with_causes(&error)),
        )
    };
    if let Err(error) = in_time(client.apiserver_version()).await {
        return vec![unchecked("Cluster", error)];
    }
    let stored = in_time(stored_crds(client)).await;
    let upgrade = stored.as_deref().ok().and_then(helm_upgrade);
    let install = upgrade.as_deref().unwrap_or(INSTALL_CHART);
    let operator = in_time(operator(client, install))
        .await
        .unwrap_or_else(|error| unchecked("Operator", error));
    let crds = match stored {
        Ok(stored) => {
            // The chart brings the CRDs, unless some are there from elsewhere.
            let is_first_install = stored.is_empty() && operator.fix.as_deref() == Some(install);
            let use_helm = upgrade.is_some() || is_first_install;
            crds(
                &stored,
                if use_helm {
                    install
                } else {
                    crd::INSTALL_COMMAND
                },
            )
        }
        Err(error) => unchecked("CRDs", error),
    };
    vec![
        crds,
        operator,
        in_time(names::check(client))
            .await
            .unwrap_or_else(|error| unchecked("Names", error)),
        in_time(argo_cd(client))
            .await
            .unwrap_or_else(|error| unchecked("Argo CD", error)),
    ]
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
    // Each goes into a command, so it must be plain.
    let is_plain = |name: &&String| {
        name.chars()
            .all(|c| c.is_ascii_alphanumeric() || ".-".contains(c))
    };
    let mut releases = crds.iter().map(|crd| {
        let get = |key| crd.annotations().get(key).filter(is_plain);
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
        stored["properties"]
            .get(name)
            .is_some_and(|it| has_fields_of(it, member))
    };
    entries(&own["properties"]).all(has_member)
        && own
            .get("items")
            .is_none_or(|item| has_fields_of(&stored["items"], item))
}

fn crds(stored: &[CustomResourceDefinition], fix: &str) -> Diagnosis {
    let defect = |definition: &Definition| {
        let Some(stored) = stored
            .iter()
            .find(|crd| crd.spec.names.plural == definition.plural)
        else {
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

/// Its name has the word `deop`, and its holder is written as deop writes one: a host, `_` and eight hex digits.
fn is_the_operators(name: &str, holder: &str) -> bool {
    let suffix = holder.rsplit_once('_').map_or("", |(_, suffix)| suffix);
    name.split('-').any(|word| word == "deop")
        && suffix.len() == 8
        && suffix.chars().all(|c| c.is_ascii_hexdigit())
}

async fn operator(client: &Client, install: &str) -> kube::Result<Diagnosis> {
    let leases = Api::<Lease>::all(client.clone())
        .list(&ListParams::default().fields("metadata.namespace!=kube-node-lease"))
        .await?;
    let is_held = |lease: &&Lease| {
        let spec = lease.spec.clone().unwrap_or_default();
        let is_fresh = spec
            .renew_time
            .is_some_and(|time| Timestamp::now().as_second() - time.0.as_second() < LEASE_SECONDS);
        is_fresh && is_the_operators(&lease.name_any(), &spec.holder_identity.unwrap_or_default())
    };
    if let Some(lease) = leases.iter().find(is_held) {
        return Ok(Grade::Ok.of(
            "Operator",
            format!(
                "It holds the Lease {}/{}.",
                lease.namespace().unwrap_or_default(),
                lease.name_any()
            ),
        ));
    }
    let deployments = Api::<Deployment>::all(client.clone())
        .list(&ListParams::default().labels("app.kubernetes.io/name=deop"))
        .await?;
    let Some(deployment) = deployments.iter().next() else {
        let check = Grade::Problem.of("Operator", "No Deployment or Lease of deop was found.");
        return Ok(check.fixed_by(install));
    };
    let (namespace, name) = (
        deployment.namespace().unwrap_or_default(),
        deployment.name_any(),
    );
    Ok(
        match deployment
            .status
            .as_ref()
            .and_then(|status| status.ready_replicas)
        {
            Some(1..) => Grade::Ok.of(
                "Operator",
                format!("The Deployment {namespace}/{name} is ready."),
            ),
            _ => Grade::Problem
                .of(
                    "Operator",
                    format!("The Deployment {namespace}/{name} has no ready pod."),
                )
                .fixed_by(format!("kubectl -n {namespace} logs deployment/{name}")),
        },
    )
}

async fn argo_cd(client: &Client) -> kube::Result<Diagnosis> {
    let settings = Api::<ConfigMap>::all(client.clone())
        .list(&ListParams::default().fields("metadata.name=argocd-cm"))
        .await?;
    for settings in &settings {
        let data = settings.data.clone().unwrap_or_default();
        let has_a_wildcard = data
            .get("resource.customizations")
            .is_some_and(|all| all.contains(&format!("{GROUP}/*")));
        let is_missing = |name: &&str| {
            !has_a_wildcard
                && !data.contains_key(&format!("resource.customizations.health.{GROUP}_{name}"))
        };
        let missing: Vec<_> = kinds::definitions()
            .map(|it| it.name)
            .filter(is_missing)
            .collect();
        if !missing.is_empty() {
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
    Ok(Grade::Ok.of(
        "Argo CD",
        if settings.items.is_empty() {
            "It is not installed."
        } else {
            "It has the health script."
        },
    ))
}
