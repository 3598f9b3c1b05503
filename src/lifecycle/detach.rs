//! Before a control is deleted, it is taken out of the serving configs that list it.

use serde_json::{Value, json};

use super::guard;
use super::intent::{Intent, Write};
use super::locate::members;
use super::notice::Topic;
use super::situation::{Flow, Situation};
use super::step::Step;
use crate::api::problem::Reason;
use crate::diff::Patch;
use crate::json::items;
use crate::kinds;
use crate::resource::kind::Kind;
use crate::resource::live::Live;
use crate::resource::name::ResourceName;
use crate::schema::shape::{Gives, Source};

/// Succeeds once no sibling lists the resource. Those that an object manages have dropped it by now.
pub fn detach(s: &Situation, parent: &ResourceName, name: &ResourceName) -> Flow<()> {
    if !s.kind.is_detached_first {
        return Ok(());
    }
    for kind in kinds::ALL
        .iter()
        .filter(|kind| kind.address.lives_under(parent))
    {
        let lists = lists_of(kind, s.kind);
        if lists.is_empty() {
            continue;
        }
        for holder in members(s, kind, parent)?.unwrap_or_default() {
            let patch = without(&holder.fields, &lists, name.id());
            if !patch.mask.is_empty() {
                return send(s, kind, holder, patch);
            }
        }
    }
    Ok(())
}

/// The fields of one kind that hold ids of another.
fn lists_of<'a>(kind: &'a Kind, target: &Kind) -> Vec<&'a String> {
    let links = kind
        .spec()
        .properties
        .values()
        .filter_map(|shape| shape.traits.link.as_ref());
    let holds_ids = |source: &Source| matches!(source, Source::Object { kinds, gives: Gives::Id } if kinds.iter().any(|name| name == target.name));
    links
        .filter(|link| holds_ids(&link.source))
        .map(|link| &link.fills)
        .collect()
}

fn without(holder: &Value, lists: &[&String], id: &str) -> Patch {
    let mut patch = Patch {
        mask: Vec::new(),
        body: json!({}),
    };
    for field in lists
        .iter()
        .filter(|field| items(&holder[field]).contains(&json!(id)))
    {
        patch.mask.push(field.to_string());
        patch.body[field] = items(&holder[field])
            .iter()
            .filter(|other| *other != id)
            .cloned()
            .collect();
    }
    patch
}

fn send(s: &Situation, kind: &Kind, holder: &Live, patch: Patch) -> Flow<()> {
    if s.facts.detached.contains(&holder.name) {
        return Reason::Retrying.end(format!("{} still lists it.", holder.name));
    }
    // Two controls that go at once would otherwise put each other back.
    if s.facts.second_lock.as_ref() != Some(&holder.name) {
        return Err(Step::LockAlso(holder.name.clone()).into());
    }
    let after = Live {
        name: holder.name.clone(),
        fields: patch.applied_to(kind, &holder.fields),
    };
    guard::allow_side_effect(s, kind, holder, &after)?;
    s.write(Write {
        request: kind.update_request(holder, &patch.mask, patch.body),
        notice: Some(Topic::Detached.says(format!("Took it out of {}.", holder.name))),
        intent: Intent::Detach(after.into()),
    })
}
