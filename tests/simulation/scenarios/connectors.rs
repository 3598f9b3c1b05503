//! DataConnector.

use crate::cli::simulation::*;

const CONNECTOR: &str = "projects/acme/locations/global/collections/jira/dataConnector";

fn with_secret(flags: &[&str]) -> World {
    let w = World::with(flags);
    w.put_text("Secret", "oauth", json!({"secret": "hush-one"}));
    w
}

fn params(w: &World) -> Value {
    w.google.set(json!({"returnConnectorParams": true}));
    w.google.get(CONNECTOR)["params"].take()
}

#[test]
fn parameters_cause_no_endless_diff_roll_out_and_show_nowhere() {
    for are_shown in [false, true] {
        let w = with_secret(&["--log-level=debug"]);
        w.google.set(
            json!({"returnConnectorParams": are_shown, "collectionsShowConnectors": are_shown}),
        );
        let mut spec = with(
            connector(),
            json!({"dataSource": "outlook", "incrementalRefreshInterval": "86400s"}),
        );
        spec["params"]["password"] = json!("hush-written");
        w.sync("DataConnector", "jira", spec.clone());
        w.google.await_reads(3);
        assert_eq!(w.google.writes(), ["POST global:setUpDataConnectorV2"]);

        w.google.fault(json!({"method": "PATCH", "status": 400, "message": "Bad hush-two and hush-written", "times": 1}));
        w.put_text("Secret", "oauth", json!({"secret": "hush-two"}));
        let refused = w.wait("DataConnector", "jira", "Rejected");
        w.wait("DataConnector", "jira", "Synced");
        spec["params"] = json!({"instance_uri": "https://example.org"});
        let file = object("DataConnector", "jira", spec.clone()).to_string();
        let plan = w
            .deop(
                &[
                    "plan",
                    "-f",
                    "-",
                    "--cluster",
                    "-n",
                    &w.namespace,
                    "-o",
                    "json",
                ],
                &file,
            )
            .expect(2);
        let status = w.sync("DataConnector", "jira", spec);
        let export = w.deop(&["export", "--project", "acme"], "").expect(0);
        assert_has(&export.out, &["kind: DataConnector"]);
        let stored = json!([w.get("Event", ""), w.get("ControllerRevision", "")]).to_string();
        for shown in [
            refused.to_string(),
            status.to_string(),
            plan.out,
            export.out,
            export.err,
            stored,
            w.operator().log(),
        ] {
            assert!(!shown.contains("hush"), "{shown}");
        }
        assert_eq!(
            params(&w),
            json!({"instance_uri": "https://example.org", "client_secret": "hush-two"})
        );
    }
}

#[test]
fn an_engine_attaches_its_stores_once_it_is_set_up_and_it_is_left_by_default() {
    let w = with_secret(&["--interval=1h"]);
    w.google
        .set(json!({"connectorSetupMs": 1500, "operationMs": 200, "operationsPollable": false}));
    let engine = with(intranet(), json!({"dataConnectorRefs": [{"name": "jira"}]}));
    let files = documents(&[
        object("SearchEngine", "e", engine.clone()),
        object("DataConnector", "jira", connector()),
    ]);
    assert_has(
        &w.deop(&["plan", "-f", "-"], &files).expect(2).out,
        &["jira_issue"],
    );
    w.put("SearchEngine", "e", engine);
    w.put("DataConnector", "jira", connector());
    w.wait_for("DataConnector", "jira", "Progressing", "CREATING");
    let status = w.sync(
        "DataConnector",
        "jira",
        with(connector(), json!({"autoRunDisabled": true})),
    );
    assert_eq!(status["dataStores"], json!(["jira_issue", "jira_project"]));
    let name = w.wait("SearchEngine", "e", "Synced")["resourceName"].take();
    assert_eq!(items(&w.google.get(text(&name))["dataStoreIds"]).len(), 2);
    assert!(
        w.google
            .take_writes()
            .iter()
            .all(|call| call["status"] == 200),
        "nothing was sent too early"
    );

    let export = w
        .deop(&["export", "--project", "acme", "--engine", "e"], "")
        .expect(0);
    assert_has(&export.out, &["dataConnectorRefs", "kind: DataConnector"]);
    assert!(!export.out.contains("kind: DataStore") && !export.out.contains("id: app"));
    w.deop(&["plan", "-f", "-"], &export.out).expect(0);

    w.remove("SearchEngine", "e");
    w.remove("DataConnector", "jira");
    assert_has(&w.event("Orphaned"), &["it holds data"]);
    assert_eq!(w.google.ids("dataStores").len(), 2);
}

