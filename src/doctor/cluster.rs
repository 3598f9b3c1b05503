//! Whether a cluster has the CRDs, a running operator, and Argo CD's health script.

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use k8s_openapi::jiff::Timestamp;
use kube::api::ListParams;
use kube::{Api, Client, ResourceExt};
use serde_json::{Value, json};

use super::{Check, Verdict};
use crate::api::GROUP;
use crate::json::entries;
use crate::kinds;
use crate::lifecycle::listed;
use crate::runtime::in_time;
use crate::schema::{Definition, crd};
use crate::text::with_causes;

const INSTALL_CRDS: &str = "deop crds | kubectl apply --server-side -f -";
const LEASE_SECONDS: i64 = 60;

pub async fn check(client: &Client) -> Vec<Check> {
    let unchecked = |name: &str, error: kube::Error| {
        Verdict::Warning.of(
            name,
            format!("It can't be checked: {}", with_causes(&error)),
        )
    };
    if let Err(error) = in_time(client.apiserver_version()).await {
        return vec![unchecked("Cluster", error)];
    }
    vec![
        in_time(crds(client))
            .await
            .unwrap_or_else(|error| unchecked("CRDs", error)),
        in_time(operator(client))
            .await
            .unwrap_or_else(|error| unchecked("Operator", error)),
        in_time(argo_cd(client))
            .await
            .unwrap_or_else(|error| unchecked("Argo CD", error)),
    ]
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

async fn crds(client: &Client) -> kube::Result<Check> {
    let api = &Api::<CustomResourceDefinition>::all(client.clone());
    let fault = async |definition: &Definition| {
        let stored = api
            .get_opt(&format!("{}.{GROUP}", definition.plural))
            .await?;
        let is_current = |stored: &CustomResourceDefinition| {
            let mut schemas = stored
                .spec
                .versions
                .iter()
                .map(|version| json!(version.schema));
            schemas
                .any(|schema| has_fields_of(&schema["openAPIV3Schema"], &crd::open_api(definition)))
        };
        Ok::<_, kube::Error>(match stored {
            None => Some(format!("{} is missing", definition.name)),
            Some(stored) => (!is_current(&stored))
                .then(|| format!("{} is older than this deop", definition.name)),
        })
    };
    let all = futures::future::try_join_all(kinds::definitions().map(fault)).await?;
    let faults: Vec<_> = all.iter().flatten().map(String::as_str).collect();
    Ok(match faults.len() {
        0 => Verdict::Ok.of("CRDs", format!("All {} are current.", all.len())),
        _ => Verdict::Problem
            .of("CRDs", format!("{}.", listed(faults)))
            .mended_by(INSTALL_CRDS),
    })
}

async fn operator(client: &Client) -> kube::Result<Check> {
    let leases = Api::<Lease>::all(client.clone())
        .list(&ListParams::default().fields("metadata.namespace!=kube-node-lease"))
        .await?;
    let is_held = |lease: &&Lease| {
        let spec = lease.spec.clone().unwrap_or_default();
        let is_fresh = spec
            .renew_time
            .is_some_and(|time| Timestamp::now().as_second() - time.0.as_second() < LEASE_SECONDS);
        lease.name_any().contains("deop") && spec.holder_identity.is_some() && is_fresh
    };
    if let Some(lease) = leases.iter().find(is_held) {
        return Ok(Verdict::Ok.of(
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
        let check = Verdict::Problem.of("Operator", "No Deployment or Lease of deop was found.");
        return Ok(
            check.mended_by("helm install deop charts/deop -n deop-system --create-namespace")
        );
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
            Some(1..) => Verdict::Ok.of(
                "Operator",
                format!("The Deployment {namespace}/{name} is ready."),
            ),
            _ => Verdict::Problem
                .of(
                    "Operator",
                    format!("The Deployment {namespace}/{name} has no ready pod."),
                )
                .mended_by(format!("kubectl -n {namespace} logs deployment/{name}")),
        },
    )
}

async fn argo_cd(client: &Client) -> kube::Result<Check> {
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
            let mend = format!(
                "kubectl -n {namespace} patch configmap argocd-cm --patch-file integrations/argocd/argocd-cm.yaml"
            );
            return Ok(Verdict::Problem.of("Argo CD", message).mended_by(mend));
        }
    }
    Ok(Verdict::Ok.of(
        "Argo CD",
        if settings.items.is_empty() {
            "It is not installed."
        } else {
            "It has the health script."
        },
    ))
}
