//! What depends on how the real API server behaves: what counts as a write, how it escapes text, its selectors and its limits.

use crate::world::*;

#[test]
fn an_assistant_is_created_patched_and_deleted_with_exactly_these_requests() {
    let w = World::with(&["--interval=1h", "--quota-project=billing"]);
    w.plain_engine("chat");
    let versions = w.cluster.lines(&format!(
        "{}?watch=true&resourceVersion=0",
        Cluster::path(&w.namespace, "Assistant", "")
    ));
    let spec = |language| json!({"engine": "chat", "deletionPolicy": "Delete", "generationConfig": {"defaultLanguage": language, "defaultModelId": "m"}});
    let status = w.sync("Assistant", "helpdesk", spec("en"));
    let calls = w.google.take();
    assert_eq!(
        calls.iter().map(Emulator::brief).collect::<Vec<_>>(),
        [
            "GET default_assistant",
            "POST assistants",
            "GET default_assistant"
        ]
    );
    assert_eq!(
        calls[1]["path"],
        format!("{COLLECTION}/engines/chat/assistants")
    );
    assert_eq!(
        (&calls[1]["query"], &calls[1]["quotaProject"]),
        (
            &json!({"assistantId": "default_assistant"}),
            &json!("billing")
        )
    );
    assert_eq!(
        calls[1]["body"],
        json!({"displayName": "helpdesk", "generationConfig": {"defaultLanguage": "en", "defaultModelId": "m"}})
    );
    assert_eq!(
        (&status["origin"], &status["lastChange"]["action"]),
        (&json!("Created"), &json!("Create"))
    );
    assert_eq!(
        status["resourceName"],
        w.google.get(&ASSISTANT.replace("app", "chat"))["name"]
    );
    assert_eq!(
        status["ownedFields"],
        json!([
            "generationConfig.defaultLanguage",
            "generationConfig.defaultModelId"
        ])
    );
    assert_eq!(
        versions
            .take_while(|event| !event.contains("Synced"))
            .count(),
        2,
        "a create takes two writes of the operator's"
    );

    let status = w.sync("Assistant", "helpdesk", spec("de"));
    let calls = w.google.take();
    let expected = [
        "GET default_assistant",
        "PATCH default_assistant generationConfig.defaultLanguage",
        "GET default_assistant",
    ];
    assert_eq!(
        calls.iter().map(Emulator::brief).collect::<Vec<_>>(),
        expected
    );
    assert_eq!(
        calls[1]["body"],
        json!({"generationConfig": {"defaultLanguage": "de"}})
    );
    assert_eq!(
        status["lastChange"]["updateMask"],
        json!(["generationConfig.defaultLanguage"])
    );
    assert_has(&w.event("Updated"), &["generationConfig.defaultLanguage"]);
    assert_has(
        &w.kubectl(&["get", "deop"], "").out,
        &["READY", "True", "Synced", "acme"],
    );

    w.remove("Assistant", "helpdesk");
    assert_eq!(w.google.writes(), ["DELETE default_assistant"]);
}

#[test]
fn at_rest_and_after_a_restart_nothing_is_written_anywhere() {
    let mut w = World::new();
    for id in ["a", "b", "c"] {
        w.sync(
            "DataStore",
            id,
            json!({"languageInfo": {"languageCode": "en-US"}}),
        );
    }
    // Google reorders the ids, adds a features key, and answers with the project's number.
    let features = json!({"x": "FEATURE_STATE_OFF"});
    w.sync(
        "SearchEngine",
        "s",
        json!({"appType": "APP_TYPE_INTRANET", "dataStoreIds": ["a", "b", "c"], "features": features}),
    );
    let connector = "projects/other/locations/global/collections/c/dataConnector";
    w.sync(
        "Assistant",
        "a",
        json!({"engine": "s", "enabledTools": {connector: {"toolInfo": [{"toolName": "t"}]}}}),
    );
    let all = || {
        w.cluster
            .kubectl(
                &["-n", &w.namespace, "get", "deop,events", "-o", "json"],
                "",
            )
            .out
    };
    w.event("Updated");
    let before = all();
    assert_eq!(
        w.get("Assistant", "a")["metadata"]["generation"],
        1,
        "the spec is never written"
    );
    w.google.take();
    w.google.await_reads(50);
    let restarted = Operator::spawn(&mut w.run_command(&[]));
    w.operator = Some(restarted);
    w.google.await_reads(50);
    assert_eq!(w.google.writes(), NO_WRITES);
    assert_eq!(all(), before);
}

#[test]
fn a_create_costs_two_writes_to_kubernetes_beside_the_users() {
    let w = World::with(&["--interval=1h"]);
    w.plain_engine("bare");
    let creates = [
        (
            "Assistant",
            json!({"engine": "bare", "generationConfig": instruction("Be brief.")}),
        ),
        ("SearchEngine", intranet()),
        ("DataStore", json!({})),
        ("Agent", agent("Helper")),
    ];
    for (kind, spec) in creates {
        let path = Cluster::path(&w.namespace, kind, "");
        let watch = w
            .cluster
            .lines(&format!("{path}?watch=true&resourceVersion=0"));
        assert_eq!(w.sync(kind, "new", spec)["origin"], "Created");
        let versions = watch.map(|event| serde_json::from_str::<Value>(&event).unwrap());
        let before_ready =
            versions.take_while(|event| reason_of(&event["object"]) != Some("Synced"));
        assert_eq!(
            before_ready.count(),
            2,
            "{kind}: the user's create, and the finalizer with the intent"
        );
        let annotations = &w.get(kind, "new")["metadata"]["annotations"];
        assert!(
            annotations["deop.dev/first-create"].is_string(),
            "{kind}: no third write takes it away"
        );
    }
}