#[test]
fn its_state_errors_and_last_sync_show_in_status() {
    let w = with_secret(&[]);
    let name = w.sync("DataConnector", "jira", connector())["resourceName"].take();
    let mut state = json!(w.google.state());
    let trouble = json!({"state": "FAILED", "errors": [{"message": "Jira refused hush-one"}], "lastSyncTime": "2026-12-01T00:00:00Z"});
    state[text(&name)] = with(state[text(&name)].take(), trouble);
    w.google.load(&state);
    let status = w.wait_for("DataConnector", "jira", "Rejected", "FAILED");
    assert_eq!(
        (&status["state"], &status["errors"], &status["lastSyncTime"]),
        (
            &json!("FAILED"),
            &json!(["Jira refused (sensitive)"]),
            &json!("2026-12-01T00:00:00Z")
        )
    );
}

#[test]
fn an_operator_that_may_read_no_secret_reads_none_for_a_connector() {
    let w = with_secret(&["--disable-kind=Authorization"]);
    w.put("DataConnector", "jira", connector());
    w.wait_for(
        "DataConnector",
        "jira",
        "PermissionDenied",
        "may read no Secret",
    );
}

#[test]
fn an_edit_of_an_adopted_connector_erases_nothing_that_its_manifest_lacks() {
    let w = with_secret(&[]);
    let entity = |more| json!([with(json!({"entityName": "issue"}), more)]);
    let made = json!({
        "deletionPolicy": "Orphan",
        "actionConfig": {"serviceName": "old", "actionParams": {"token": "hidden"}},
        "entities": entity(json!({"keyPropertyMappings": {"summary": "title"}})),
    });
    let name = w.sync("DataConnector", "jira", with(connector(), made))["resourceName"].take();
    w.remove("DataConnector", "jira");
    let adopted = with(connector(), json!({"entities": entity(json!({}))}));
    w.sync("DataConnector", "jira", adopted.clone());
    w.sync(
        "DataConnector",
        "jira",
        with(
            adopted.clone(),
            json!({"entities": entity(json!({"params": {"a": "b"}}))}),
        ),
    );
    assert_eq!(
        w.google.get(text(&name))["entities"][0]["keyPropertyMappings"],
        json!({"summary": "title"})
    );
    let actions = json!({"actionConfig": {"actionParams": {"client_id": "new"}}});
    let one_of_them = with(adopted, actions);
    w.put("DataConnector", "jira", one_of_them.clone());
    let words = "spec.actionConfig.actionParams: the update would erase";
    w.wait_for("DataConnector", "jira", "Invalid", words);
    w.sync(
        "DataConnector",
        "jira",
        with(one_of_them, json!({"replaceParams": true})),
    );
    let shown = w.google.get(text(&name))["actionConfig"].take();
    assert_eq!(shown["actionParams"], json!({"client_id": "new"}));
}

#[test]
fn a_token_is_sent_only_when_its_value_changes_and_a_shown_parameter_is_repaired_alone() {
    let w = with_secret(&[]);
    w.sync("DataConnector", "jira", connector());
    w.google.take();
    w.patch(
        "Secret",
        "oauth",
        json!({"metadata": {"labels": {"team": "hr"}}}),
    );
    w.request_reconcile("DataConnector", "jira");
    w.remove("Secret", "oauth");
    w.put_text(
        "Secret",
        "oauth",
        json!({"secret": "hush-one", "other": "key"}),
    );
    w.request_reconcile("DataConnector", "jira");
    w.wait("DataConnector", "jira", "Synced");
    assert_eq!(w.google.writes(), NO_WRITES);

    let console = json!({"instance_uri": "https://example.org", "client_secret": "hush-renewed"});
    w.edit(CONNECTOR, json!({"params": console}));
    w.event("DriftCorrected");
    assert_eq!(
        params(&w),
        json!({"instance_uri": "https://example.com", "client_secret": "hush-renewed"})
    );
}

