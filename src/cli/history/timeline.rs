//! The history of many objects as one list, and an app's manifests at some time.

use std::collections::{BTreeSet, HashSet};

use k8s_openapi::jiff::Timestamp;
use serde::Serialize;
use serde_json::json;

use super::{Args, manifest, only_revision, row};
use crate::cli::app::Objects;
use crate::cli::{CommandResult, exit_with, table, tell};
use crate::cluster::history::all::{self, History};
use crate::model::api::{ObjectKey, time};
use crate::model::resource::ResourceName;
use crate::model::{kinds, yaml};
use crate::reconcile::diff::references;
use crate::reconcile::history::{HistoryCause, Revision};
use crate::reconcile::lifecycle::CachedObject;

#[derive(Serialize)]
pub struct Entry<'a> {
    #[serde(flatten)]
    pub key: &'a ObjectKey,
    #[serde(flatten)]
    pub revision: &'a Revision,
}

/// The stored histories, and the one revision of each object that has none yet.
pub async fn read(client: &kube::Client, objects: &Objects) -> kube::Result<Vec<History>> {
    let mut histories = all::read(client, objects.namespace.as_deref(), &objects.cache).await?;
    let current = histories.iter().filter(|it| it.former_apps.is_none());
    let stored: HashSet<_> = current.map(|it| it.key.clone()).collect();
    for cached in objects
        .cache
        .all()
        .filter(|it| it.holds() && !stored.contains(&it.key))
    {
        histories.push(History {
            key: cached.key.clone(),
            former_apps: None,
            revisions: vec![Revision::first(
                &cached.object,
                &cached.object.status(),
                None,
            )],
        });
    }
    Ok(histories)
}

pub fn apps_of(history: &History, objects: &Objects) -> BTreeSet<ResourceName> {
    match (&history.former_apps, objects.cache.get(&history.key)) {
        (None, Some(cached)) => objects.apps_of(cached),
        (former, _) => former
            .iter()
            .flatten()
            .map(|it| objects.spelled(it))
            .collect(),
    }
}

/// The oldest comes first.
pub fn entries<'a>(histories: &[&'a History], since: Option<Timestamp>) -> Vec<Entry<'a>> {
    let mut entries = Vec::new();
    for History { key, revisions, .. } in histories {
        entries.extend(revisions.iter().map(|revision| Entry { key, revision }));
    }
    let time = |it: &Entry| time::parse(&it.revision.entry.time);
    entries.retain(|it| Some(time(it)) >= since);
    entries.sort_by_cached_key(|it| {
        (
            time(it),
            kinds::position(it.key.kind),
            it.key,
            it.revision.revision,
        )
    });
    // Several objects record one freeze, each with its own time.
    let mut last_of_a_freeze = None;
    entries.retain(|it| {
        let entry = &it.revision.entry;
        if !matches!(entry.cause, HistoryCause::Freeze | HistoryCause::Unfreeze) {
            return true;
        }
        let what = (entry.cause, &entry.actor, &entry.message);
        last_of_a_freeze.replace(what) != Some(what)
    });
    entries
}

pub async fn run(args: &Args) -> CommandResult {
    if args.revision.is_some() {
        bail!("each object counts its own revisions; for an app, use --at");
    }
    let client = args.kube.client().await?;
    let objects = Objects::read_widely(&client, args.namespace.as_deref()).await?;
    let histories = read(&client, &objects).await?;
    let former = Vec::from_iter(
        histories
            .iter()
            .filter_map(|it| it.former_apps.clone())
            .flatten(),
    );
    let engine = args.app.find(&args.target, &objects, &former)?;
    let own = Vec::from_iter(
        histories
            .iter()
            .filter(|it| apps_of(it, &objects).contains(&engine)),
    );
    if let Some(at) = args.at {
        return show_manifests(args, &client, &objects, (&histories, own), at).await;
    }
    let entries = entries(&own, args.since);
    let heading = ["TIME", "OBJECT", "CAUSE", "VERDICT", "ACTOR", "FIELDS"].map(String::from);
    let rows = entries.iter().map(|it| {
        let [_, time, cause, verdict, actor, fields] = row(it.revision);
        let object = match it.revision.entry.cause {
            HistoryCause::Freeze | HistoryCause::Unfreeze => args.target.clone(),
            _ => it.key.to_string(),
        };
        [time, object, cause, verdict, actor, fields]
    });
    let lines = table([heading].into_iter().chain(rows));
    let text = super::with_diffs(args, lines, entries.iter().map(|it| it.revision));
    args.output.show(
        &json!({"app": engine.to_string(), "entries": entries}),
        &text,
    )?;
    exit_with(false, false)
}