#[test]
fn one_stuck_project_and_one_malformed_object_hold_up_no_other() {
    let mut w = World::idle();
    let deep = (0..200).fold("1".to_owned(), |inner, _| format!("{{\"a\":{inner}}}"));
    let malformed = object(
        "Assistant",
        "deep",
        json!({"engine": "app", "extraFields": "DEEP"}),
    )
    .to_string()
    .replace("\"DEEP\"", &deep);
    w.kubectl(&["create", "-f", "-"], &malformed).expect(0);
    w.google
        .fault(json!({"path": "projects/stuck/", "hold": "before"}));
    (0..4).for_each(|n| {
        w.put(
            "AiModeEngine",
            &format!("stuck-{n}"),
            json!({"project": "stuck"}),
        )
    });
    w.start(&["--concurrency=2", "--request-timeout=10m"]);
    w.google.await_faults(2);
    w.sync("AiModeEngine", "fine", json!({}));
    until("the malformed object is reported", || {
        w.kubectl(&["get", "assistant", "deep"], "")
            .out
            .contains("Invalid")
    });
}

#[test]
fn a_status_with_characters_that_the_api_server_escapes_can_be_replaced() {
    let w = World::new();
    let verify =
        json!({"onFailure": "Rollback", "checks": [{"name": "c", "query": "What is it?"}]});
    for prompt in ["<b>One & two</b> \u{2028} \u{e9}", "Three"] {
        w.sync(
            "Assistant",
            "a",
            json!({"engine": "app", "generationConfig": instruction(prompt), "verify": verify}),
        );
    }
    assert!(!w.operator().log().contains("Can't write to the API server"));
}

#[test]
fn a_status_that_does_not_fit_stalls_and_says_why() {
    let w = World::new();
    let frame = |intent: &str| {
        let source = json!({"configMapKeyRef": {"name": intent, "key": "prompt"}});
        w.put_text("ConfigMap", intent, json!({"prompt": "x".repeat(850_000)}));
        json!({"verticalIntent": intent, "initialPrompt": {"instructionsFrom": source}})
    };
    let verify =
        json!({"onFailure": "Rollback", "checks": [{"name": "c", "query": "What is it?"}]});
    w.sync(
        "AiModeEngine",
        "e",
        json!({"answerAgent": {"frames": [frame("one"), frame("two")]}, "verify": verify}),
    );
    w.google.take();
    w.put_text("ConfigMap", "one", json!({"prompt": "y".repeat(850_000)}));
    w.wait_for("AiModeEngine", "e", "Invalid", "size limit");
    assert_eq!(w.google.writes(), NO_WRITES);
}

#[test]
fn an_edit_whose_earlier_values_do_not_fit_status_stalls_and_says_why() {
    let w = World::with(&["--interval=1h"]);
    let frame = |name: &str| {
        w.put_text("ConfigMap", name, json!({"prompt": "x".repeat(850_000)}));
        let link = json!({"configMapKeyRef": {"name": name, "key": "prompt"}});
        json!({"verticalIntent": name, "initialPrompt": {"instructionsFrom": link}})
    };
    let verify =
        json!({"onFailure": "Rollback", "checks": [{"name": "any", "query": "What is new?"}]});
    w.sync(
        "AiModeEngine",
        "e",
        json!({"answerAgent": {"frames": [frame("a"), frame("b")]}, "verify": verify}),
    );
    w.google.take();
    w.put_text("ConfigMap", "a", json!({"prompt": "y".repeat(850_000)}));
    w.wait_for("AiModeEngine", "e", "Invalid", "size limit");
    assert_eq!(w.google.writes(), NO_WRITES);
}

#[test]
fn the_watches_of_a_namespace_share_one_connection() {
    let mut w = World::idle();
    // Together they have more watches than the API server allows on one connection.
    let namespaces = [(); 5].map(|()| w.cluster.new_namespace());
    w.start(&[&format!("--namespace={}", namespaces.join(","))]);
    let descriptors = std::fs::read_dir(format!("/proc/{}/fd", w.operator().id()));
    let count = descriptors.unwrap().count();
    assert!(count < 30, "{count} descriptors");
    for namespace in namespaces {
        w.namespace = namespace;
        w.sync("DataStore", &w.namespace, json!({}));
    }
}

#[test]
fn shards_see_only_their_own_objects() {
    let w = World::with(&["--selector=shard=a"]);
    w.put("AiModeEngine", "theirs", json!({}));
    w.put("AiModeEngine", "ours", json!({}));
    w.patch(
        "AiModeEngine",
        "ours",
        json!({"metadata": {"labels": {"shard": "a"}}}),
    );
    w.wait("AiModeEngine", "ours", "Synced");
    w.google.await_reads(2);
    assert_eq!(
        w.get("AiModeEngine", "theirs")["status"],
        json!({"observedGeneration": -1})
    );
}
