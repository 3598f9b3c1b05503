//! Objects as earlier releases stored them, under today's operator.
//!
//! Each file in `tests/golden` was saved from a run of an earlier release: its objects, and what the emulator held at
//! that moment. The files are a record of their format, so never regenerate them with a later build.

mod format_1;
mod format_2;
mod restore;

use std::collections::{BTreeMap, BTreeSet};

use crate::world::*;

/// Each object, revision and Event, by kind and name. Any write to an object changes its resource version.
fn everything(w: &World) -> BTreeMap<String, Value> {
    let mut all = w.objects();
    for kind in ["ControllerRevision", "Event"] {
        let list = w.get(kind, "");
        all.extend(
            items(&list["items"])
                .iter()
                .map(|it| with(it.clone(), json!({"kind": kind}))),
        );
    }
    let named = |object: &Value| {
        let name = format!(
            "{}/{}",
            text(&object["kind"]),
            text(&object["metadata"]["name"])
        );
        let mut object = object.clone();
        object["metadata"]["managedFields"].take();
        // Format 2 gave a revision an owner reference, which is taken off so that history outlasts a rename.
        if object["kind"] == "ControllerRevision" {
            object["metadata"]["ownerReferences"] = Value::Null;
            object["metadata"]["resourceVersion"] = Value::Null;
        }
        (name, object)
    };
    all.iter().map(named).collect()
}

#[track_caller]
fn assert_untouched(w: &World, before: &BTreeMap<String, Value>) {
    let changes = differences(&json!(before), &json!(everything(w)), "");
    assert!(changes.is_empty(), "{changes:#?}");
}

fn differences(old: &Value, new: &Value, path: &str) -> Vec<String> {
    match (old.as_object(), new.as_object()) {
        _ if old == new => Vec::new(),
        (Some(before), Some(after)) => {
            let fields: BTreeSet<_> = before.keys().chain(after.keys()).collect();
            let inside = |field| differences(&old[field], &new[field], &format!("{path}/{field}"));
            fields.into_iter().flat_map(inside).collect()
        }
        _ => vec![format!("{path}: {old} became {new}")],
    }
}

/// Writes and questions alike.
fn calls_that_cost(w: &World) -> Vec<String> {
    let calls = w.google.take();
    let is_read =
        |call: &&Value| call["method"] == "GET" || text(&call["path"]).ends_with(":getIamPolicy");
    calls
        .iter()
        .filter(|call| !is_read(call))
        .map(Emulator::brief)
        .collect()
}
