//! DocumentImport in the operator.

use std::time::Duration;

use crate::cli::simulation::clock::sleep;
use crate::cli::simulation::*;

pub const KIND: &str = "DocumentImport";

pub fn from(folder: &str) -> Value {
    json!({"dataStore": "docs", "gcsSource": {"inputUris": [format!("gs://handbook/{folder}/*")], "dataSchema": "content"}})
}

pub fn full(folder: &str) -> Value {
    with(from(folder), json!({"reconciliationMode": "FULL"}))
}

/// An empty data store, and a bucket with two documents in `hr` and one in `it`.
pub fn prepare(w: &World) -> String {
    w.google.bucket(
        "handbook",
        json!({"hr/leave.txt": "Staff get 28 days.", "hr/pay.txt": "Pay comes monthly.", "it/vpn.txt": "Use the VPN."}),
    );
    w.data_store("docs", json!({"contentConfig": "CONTENT_REQUIRED"}))
}

fn world() -> (World, String) {
    let w = World::with(&["--interval=5m"]);
    let store = prepare(&w);
    (w, store)
}

fn calls(w: &World, verb: &str) -> usize {
    let all = w.google.log(0).into_iter();
    all.filter(|it| it["user"].is_null() && text(&it["path"]).ends_with(verb))
        .count()
}

fn pass(seconds: u64) {
    sleep(Duration::from_secs(seconds));
}

#[track_caller]
fn assert_one_at_a_time(w: &World, store: &str, count: usize) {
    let periods = import_periods(w, store);
    assert_eq!(periods.len(), count, "{periods:?}");
    assert!(
        periods.windows(2).all(|it| it[0][1] <= it[1][0]),
        "{periods:?}"
    );
}

#[test]
fn it_is_ready_only_once_a_search_finds_the_documents_and_is_then_silent() {
    let (w, _) = world();
    w.google
        .set(json!({"importMs": 20_000, "indexingMs": 40_000}));
    w.put(KIND, "hr", from("hr"));
    w.wait_for(KIND, "hr", "Progressing", "is importing");
    w.wait_for(KIND, "hr", "Progressing", "until a search finds them");
    let status = w.wait(KIND, "hr", "Synced");
    assert_eq!(status["documents"], 2);
    let last = &status["lastImport"];
    assert_eq!(
        (&last["successCount"], &last["failureCount"]),
        (&json!(2), &json!(0))
    );
    assert_has(&w.event("Imported"), &["imported: 2"]);

    let (before, searches) = (w.get(KIND, "hr"), calls(&w, ":search"));
    assert!(before["metadata"]["finalizers"].is_null());
    pass(3600);
    assert_eq!(w.get(KIND, "hr"), before);
    assert_eq!((calls(&w, ":import"), calls(&w, ":search")), (1, searches));
}

#[test]
fn a_replaced_document_is_not_ready_while_a_search_finds_its_old_text() {
    for lists_show in [true, false] {
        let (w, store) = world();
        w.sync(KIND, "hr", from("hr"));
        w.google
            .set(json!({"indexingMs": 30_000, "listsShowIndexStatus": lists_show}));
        w.google.bucket(
            "handbook",
            json!({"hr/leave.txt": "Staff get thirty days."}),
        );
        w.request_reconcile(KIND, "hr");
        w.wait(KIND, "hr", "Synced");
        let search = format!("{store}/servingConfigs/default_search:search");
        assert_eq!(
            w.google
                .console("POST", &search, json!({"query": "thirty"}))["totalSize"],
            1
        );
        assert_eq!(calls(&w, ":import"), 2);
    }
}

