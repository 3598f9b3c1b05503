//! Whose a revision is, and how long it lasts.

use super::{await_history, history, stored};
use crate::world::*;

const GONE_AT: &str = "deop.dev/object-gone-at";
const EDITED: [&str; 3] = ["1 Adopt", "2 Edit", "3 Edit"];

fn described(text: &str) -> Value {
    json!({"engine": "app", "description": text})
}

fn edit_twice(w: &World, name: &str) {
    w.sync("Assistant", name, described("one"));
    w.sync("Assistant", name, described("two"));
    await_history(w, &format!("assistant/{name}"), &EDITED);
}

fn owners(w: &World) -> Vec<Value> {
    let owner = |it: &Value| it["metadata"]["labels"]["deop.dev/owner-uid"].clone();
    let mut all: Vec<_> = stored(w).iter().map(owner).collect();
    all.dedup();
    all
}

fn uid(w: &World, kind: &str, name: &str) -> Value {
    w.get(kind, name)["metadata"]["uid"].take()
}

fn patch_all(w: &World, metadata: Value) {
    for revision in stored(w) {
        let name = text(&revision["metadata"]["name"]);
        w.patch("ControllerRevision", name, json!({"metadata": metadata}));
    }
}

fn owner_references(w: &World, kind: &str, name: &str) -> Value {
    json!([{"apiVersion": API_VERSION, "kind": kind, "name": name, "uid": uid(w, kind, name), "controller": true}])
}

/// Kubernetes' garbage collector, which the shared control plane does without.
struct GarbageCollector(std::process::Child);

impl GarbageCollector {
    fn start(cluster: &Cluster) -> Self {
        let mut command = cluster.tool("kube-controller-manager");
        command
            .args([
                "--controllers=garbagecollector",
                "--secure-port=0",
                "--leader-elect=false",
                "--kubeconfig",
            ])
            .arg(&cluster.kubeconfig)
            .stderr(std::process::Stdio::null());
        Self(command.spawn().unwrap())
    }
}

impl Drop for GarbageCollector {
    fn drop(&mut self) {
        drop(self.0.kill().and_then(|()| self.0.wait()));
    }
}

#[test]
fn history_follows_a_rename_that_prunes_in_the_foreground() {
    let (_lock, mut w) = World::exclusive();
    let _collector = GarbageCollector::start(&w.cluster);
    w.engine("app", intranet());
    w.start(&[]);
    let prune = |w: &World, name: &str| {
        w.kubectl(
            &[
                "delete",
                "assistant",
                name,
                "--cascade=foreground",
                "--wait=false",
            ],
            "",
        )
        .expect(0);
        until("the garbage collector to finish with it", || {
            !w.get("Assistant", name)["metadata"]["finalizers"]
                .to_string()
                .contains("foreground")
        });
    };
    edit_twice(&w, "a");

    // Release e6161f6 gave each revision an owner reference.
    patch_all(
        &w,
        json!({"ownerReferences": owner_references(&w, "Assistant", "a")}),
    );
    w.start(&["--handover-grace=1h"]);
    until("no revision has an owner reference", || {
        stored(&w)
            .iter()
            .all(|it| it["metadata"]["ownerReferences"].is_null())
    });

    // The successor comes during the handover grace.
    prune(&w, "a");
    w.sync("Assistant", "b", described("two"));
    await_history(&w, "assistant/b", &EDITED);
    w.start(&[]);
    w.await_gone("Assistant", "a");
    until("only its own are left", || {
        owners(&w) == [uid(&w, "Assistant", "b")]
    });

    // It comes in a later wave, after a restart, and with an edit.
    prune(&w, "b");
    w.await_gone("Assistant", "b");
    until("the history is marked", || {
        stored(&w)
            .iter()
            .all(|it| it["metadata"]["labels"]["deop.dev/left-resource"].is_string())
    });
    w.start(&[]);
    w.sync("Assistant", "c", described("three"));
    let all = await_history(
        &w,
        "assistant/c",
        &["1 Adopt", "2 Edit", "3 Edit", "4 Deletion", "5 Edit"],
    );
    assert_eq!(all[1]["spec"]["description"], "one");
    assert_eq!(owners(&w), [uid(&w, "Assistant", "c")]);
}