/// `own` has the app's present and deleted objects. Those that it referred to at the time are added.
async fn show_manifests<'a>(
    args: &Args,
    client: &kube::Client,
    objects: &Objects,
    (histories, mut own): (&'a [History], Vec<&'a History>),
    at: Timestamp,
) -> CommandResult {
    let (mut manifests, mut is_whole) = (Vec::new(), true);
    let mut next = 0;
    while let Some(history) = own.get(next).copied() {
        next += 1;
        let (key, kind) = (
            &history.key,
            kinds::named(history.key.kind).expect("a known kind"),
        );
        let cached = objects
            .cache
            .get(key)
            .filter(|_| history.former_apps.is_none());
        let mut changes = history
            .revisions
            .iter()
            .filter(|it| !it.entry.cause.is_a_note());
        let Some(mut revision) = changes
            .rfind(|it| time::parse(&it.entry.time) <= at)
            .cloned()
        else {
            let first = &history.revisions[0];
            let began_then = matches!(
                first.entry.cause,
                HistoryCause::Create | HistoryCause::Adopt
            ) || (kind.is_import() && first.revision == 1);
            if !began_then && cached.is_none_or(|it| it.object.created_at() <= Some(at)) {
                is_whole = false;
                tell(&format!(
                    "error: {key} is left out, as its history begins only at {}",
                    first.entry.time
                ));
            }
            continue;
        };
        if revision.entry.cause == HistoryCause::Deletion {
            // An object that has adopted the resource since has the deleted one's history too.
            let adopter = cached.filter(|it| it.object.created_at() <= Some(at));
            match (adopter, changes.rfind(|it| it.entry.spec.is_some())) {
                (Some(_), Some(earlier)) => revision = earlier.clone(),
                _ => continue,
            }
        }
        if let Some(cached) =
            cached.filter(|_| revision.entry.spec.is_none() && history.revisions.len() == 1)
        {
            revision = only_revision(client, kind, key, &cached.object)
                .await?
                .unwrap_or(revision);
        }
        match manifest(kind, key, &revision) {
            Ok(manifest) => {
                for needed in needed_by(objects, key, &manifest["spec"]) {
                    let is_new = |it: &&History| {
                        it.key == needed.key && own.iter().all(|known| !std::ptr::eq(*known, *it))
                    };
                    own.extend(Vec::from_iter(histories.iter().filter(is_new)));
                }
                manifests.push(((kinds::position(kind.name), key), manifest));
            }
            Err(cause) => {
                is_whole = false;
                tell(&format!("error: {key} is left out, as {cause}"));
            }
        }
    }
    manifests.sort_by_key(|(order, _)| *order);
    let manifests = Vec::from_iter(manifests.into_iter().map(|(_, it)| it));
    if manifests.is_empty() {
        bail!("history has no object of {} at that time", args.target);
    }
    if manifests.iter().any(|it| {
        kinds::named(it["kind"].as_str().unwrap_or_default())
            .is_some_and(|it| it.spec().holds_secret())
    }) {
        tell(super::NO_PARAMETERS);
    }
    let text = String::from_iter(
        manifests
            .iter()
            .map(|it| format!("---\n{}", yaml::write(it))),
    );
    args.output.show(
        &json!({"apiVersion": "v1", "kind": "List", "items": manifests}),
        &text,
    )?;
    exit_with(!is_whole, false)
}

/// The objects that a spec refers to, with those under a data store among them.
fn needed_by<'a>(
    objects: &'a Objects,
    key: &ObjectKey,
    spec: &serde_json::Value,
) -> Vec<&'a CachedObject> {
    let (cache, kind) = (
        &objects.cache,
        kinds::named(key.kind).expect("a known kind"),
    );
    let references = references::in_spec(kind, spec);
    let mut found = Vec::from_iter(
        references
            .iter()
            .filter_map(|it| cache.target(key, it, "").ok()),
    );
    let stores = found
        .iter()
        .filter_map(|it| cache.name_of(it))
        .filter(|it| it.collection() == "dataStores");
    let children = Vec::from_iter(stores.flat_map(|store| {
        let mut children = cache.children_of(&store);
        children.retain(|it| it.is_in(&store, &objects.projects));
        children
    }));
    found.extend(children);
    found
}
