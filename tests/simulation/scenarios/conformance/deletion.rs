//! Deletion is safe: by default only what a manifest can make again goes, and never while another object names it.

use super::samples::{MADE_AGAIN_WHOLE, sample};
use super::{held, is_ready, moved, prepare, schemas, settled, world};
use crate::cli::simulation::*;

/// The object `first` of one kind. Each has a project of its own, so that none holds up another.
struct Subject {
    kind: String,
    spec: Value,
    has_id: bool,
    resource: String,
}

impl Subject {
    /// A second object's spec for the same resource.
    fn twin(&self, policy: Value) -> Value {
        let mut spec = with(self.spec.clone(), policy);
        if self.has_id {
            spec["id"] = json!(
                self.resource
                    .trim_end_matches("/dataConnector")
                    .rsplit('/')
                    .next()
            );
        }
        spec
    }

    fn can_be_deleted(&self) -> bool {
        !sample(&self.kind).ends.is_empty()
    }
}

fn one_of_each_kind(w: &World, policy: Value) -> Vec<Subject> {
    let apply = |(kind, schema): (String, Value)| {
        let project = format!("of-{}", kind.to_lowercase());
        prepare(w, &project);
        let spec = with(moved(&sample(&kind).spec, &project), policy.clone());
        w.put(&kind, "first", spec.clone());
        Subject {
            kind,
            spec,
            has_id: schema["properties"]["id"].is_object(),
            resource: String::new(),
        }
    };
    let mut subjects: Vec<_> = schemas().into_iter().map(apply).collect();
    for it in &mut subjects {
        it.resource = text(&w.wait(&it.kind, "first", "Synced")["resourceName"]).into();
    }
    w.google.take();
    subjects
}

/// Roles and seats are left out: they are no resources in Google, and only another object that lists a member keeps it in.
fn to_be_deleted(w: &World) -> Vec<Subject> {
    let mut subjects = one_of_each_kind(w, json!({"deletionPolicy": "Delete"}));
    subjects.retain(|it| !["IamGrant", "LicenseAssignment"].contains(&it.kind.as_str()));
    subjects
}

fn remove_all(w: &World, subjects: &[Subject], name: &str) {
    subjects.iter().for_each(|it| w.delete(&it.kind, name));
    subjects.iter().for_each(|it| w.await_gone(&it.kind, name));
}

fn is_gone(w: &World, it: &Subject) -> bool {
    match it.kind.as_str() {
        "IamGrant" => items(&held(w, &it.resource)["members"]).is_empty(),
        "LicenseAssignment" => items(&held(w, &it.resource)["users"]).is_empty(),
        _ => it.can_be_deleted() && held(w, &it.resource).is_null(),
    }
}

#[test]
fn by_default_only_what_a_manifest_can_make_again_is_deleted() {
    let w = world();
    let subjects = one_of_each_kind(&w, json!({}));
    remove_all(&w, &subjects, "first");
    let gone = subjects
        .iter()
        .filter(|it| is_gone(&w, it))
        .map(|it| &it.kind);
    assert_eq!(gone.collect::<Vec<_>>(), MADE_AGAIN_WHOLE);
    let writes = w.google.writes();
    assert_eq!(writes.len(), MADE_AGAIN_WHOLE.len(), "{writes:?}");
}

#[test]
fn a_resource_is_left_to_an_object_that_names_it_but_may_not_adopt_it() {
    let w = world();
    let subjects = to_be_deleted(&w);
    for it in &subjects {
        w.put(
            &it.kind,
            "second",
            it.twin(json!({"adoptionPolicy": "Never"})),
        );
    }
    for it in &subjects {
        assert!(!is_ready(&settled(&w, &it.kind, "second")), "{}", it.kind);
    }
    remove_all(&w, &subjects, "first");
    assert_eq!(w.google.writes(), NO_WRITES);

    // It never had the resource, so its own policy gives it no right to delete it.
    remove_all(&w, &subjects, "second");
    assert_eq!(w.google.writes(), NO_WRITES);
}

#[test]
fn a_deletion_waits_for_an_observer_that_spells_the_project_another_way() {
    let w = world();
    let mut subjects = to_be_deleted(&w);
    subjects.retain(Subject::can_be_deleted);
    for it in &subjects {
        let path = format!("v3/projects/{}", text(&it.spec["project"]));
        let project = w.google.call("GET", &path, &Value::Null).1;
        let number = text(&project["name"]).trim_start_matches("projects/");
        w.put(
            &it.kind,
            "second",
            it.twin(json!({"managementPolicy": "Observe", "project": number})),
        );
    }
    for it in &subjects {
        w.wait(&it.kind, "second", "Synced");
        w.delete(&it.kind, "first");
    }
    for it in &subjects {
        w.wait_for(&it.kind, "first", "WaitingForDependency", "second");
    }
    assert_eq!(w.google.writes(), NO_WRITES);

    remove_all(&w, &subjects, "second");
    for it in &subjects {
        w.await_gone(&it.kind, "first");
        assert!(is_gone(&w, it), "{}", it.kind);
    }
}