#[test]
fn no_form_of_a_secret_in_googles_errors_reaches_status() {
    let w = with_secret(&["--log-level=debug"]);
    w.sync(
        "DataConnector",
        "jira",
        with(connector(), json!({"deletionPolicy": "Delete"})),
    );
    let quoting = "Invalid token hush%2Done, aHVzaC1vbmU= or hush-earlier";
    for method in ["GET", "DELETE"] {
        w.google.clear_faults();
        w.google
            .fault(json!({"method": method, "path": "/jira", "status": 400, "message": quoting}));
        if method == "DELETE" {
            w.delete("DataConnector", "jira");
        }
        let words = if method == "GET" {
            "Google"
        } else {
            "Deletion waits"
        };
        let status = w.wait_for("DataConnector", "jira", "Rejected", words);
        assert_has(
            message(&status),
            &["Invalid token (sensitive) or (sensitive)"],
        );
    }
    let log = w.operator().log();
    assert!(!log.contains("hush") && !log.contains("aHVza"), "{log}");
}

#[test]
fn parameters_are_secret_at_any_depth() {
    let w = with_secret(&["--interval=1h"]);
    w.google.set(json!({"unlistedConnectorMasks": true}));
    let spec = |word: &str| {
        let params = json!({"token": word, "store": "projects/hush/locations/global"});
        let host = json!({"host": format!("https://robot:{word}@example.com/a")});
        let places = json!({
            "entities": [{"entityName": "issue", "params": params}],
            "destinationConfigs": [{"key": "url", "params": params, "destinations": [host]}],
            "federatedConfig": {"additionalParams": params},
            "extraFields": {"jsonParams": json!({"token": "hush-text"}).to_string()},
            "ignoreDrift": ["jsonParams"],
        });
        with(connector(), places)
    };
    w.sync("DataConnector", "jira", spec("hush-first"));
    let inline = json!({"extraFields": {"apiKeyLogin": {"key": "hush-inline"}}});
    let edited = documents(&[
        object("DataConnector", "jira", spec("hush-second")),
        object("Authorization", "login", with(authorization(), inline)),
    ]);
    let plan = [
        "plan",
        "-f",
        "-",
        "--cluster",
        "-n",
        &w.namespace,
        "-o",
        "json",
    ];
    let plan = w.deop(&plan, &edited).expect(2).out;
    let status = w.sync("DataConnector", "jira", spec("hush-second"));
    let history = eventually(|| {
        let stored = w.get("ControllerRevision", "").to_string();
        stored
            .contains("Edit")
            .then_some(stored)
            .ok_or("no history".into())
    });
    let export = w.deop(&["export", "--project", "acme"], "");
    for shown in [plan, status.to_string(), history, export.out, export.err] {
        assert!(!shown.contains("hush"), "{shown}");
    }
}

#[test]
fn an_adoption_sends_the_credentials_of_actions_that_are_declared_complete() {
    let w = with_secret(&[]);
    let actions =
        |id| json!({"actionConfig": {"actionParams": {"client_id": id}}, "replaceParams": true});
    w.sync("DataConnector", "jira", with(connector(), actions("old")));
    w.remove("DataConnector", "jira");
    w.sync("DataConnector", "jira", with(connector(), actions("new")));
    assert_eq!(
        w.google.get(CONNECTOR)["actionConfig"]["actionParams"],
        json!({"client_id": "new"})
    );
}