#[test]
fn failed_documents_are_named_and_a_higher_limit_causes_no_import() {
    let (w, _) = world();
    w.google
        .bucket("handbook", json!({"hr/notes.md": "# Notes"}));
    w.put(KIND, "hr", from("hr"));
    let status = w.wait_for(KIND, "hr", "Rejected", "1 of 3 documents failed");
    assert_has(
        message(&status),
        &["gs://handbook/hr/notes.md", "mime_type"],
    );
    assert_has(
        text(&status["lastImport"]["errorSamples"][0]),
        &["notes.md", "mime_type"],
    );
    pass(3600);
    w.sync(KIND, "hr", with(from("hr"), json!({"maxFailures": 1})));
    assert_eq!(calls(&w, ":import"), 1);
}

#[test]
fn too_few_documents_or_an_empty_source_are_not_ready() {
    let (w, store) = world();
    w.put(KIND, "hr", with(from("hr"), json!({"minDocuments": 3})));
    w.wait_for(
        KIND,
        "hr",
        "NotConverging",
        "has 2 documents, and minDocuments is 3",
    );
    w.sync(KIND, "hr", from("hr"));

    w.google.bucket("handbook", json!({"empty/rows.json": ""}));
    let source = json!({"inputUris": ["gs://handbook/empty/*"]});
    w.put(
        KIND,
        "none",
        json!({"dataStore": "docs", "gcsSource": source}),
    );
    w.wait(KIND, "none", "Rejected");

    for document in items(&w.google.get(&format!("{store}/branches/0/documents"))["documents"]) {
        w.google
            .console("DELETE", text(&document["name"]), Value::Null);
    }
    pass(400);
    w.wait_for(KIND, "hr", "NotConverging", "has 0 documents");
}

#[test]
fn an_import_that_fails_whole_is_tried_ever_more_seldom_until_it_works() {
    let (w, _) = world();
    let source = json!({"inputUris": ["gs://later/*"], "dataSchema": "content"});
    w.put(
        KIND,
        "hr",
        json!({"dataStore": "docs", "gcsSource": source}),
    );
    w.wait_for(KIND, "hr", "Rejected", "will be tried again");
    pass(3600);
    assert_eq!(calls(&w, ":import"), 6);
    w.google.bucket("later", json!({"a.txt": "Here at last."}));
    pass(600);
    assert!(w.wait(KIND, "hr", "Synced")["lastImport"]["error"].is_null());
}

#[test]
fn a_schedule_counts_from_the_end_of_the_last_import_and_outlasts_a_restart() {
    let (mut w, store) = world();
    w.google.set(json!({"importMs": 5_000}));
    w.sync(KIND, "hr", with(from("hr"), json!({"every": "1h"})));
    pass(1800);
    w.start(&["--interval=24h"]);
    w.google
        .bucket("handbook", json!({"hr/new.txt": "A new page."}));
    pass(1790);
    assert_eq!(calls(&w, ":import"), 1);
    pass(30);
    assert_eq!(w.wait(KIND, "hr", "Synced")["documents"], 3);
    assert_one_at_a_time(&w, &store, 2);
}

#[test]
fn a_schedule_that_is_shorter_than_indexing_still_gives_verdicts() {
    let (w, _) = world();
    w.google.set(json!({"indexingMs": 10_000}));
    w.sync(KIND, "hr", with(from("hr"), json!({"every": "2s"})));
    until("a second import", || calls(&w, ":import") > 1);
    w.wait(KIND, "hr", "Synced");
}

#[test]
fn no_fault_piles_up_imports_or_documents() {
    let faults = [
        (json!({"loseReply": true}), 2),
        (json!({"status": 504, "afterEffect": true}), 2),
        (json!({"hold": "after"}), 2),
        (json!({"status": 503}), 1),
        (json!({"status": 429}), 1),
    ];
    for (fault, imports) in faults {
        let (mut w, store) = world();
        w.google.set(json!({"importMs": 20_000}));
        w.google
            .fault(with(fault, json!({"path": ":import", "times": 1})));
        w.put(KIND, "hr", from("hr"));
        w.google.await_faults(1);
        for _ in 0..3 {
            w.start(&[]);
            w.google.clear_faults();
            pass(3);
        }
        assert_eq!(w.wait(KIND, "hr", "Synced")["documents"], 2);
        assert_one_at_a_time(&w, &store, imports);
    }
}

