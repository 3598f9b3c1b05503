//! CRDs that are missing, older or deleted, and a namespace that is deleted.

use crate::world::*;

/// It has a control plane of its own, with only the CRDs that it uses.
#[test]
fn crds_can_be_missing_older_or_deleted() {
    let cluster = Cluster::start();
    a_missing_crd_holds_up_no_other_kind(&cluster);
    neither_an_older_crd_nor_the_deletion_of_all_crds_changes_google(&cluster);
}

fn a_missing_crd_holds_up_no_other_kind(cluster: &Cluster) {
    cluster.apply_crds(&["aimodeengines"]);
    let mut w = World::on(cluster);
    w.start(&[]);
    w.sync("AiModeEngine", "e", json!({}));
    w.operator().await_log("Install the CRDs");
    cluster.apply_crds(&["datastores"]);
    w.sync("DataStore", "d", json!({}));
    w.remove("AiModeEngine", "e");
    w.remove("DataStore", "d");
}

fn neither_an_older_crd_nor_the_deletion_of_all_crds_changes_google(cluster: &Cluster) {
    cluster.apply_crds(&["searchengines", "assistants", "agents", "iamgrants"]);
    let mut w = World::on(cluster);
    w.start(&[]);
    w.sync("SearchEngine", "app", deleting(intranet()));
    let spec = json!({"engine": "app", "description": "Kept"});
    w.sync("Assistant", "a", spec.clone());
    w.sync("Agent", "a", agent("Helper"));
    let members = json!(["user:ada@example.com"]);
    w.sync(
        "IamGrant",
        "g",
        json!({"engine": "app", "role": "roles/r", "members": members}),
    );
    w.google.take();

    let crd = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/assistants.discoveryengine.deop.dev";
    let field = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/description";
    cluster.call("JSONPATCH", crd, &json!([{"op": "remove", "path": field}]));
    until("the field is hidden", || {
        w.get("Assistant", "a")["spec"]["description"].is_null()
    });
    w.start(&[]);
    w.wait_for("Assistant", "a", "Invalid", "CRD is older");
    cluster.apply_crds(&["assistants"]);
    until("it is applied again", || {
        let manifest = object("Assistant", "a", spec.clone());
        cluster.try_apply(&w.namespace, &manifest).is_ok()
    });
    w.wait("Assistant", "a", "Synced");

    w.kubectl(&["delete", "--timeout=80s", "crds", "--all"], "")
        .expect(0);
    assert_eq!(w.google.writes(), NO_WRITES);
}

#[test]
fn one_apply_builds_both_examples_and_deleting_the_namespace_ends_in_order() {
    // With this interval, only watches can wake a dependent in time.
    let w = World::with(&["--interval=1h"]);
    apply_examples(&w);
    assert!(
        w.google
            .take()
            .iter()
            .filter(|call| call["method"] != "GET")
            .all(|call| call["status"] == 200),
        "nothing was sent too early"
    );
    let support = w.get("AiModeEngine", "support")["status"].clone();
    assert_eq!(
        support["reasoningEngine"],
        w.get("ReasoningEngine", "support-sessions")["status"]["resourceName"]
    );
    let live = w.google.get(text(&support["resourceName"]));
    let tool = &live["engineConfig"]["answerAgent"]["frames"][0]["initialPrompt"]["tools"][0]["discoveryEngineSearchToolConfig"];
    assert_eq!(
        tool["servingConfig"],
        w.get("SearchEngine", "regional-offices")["status"]["servingConfig"]
    );
    assert_eq!(items(&live["dataStoreIds"]).len(), 2);

    let engines = w.google.ids("engines").len();
    w.delete("Namespace", &w.namespace);
    w.await_gone("Namespace", &w.namespace);
    let deletes: Vec<_> = w
        .google
        .take_writes()
        .iter()
        .map(|call| text(&call["path"]).to_owned())
        .collect();
    let position = |end: &str| deletes.iter().position(|path| path.contains(end)).unwrap();
    assert!(
        position("/agents/") < position("/authorizations/"),
        "{deletes:?}"
    );
    let left = [
        "engines",
        "agents",
        "authorizations",
        "dataStores",
        "reasoningEngines",
    ]
    .map(|collection| w.google.ids(collection).len());
    assert_eq!(left, [engines, 0, 0, 5, 1], "what holds data is left");
}
