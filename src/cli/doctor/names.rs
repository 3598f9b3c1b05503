//! Whether another API group has a kind that kubectl knows by the same name as one of deop's.

use futures::{StreamExt, stream};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroup, APIResource};
use kube::Client;

use super::{Diagnosis, Grade};
use crate::model::api::GROUP;
use crate::model::kinds;
use crate::model::schema::Definition;
use crate::reconcile::lifecycle::listed;

const GROUPS_AT_ONCE: usize = 16;

pub async fn check(client: &Client) -> kube::Result<Diagnosis> {
    let mut groups = client.list_api_groups().await?.groups;
    groups.retain(|group| group.name != GROUP);
    let clashes = stream::iter(&groups)
        .map(|group| clashes_in(client, group))
        .buffered(GROUPS_AT_ONCE)
        .concat()
        .await;
    if clashes.is_empty() {
        return Ok(Grade::Ok.of("Names", "No other kind has the name of one of deop's."));
    }
    let message = format!(
        "kubectl may take one kind for another. Write {}.",
        listed(clashes)
    );
    Ok(Grade::Warning.of("Names", message))
}

/// A group whose server is down is skipped, as kubectl skips it.
async fn clashes_in(client: &Client, group: &APIGroup) -> Vec<String> {
    let mut clashes = Vec::new();
    for version in &group.versions {
        let list = client
            .list_api_group_resources(&version.group_version)
            .await;
        for other in list.map(|list| list.resources).unwrap_or_default() {
            for own in kinds::definitions().filter(|own| shares_a_name(own, &other)) {
                let [_, short_name] = own.short_names();
                clashes.push(format!(
                    "{short_name} to tell deop's {} from {}.{}",
                    own.name, other.name, group.name
                ));
            }
        }
    }
    clashes.sort();
    clashes.dedup();
    clashes
}

fn shares_a_name(own: &Definition, other: &APIResource) -> bool {
    let is_subresource = other.name.contains('/');
    let mut names = [&other.name, &other.singular_name, &other.kind]
        .into_iter()
        .chain(other.short_names.iter().flatten());
    !is_subresource && names.any(|name| name.eq_ignore_ascii_case(own.name) || name == own.plural)
}
