//! Refuses what Google doesn't support in an app, where that depends on another resource.

use serde_json::Value;

use super::{Context, Flow, Next};
use crate::model::api::Reason;
use crate::model::app_limits::{self, STORES};
use crate::model::json::items;
use crate::model::kinds;
use crate::model::resource::{Live, ResourceName};
use crate::reconcile::diff::Change;

pub fn allow_create(cx: &Context, parent: &ResourceName, body: &Value) -> Flow<()> {
    refuse_action(cx, parent, body)?;
    refuse_websites(cx, parent, body, &body[STORES])
}

pub fn allow_update(cx: &Context, live: &Live, changes: &[Change]) -> Flow<()> {
    let Some(change) = changes.iter().find(|change| change.field.path == STORES) else {
        return Ok(());
    };
    let added = items(&change.sent).iter();
    let added = added.filter(|id| !items(&change.old).contains(id));
    refuse_websites(
        cx,
        &live.name.parent(),
        &live.fields,
        &added.cloned().collect(),
    )
}

/// A read that fails holds nothing up, since Google has the last word anyway.
fn if_readable<T>(read: Flow<Option<T>>) -> Flow<Option<T>> {
    match read {
        Err(Next::Report(..)) => Ok(None),
        other => other,
    }
}

fn refuse_action(cx: &Context, parent: &ResourceName, control: &Value) -> Flow<()> {
    let is_in_an_app =
        cx.kind.address.collection() == "controls" && parent.collection() == "engines";
    let Some(action) = app_limits::action_needing_one_store(control).filter(|_| is_in_an_app)
    else {
        return Ok(());
    };
    let engine = if_readable(cx.get(kinds::engines().get_request(parent)))?;
    if engine.is_some_and(|engine| items(&engine.fields[STORES]).len() > 1) {
        let why = app_limits::unsupported_action(action);
        return Reason::Invalid.end(format!("spec.{action}: {why}."));
    }
    Ok(())
}

fn refuse_websites(
    cx: &Context,
    collection: &ResourceName,
    engine: &Value,
    ids: &Value,
) -> Flow<()> {
    if !app_limits::is_gemini_enterprise(engine) || items(ids).is_empty() {
        return Ok(());
    }
    let kind = kinds::of_collection("dataStores").expect("there is a kind of data store");
    let listing = kind.listing(collection).expect("data stores can be listed");
    for store in if_readable(cx.list(listing))?.unwrap_or_default() {
        let id = store.name.id();
        if app_limits::is_website(&store.fields) && items(ids).iter().any(|it| it == id) {
            let why = app_limits::unsupported_website(id);
            return Reason::Invalid.end(format!("spec.{STORES}: {why}."));
        }
    }
    Ok(())
}