#[test]
fn a_rebuilt_cluster_an_edit_and_a_second_object_wait_for_the_running_import() {
    let (w, store) = world();
    w.google.set(json!({"importMs": 15_000}));
    w.put(KIND, "hr", from("hr"));
    w.wait_for(KIND, "hr", "Progressing", "is importing");
    w.remove(KIND, "hr");
    w.put(KIND, "hr", from("hr"));
    w.wait_for(KIND, "hr", "Progressing", "one import at a time");
    w.wait_for(KIND, "hr", "Progressing", "is importing");
    w.put(
        KIND,
        "hr",
        with(from("hr"), json!({"forceRefreshContent": true})),
    );
    w.put(KIND, "it", from("it"));
    w.wait(KIND, "hr", "Synced");
    w.wait(KIND, "it", "Synced");
    assert_one_at_a_time(&w, &store, 4);
    assert_eq!(w.google.document_count(&store), 3);
}

#[test]
fn many_imports_keep_to_the_projects_quota_in_every_location() {
    let w = World::with(&["--rate-limit=10"]);
    prepare(&w);
    let location = |n: usize| ["global", "eu", "us"][n % 3];
    for n in 0..24 {
        let store = json!({"location": location(n), "contentConfig": "CONTENT_REQUIRED"});
        w.put("DataStore", &format!("d{n}"), store);
        let import = json!({"location": location(n), "dataStoreRef": {"name": format!("d{n}")}, "gcsSource": from("hr")["gcsSource"]});
        w.put(KIND, &format!("i{n}"), import);
    }
    pass(300);
    await_all_ready(&w);
    // A call that Google refused would have had to be sent again.
    assert_eq!(calls(&w, ":import"), 24);
}

#[test]
fn full_deletes_what_the_source_lacks_and_is_refused_beside_another_import() {
    let (w, store) = world();
    w.put(KIND, "hr", full("hr"));
    w.sync(KIND, "it", from("it"));
    w.wait_for(
        KIND,
        "hr",
        "Conflict",
        "would delete the documents of DocumentImport",
    );
    assert_eq!(calls(&w, ":import"), 1);

    w.put(KIND, "it", with(from("it"), json!({"suspend": true})));
    w.request_reconcile(KIND, "hr");
    w.wait(KIND, "hr", "Conflict");
    w.remove(KIND, "it");
    w.wait_for(KIND, "hr", "Conflict", "has left in the data store");
    assert_eq!(w.google.document_count(&store), 1);
    w.request_reconcile(KIND, "hr");
    w.wait(KIND, "hr", "Synced");
    assert_eq!(w.google.document_count(&store), 2);
}

#[test]
fn a_data_store_that_is_made_again_is_filled_again_and_waits_for_its_import_to_go() {
    let (w, _) = world();
    let store = format!("{COLLECTION}/dataStores/own");
    w.google.set(json!({"dataStoreDeletionMs": 0}));
    w.put(
        "DataStore",
        "own",
        deleting(json!({"contentConfig": "CONTENT_REQUIRED"})),
    );
    w.sync(
        KIND,
        "hr",
        json!({"dataStoreRef": {"name": "own"}, "gcsSource": from("hr")["gcsSource"]}),
    );
    w.google.console("DELETE", &store, Value::Null);
    w.request_reconcile("DataStore", "own");
    until("a second import", || calls(&w, ":import") == 2);
    assert_eq!(w.wait(KIND, "hr", "Synced")["documents"], 2);

    w.delete("DataStore", "own");
    w.wait_for("DataStore", "own", "WaitingForDependency", "DocumentImport");
    w.remove(KIND, "hr");
    w.await_gone("DataStore", "own");
}

