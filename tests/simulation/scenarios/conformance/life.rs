//! A resource's whole life: create, edit, drift, export, revert and delete.

use super::samples::{Sample, sample};
use super::{held, location_of_seats, managed_kinds, prepare, world};
use crate::cli::simulation::*;

fn methods(w: &World) -> Vec<String> {
    w.google
        .take_writes()
        .iter()
        .map(|call| text(&call["method"]).to_owned())
        .collect()
}

/// What Google shows in the fields of an edit.
fn shown(w: &World, resource: &str, edit: &Value) -> Value {
    let live = match resource.contains("/iamGrants/") || location_of_seats(resource).is_some() {
        true => held(w, resource),
        false => w.google.get(resource),
    };
    edit.as_object()
        .unwrap()
        .keys()
        .map(|field| (field.clone(), live[field].clone()))
        .collect()
}

fn conforms(w: &World, kind: &str) {
    let Sample {
        spec,
        edit,
        begins,
        ends,
    } = sample(kind);
    let spec = with(spec, json!({"deletionPolicy": "Delete"}));
    let name = kind.to_lowercase();
    let status = w.sync(kind, &name, spec.clone());
    assert_eq!(methods(w), begins, "{kind}");
    let resource = text(&status["resourceName"]);
    let export = || {
        let exported = w
            .deop(&["export", "--project", "acme", "--kind", kind], "")
            .expect(0)
            .out;
        assert_has(&exported, &[&format!("kind: {kind}")]);
        w.deop(&["plan", "-f", "-"], &exported).expect(0);
    };
    if edit.is_null() {
        export();
    } else {
        let before = json!(w.google.state());
        w.sync(kind, &name, with(spec.clone(), edit.clone()));
        assert_eq!(
            (methods(w).len(), shown(w, resource, &edit)),
            (1, edit.clone()),
            "{kind}"
        );

        match resource.split_once("/iamGrants/") {
            Some((holder, _)) => set_bindings(w, holder, json!([])),
            None => w.google.load(&before),
        }
        w.request_reconcile(kind, &name);
        w.wait(kind, &name, "Synced");
        assert_eq!(
            (methods(w).len(), shown(w, resource, &edit)),
            (1, edit.clone()),
            "{kind} drifted"
        );
        export();

        w.sync(kind, &name, spec.clone());
        assert_ne!(shown(w, resource, &edit), edit, "{kind}");
        assert_eq!(methods(w).len(), 1, "{kind} reverted");
    }
    w.remove(kind, &name);
    assert_eq!(methods(w), ends, "{kind}");
    if ends.is_empty() {
        until("it says that it left the resource", || {
            w.event("Orphaned").contains(resource)
        });
    } else {
        assert!(!w.google.state().contains_key(resource), "{kind}");
    }
}

#[test]
fn every_kind_is_created_edited_repaired_exported_reverted_and_deleted() {
    let w = world();
    prepare(&w, "acme");
    managed_kinds().iter().for_each(|kind| conforms(&w, kind));
}
