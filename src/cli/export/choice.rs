//! Chooses which of a project's resources to export.

use std::collections::BTreeSet;

use serde_json::Value;

use super::FoundResource;
use crate::google::inventory::Scope;
use crate::model::api::spec::DEFAULT_COLLECTION;
use crate::model::json::text;
use crate::model::resource::{Live, Projects};
use crate::reconcile::diff::{Comparison, Field, Wiring, is_zero};
use crate::reconcile::preflight_copy::is_copy;

/// Keeps the resources of the scope's kinds that need a manifest. `notes` gets what is left out, and why.
pub fn worth_exporting(
    resources: Vec<Live>,
    scope: &Scope,
    wiring: &Wiring,
    notes: &mut Vec<String>,
) -> Vec<FoundResource> {
    let mut names = BTreeSet::new();
    let mut all = Vec::new();
    for live in resources {
        // An engine's widget is also listed under its data store.
        let is_new = names.insert((live.name.clone(), text(&live.fields["role"]).to_owned()));
        if is_new && !is_copy(&live.name) {
            let solution = text(&live.fields["solutionType"]);
            let note = format!("skipped {}: deop has no kind for {solution}", live.name);
            match FoundResource::new(live, scope.project) {
                Some(found) => all.push(found),
                None => notes.push(note),
            }
        }
    }
    let mut made_by_connectors = BTreeSet::new();
    for found in &all {
        let location = found.live.name.location();
        let path = |id| format!("{location}/collections/{DEFAULT_COLLECTION}/dataStores/{id}");
        made_by_connectors.extend(found.data_stores().into_iter().map(path));
    }
    let mut untouched = 0;
    all.retain(|found| scope.wants(found.kind));
    all.retain(|found| {
    let FoundResource { kind, live, .. } = found;
    let why = if live.fields["isConditional"] == true {
        "the binding has a condition, which deop keeps but doesn't manage"
    } else if is_untouched(found, wiring) {
        let paths = doubtful_paths(found, wiring).join(", ");
        if paths.is_empty() {
            untouched += 1;
            return false;
        }
        &format!("Google made it, and it has only values that Google fills in or that deop doesn't model: {paths}")
    } else if kind.is_built_in(&live.fields) {
        "it is built in, and Google manages it"
    } else if made_by_connectors.contains(live.name.local_path()) {
        "its connector manages it"
    } else {
        return true;
    };
    notes.push(format!("skipped {}: {why}", live.name));
    false
});
    if untouched > 0 {
        notes.push(format!("skipped {untouched} default settings, such as widgets and schemas, that are as Google made them"));
    }
    all
}

/// The values of an untouched resource that a person may have set after all.
fn doubtful_paths(found: &FoundResource, wiring: &Wiring) -> Vec<String> {
    let (fields, left_out) = found.fields(wiring);
    let fields = Value::from(fields);
    let is_doubtful = |(field, value): &(Field, &Value)| {
        let is_default = field.schema.rules.assumed.as_ref() == Some(value);
        !field.immutable && !is_default && !is_zero(field.schema, value)
    };
    let modelled = Field::all_in(found.kind, wiring, &fields).into_iter();
    let modelled = modelled.filter(is_doubtful).map(|(field, _)| field.path);
    modelled.chain(left_out.0.into_values().flatten()).collect()
}

/// Whether Google made it by itself, and nobody has set anything in it.
fn is_untouched(FoundResource { kind, live, .. }: &FoundResource, wiring: &Wiring) -> bool {
    if !kind.is_automatic(&live.name, &live.fields["solutionType"]) {
        return false;
    }
    if let Some(is_untouched) = kind.automatic.is_untouched {
        return is_untouched(&live.fields);
    }
    let projects = Projects::default();
    let is_unset = |(field, value): &(Field, &Value)| {
        let is_googles =
            field.path == kind.title || field.immutable || field.schema.rules.server_filled;
        is_googles || Comparison::new(&projects).same(field.schema, &Value::Null, value)
    };
    let fields = Field::all_in(kind, wiring, &live.fields);
    fields.iter().all(is_unset)
}