#[test]
fn an_observer_reports_on_the_data_store_and_imports_nothing() {
    let (w, _) = world();
    w.put(
        KIND,
        "watch",
        with(
            from("hr"),
            json!({"managementPolicy": "Observe", "interval": "10s"}),
        ),
    );
    w.wait_for(KIND, "watch", "Drifted", "has 0 documents");
    assert_eq!(calls(&w, ":import"), 0);
    w.sync(KIND, "it", from("it"));
    assert_eq!(w.wait(KIND, "watch", "Synced")["documents"], 1);
}

#[test]
fn ready_says_so_where_access_lists_hide_the_documents_from_a_search() {
    let (w, _) = world();
    let idp = json!({"idpConfig": {"idpType": "GSUITE"}});
    w.google
        .console("PATCH", "projects/acme/locations/global/aclConfig", idp);
    w.data_store("private", json!({"aclEnabled": true}));
    let readers = json!([{"principals": [{"userId": "ada@example.com"}]}]);
    w.google.bucket("acl", json!({"a.json": [{"id": "a", "structData": {"title": "Pay"}, "aclInfo": {"readers": readers}}]}));
    let status = w.sync(
        KIND,
        "hr",
        json!({"dataStore": "private", "gcsSource": {"inputUris": ["gs://acl/a.json"]}}),
    );
    assert_has(message(&status), &["No search was tried, as access lists"]);
}

#[test]
fn a_project_access_must_cover_the_bucket_and_the_dataset() {
    let w = World::with(&["--require-project-access"]);
    prepare(&w);
    let allow = |ids: Value| {
        w.put(
            "ProjectAccess",
            &w.namespace,
            json!({"namespaces": [w.namespace], "ids": ids}),
        )
    };
    allow(json!(["docs"]));
    w.put(KIND, "hr", from("hr"));
    w.wait_for(KIND, "hr", "PermissionDenied", "buckets/handbook");
    let table = json!({"projectId": "finance", "datasetId": "docs", "tableId": "pay"});
    w.put(
        KIND,
        "pay",
        json!({"dataStore": "docs", "bigquerySource": table}),
    );
    w.wait_for(
        KIND,
        "pay",
        "PermissionDenied",
        "projects/finance/datasets/docs",
    );
    assert_eq!(calls(&w, ":import"), 0);
    allow(json!(["docs", "hand*"]));
    w.wait(KIND, "hr", "Synced");
}

#[test]
fn a_guardrail_can_refuse_an_import() {
    let (w, _) = world();
    let rule = json!({"kind": KIND, "expression": "resource.reconciliationMode != 'FULL'", "message": "No FULL imports."});
    w.put(
        "Guardrail",
        "imports",
        json!({"action": "Enforce", "projects": ["acme"], "rules": [rule]}),
    );
    w.wait("Guardrail", "imports", "Synced");
    w.put(KIND, "hr", full("hr"));
    w.wait_for(KIND, "hr", "PolicyViolation", "No FULL imports");
    w.sync(KIND, "hr", from("hr"));
    assert_eq!(calls(&w, ":import"), 1);
}

#[test]
fn a_plan_with_no_earlier_state_warns_of_a_full_import() {
    let (w, store) = world();
    w.fill(&store, &[("old", "Made by hand.")]);
    let manifest = object(KIND, "hr", full("hr")).to_string();
    let plan = w.deop(&["plan", "-f=-", "--fail-on-warning"], &manifest);
    assert_has(&plan.expect(1).out, &["deletes every document"]);
}

#[test]
fn a_request_outlasts_a_wait() {
    let (w, _) = world();
    w.sync(KIND, "hr", from("hr"));
    w.put(
        KIND,
        "hr",
        with(from("hr"), json!({"extraFields": {"gcsSource": {}}})),
    );
    w.wait(KIND, "hr", "Invalid");
    w.patch(
        KIND,
        "hr",
        json!({"metadata": {"annotations": {"deop.dev/reconcile-at": "1"}}}),
    );
    clock::sleep(std::time::Duration::from_secs(5));
    w.patch(KIND, "hr", json!({"spec": {"extraFields": null}}));
    w.wait(KIND, "hr", "Synced");
    assert_eq!(calls(&w, ":import"), 2);
}
