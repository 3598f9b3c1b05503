//! Lists deop's objects once, without a watch, for the commands.

use kube::Api;
use kube::api::ListParams;

use crate::cluster::{allowing, each_item, status_code};
use crate::model::api::Object;
use crate::model::kinds::GUARDRAILS;
use crate::model::schema::Definition;
use crate::reconcile::diff::Wiring;
use crate::reconcile::guardrail::Guardrail;

const PAGE: u32 = 1000;

/// Without a namespace, it lists all namespaces. If the kind's CRD is not installed, the list is empty.
pub async fn list(
    client: &kube::Client,
    kind: &Definition,
    namespace: Option<&str>,
    selector: Option<&str>,
) -> kube::Result<Vec<Object>> {
    let api: &Api<Object> = &match namespace {
        Some(namespace) => Api::namespaced_with(client.clone(), namespace, &kind.api_resource()),
        None => Api::all_with(client.clone(), &kind.api_resource()),
    };
    let parameters = ListParams {
        label_selector: selector.map(String::from),
        ..ListParams::default().limit(PAGE)
    };
    let mut all = Vec::new();
    let read_page = |page| async move { api.list(&page).await };
    let listed = each_item(parameters, read_page, |it| all.push(it)).await;
    allowing(404, listed).map(|()| all)
}

/// `None` if the user may not list guardrails, which is usual for someone who works in one namespace.
pub async fn guardrails(
    client: &kube::Client,
    wiring: &Wiring,
) -> kube::Result<Option<Vec<Guardrail>>> {
    let objects = match list(client, &GUARDRAILS, None, None).await {
        Err(error) if status_code(&error) == Some(403) => return Ok(None),
        objects => objects?,
    };
    let guardrails = objects.iter().filter_map(|it| Guardrail::of(it, wiring));
    Ok(Some(guardrails.collect()))
}