#[test]
fn an_adopter_in_another_namespace_gets_no_history_and_what_was_left_expires() {
    let mut w = World::idle();
    let other = w.cluster.new_namespace();
    let both = format!("--namespace={},{other}", w.namespace);
    w.start(&[&both]);
    edit_twice(&w, "a");
    w.remove("Assistant", "a");

    let first = std::mem::replace(&mut w.namespace, other.clone());
    w.sync("Assistant", "b", described("three"));
    await_history(&w, "assistant/b", &["1 Adopt", "2 Edit"]);
    let long_ago = json!({"annotations": {GONE_AT: "2020-01-01T00:00:00Z"}});
    patch_all(&w, long_ago.clone());

    w.namespace = first;
    assert_eq!(stored(&w).len(), 4);
    patch_all(&w, long_ago);
    // This shard has neither object, and the history of the one that exists must still stay.
    w.start(&[
        &format!("--namespace={other},{}", w.namespace),
        "--selector=shard=none",
    ]);
    until("it has expired", || stored(&w).is_empty());
    w.namespace = other;
    assert_eq!(stored(&w).len(), 2);
}

#[test]
fn the_history_of_a_deleted_or_vanished_object_is_dated() {
    let mut w = World::new();
    let control =
        |word: &str| json!({"engine": "app", "synonymsAction": {"synonyms": ["leave", word]}});
    w.sync("Control", "c", control("holiday"));
    w.sync("Control", "c", control("vacation"));
    await_history(&w, "control/c", &["1 Create", "2 Edit"]);
    w.remove("Control", "c");
    let dated = |w: &World| {
        let is_dated = |it: &&Value| it["metadata"]["annotations"][GONE_AT].is_string();
        stored(w).iter().filter(is_dated).count()
    };
    until("it is kept with its deletion", || dated(&w) == 3);

    edit_twice(&w, "a");
    w.operator = None;
    w.patch("Assistant", "a", json!({"metadata": {"finalizers": null}}));
    w.remove("Assistant", "a");
    w.start(&[]);
    until("three more are dated", || dated(&w) == 6);
}

#[test]
fn a_tenant_cannot_add_to_the_history_of_a_guardrail() {
    let (_lock, mut w) = World::exclusive();
    w.engine("app", intranet());
    w.edit(
        ASSISTANT,
        json!({"webGroundingType": "WEB_GROUNDING_TYPE_GOOGLE_SEARCH"}),
    );
    let floor = json!({"webGroundingType": "WEB_GROUNDING_TYPE_DISABLED"});
    w.put(
        "Guardrail",
        "company",
        json!({"action": "Enforce", "projects": ["acme"], "assistant": floor}),
    );
    let unsure = w.deop(&["history", "guardrail/company"], "").expect(1);
    assert_has(&unsure.err, &["the operator's namespace"]);
    w.start(&[]);
    w.wait("Guardrail", "company", "Synced");
    let real = await_history(&w, "guardrail/company", &["1 DriftRepair"]);

    // The copy has the label, the name and the owner reference of the real one.
    let listed = w.cluster.kubectl(
        &["get", "controllerrevisions", "-n", "default", "-o", "json"],
        "",
    );
    let mut forged = listed.expect(0).json()["items"][0].take();
    let metadata = forged["metadata"].take();
    forged["metadata"] = json!({"name": metadata["name"], "labels": metadata["labels"], "ownerReferences": metadata["ownerReferences"]});
    forged["data"]["actor"] = json!("a tenant");
    w.kubectl(&["create", "-f", "-"], &forged.to_string())
        .expect(0);
    let anywhere = w.deop(&["history", "guardrail/company", "-o", "json"], "");
    for shown in [anywhere, history(&w, "guardrail/company", &["-o", "json"])] {
        assert_eq!(shown.expect(0).json()["revisions"], json!(real));
    }
}