#[test]
fn parameters_as_json_text_are_not_compared_and_their_removal_is_not_taken_for_done() {
    let w = with_secret(&[]);
    let spec = json!({"dataSource": "jira", "refreshInterval": "86400s"});
    let extra = json!({"extraFields": {"jsonParams": r#"{"a":"x"}"#}});
    w.sync("DataConnector", "jira", with(spec.clone(), extra));
    w.put("DataConnector", "jira", spec);
    w.wait("DataConnector", "jira", "Rejected");
}

#[test]
fn a_plan_shows_where_credentials_go_and_export_quotes_no_secret_of_an_error() {
    let w = with_secret(&[]);
    let to = |host| {
        let destination =
            json!({"key": "url", "destinations": [{"host": host}], "params": {"p": "hush-nested"}});
        with(connector(), json!({"destinationConfigs": [destination]}))
    };
    w.sync("DataConnector", "jira", to("old.example.com"));
    let file = object("DataConnector", "jira", to("new.example.com")).to_string();
    let plan = w
        .deop(&["plan", "-f", "-", "--cluster", "-n", &w.namespace], &file)
        .expect(2);
    assert_has(&plan.out, &["old.example.com", "new.example.com"]);
    w.google
        .fault(json!({"path": "/collections", "status": 400, "message": "bad token hush-one"}));
    let export = w.deop(&["export", "--project", "acme"], "").expect(1);
    let of_connectors = export
        .err
        .lines()
        .find(|line| line.contains("the dataConnector"));
    assert_has(of_connectors.unwrap(), &["bad token (sensitive)"]);
    assert!(!plan.out.contains("hush"));
}

#[test]
fn export_and_guardrails_see_all_of_a_connector_that_its_collection_only_names() {
    let w = with_secret(&[]);
    let spec = with(connector(), json!({"autoRunDisabled": true}));
    w.sync("DataConnector", "jira", spec);
    let export = w.deop(&["export", "--project", "acme"], "").expect(0);
    assert_has(
        &export.out,
        &["refreshInterval: 86400s", "autoRunDisabled: true"],
    );

    let rule = json!({"kind": "DataConnector", "expression": "!resource.?autoRunDisabled.orValue(false)", "message": "It must sync."});
    let spec = json!({"action": "Audit", "projects": ["acme"], "rules": [rule]});
    let file = object("Guardrail", "g", spec).to_string();
    assert_has(&w.deop(&["plan", "-f", "-"], &file).out, &["It must sync."]);
}

#[test]
fn the_version_of_a_source_is_fixed_and_may_stay_in_extra_fields() {
    let w = with_secret(&[]);
    let version = |number: u8| json!({"dataSourceVersion": number});
    let as_extra = json!({"extraFields": version(3)});
    w.sync("DataConnector", "jira", with(connector(), as_extra.clone()));
    w.sync("DataConnector", "jira", with(connector(), version(3)));
    let export = w.deop(&["export", "--project", "acme"], "").expect(0);
    assert_has(&export.out, &["\n  dataSourceVersion: 3"]);
    w.put("DataConnector", "jira", with(connector(), version(2)));
    w.wait_for(
        "DataConnector",
        "jira",
        "ImmutableField",
        "dataSourceVersion",
    );
    let twice = with(version(3), as_extra);
    w.put("DataConnector", "jira", with(connector(), twice));
    w.wait_for("DataConnector", "jira", "Invalid", "collides");
    assert_eq!(w.google.writes(), ["POST global:setUpDataConnectorV2"]);
}

#[test]
fn drift_in_a_plain_parameter_of_actions_is_repaired_with_its_secrets() {
    let w = with_secret(&[]);
    let secret = json!({"client_secret": {"secretKeyRef": {"name": "oauth", "key": "secret"}}});
    let actions = json!({"actionParams": {"client_id": "mine"}, "actionParamsFrom": secret});
    w.sync(
        "DataConnector",
        "jira",
        with(connector(), json!({"actionConfig": actions})),
    );
    w.edit(
        CONNECTOR,
        json!({"actionConfig": {"actionParams": {"client_id": "theirs"}}}),
    );
    let held = || w.google.stored(CONNECTOR)["actionConfig"]["actionParams"].take();
    until("the repair", || held()["client_id"] == "mine");
    assert!(held()["client_secret"].is_string());
}
