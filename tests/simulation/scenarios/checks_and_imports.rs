//! Checks wait for the documents that they ask about.

use super::imports::{KIND, from, prepare};
use crate::cli::simulation::*;

/// An engine `portal` over the data store `docs`, whose imports are slow.
fn world() -> World {
    let w = World::with(&["--interval=1h"]);
    prepare(&w);
    w.google
        .set(json!({"importMs": 10_000, "indexingMs": 10_000}));
    let stores = json!({"dataStoreIds": ["docs"]});
    w.sync("SearchEngine", "portal", with(intranet(), stores));
    w
}

fn citing(query: &str, source: &str) -> Value {
    let check = json!({"name": "cites", "query": query, "expect": {"cites": [source]}});
    json!({"onFailure": "Rollback", "checks": [check]})
}

fn assistant(prompt: &str, verify: Value) -> Value {
    json!({"engine": "portal", "generationConfig": instruction(prompt), "verify": verify})
}

fn about_pay(prompt: &str) -> Value {
    assistant(prompt, citing("When does pay come?", "pay"))
}

#[test]
fn a_new_app_is_asked_only_once_its_documents_can_be_found() {
    let w = world();
    let tool = json!({"discoveryEngineSearchToolConfig": {"engineRef": {"name": "portal"}}});
    let frame = json!({"verticalIntent": "SALARY", "initialPrompt": {"tools": [tool]}});
    let verify = citing("When is my salary pay due?", "pay");
    w.put(KIND, "hr", from("hr"));
    w.put("Assistant", "a", about_pay("One."));
    w.put(
        "AiModeEngine",
        "a",
        json!({"answerAgent": {"frames": [frame]}, "verify": verify}),
    );
    for kind in ["Assistant", "AiModeEngine"] {
        w.wait_for(kind, "a", "Progressing", "/hr is not ready yet");
    }
    assert_eq!(questions(&w), 0);
    for kind in ["Assistant", "AiModeEngine"] {
        let status = w.wait(kind, "a", "Synced");
        assert_eq!(status["verification"]["checks"][0]["attempts"], 1);
    }
}

#[test]
fn an_edit_that_comes_with_new_documents_is_sent_after_them() {
    let w = world();
    w.sync(KIND, "docs", from("hr"));
    w.sync("Assistant", "a", about_pay("One."));
    w.google.take();
    w.put(KIND, "docs", from("it"));
    let edited = assistant("Two.", citing("Do I use the VPN?", "vpn"));
    w.put("Assistant", "a", edited);
    w.wait_for("Assistant", "a", "Progressing", "documents");
    assert_eq!(sent_prompts(&w, "portal"), NO_WRITES);
    w.wait("Assistant", "a", "Synced");
    assert_eq!(sent_prompts(&w, "portal"), ["Two."]);
}

#[test]
fn a_scheduled_import_holds_up_no_edit() {
    let w = world();
    w.sync(KIND, "hr", with(from("hr"), json!({"every": "30s"})));
    w.sync("Assistant", "a", about_pay("One."));
    w.google.set(json!({"importMs": 3_600_000}));
    w.wait_for(KIND, "hr", "Progressing", "is importing");
    w.sync("Assistant", "a", about_pay("Two."));
    assert_eq!(reason_of(&w.get(KIND, "hr")), Some("Progressing"));
}

#[test]
fn a_failed_import_is_named_until_it_is_deleted() {
    let w = world();
    w.sync(KIND, "hr", from("hr"));
    w.put(KIND, "typo", from("nothing"));
    w.wait(KIND, "typo", "Rejected");
    w.put("Assistant", "a", about_pay("One."));
    w.wait_for("Assistant", "a", "WaitingForDependency", "/typo");
    w.remove(KIND, "typo");
    w.wait("Assistant", "a", "Synced");
}
