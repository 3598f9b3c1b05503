//! The plan warns of all that a change deletes, revokes, replaces, opens or hides.

use crate::cli::simulation::*;

const ROLE: &str = "roles/discoveryengine.agentspaceUser";

fn plan(w: &World, old: &[Value], new: &[Value], flags: &[&str]) -> Output {
    let folder = scratch();
    let base = write(folder.path(), "base.yaml", documents(old));
    let args = ["plan", "-f", "-", "--base", base.to_str().unwrap()];
    w.deop(&[&args, flags].concat(), &documents(new))
}

/// Each new object with the name and id of what it replaces.
fn replacements(w: &World, old: &[Value], new: &[Value]) -> Vec<String> {
    let plan = plan(w, old, new, &["-o", "json"]).expect(2).json();
    let objects = items(&plan["objects"]).iter();
    objects
        .filter(|it| !it["replaces"].is_null())
        .map(|it| {
            let old = &it["replaces"];
            format!("{} {} {}", text(&it["name"]), text(&old["name"]), old["id"])
        })
        .collect()
}

/// A world in which these objects were applied, and the operator has stopped.
fn applied(objects: &[Value]) -> World {
    let mut w = World::new();
    w.apply(&documents(objects));
    await_all_ready(&w);
    w.operator = None;
    w
}

fn grant(name: &str, members: &[&str], more: Value) -> Value {
    let spec = json!({"engine": "app", "role": ROLE, "members": members});
    object("IamGrant", name, with(spec, more))
}

fn store(name: &str, title: &str) -> Value {
    object("DataStore", name, json!({"displayName": title}))
}

fn prompt(text: &str) -> [Value; 1] {
    let spec = json!({"engine": "app", "generationConfig": instruction(text)});
    [object("Assistant", "a", spec)]
}

#[test]
fn a_deletion_is_a_warning_that_can_fail_the_plan() {
    let mut jira = with(connector(), json!({"deletionPolicy": "Delete"}));
    jira.as_object_mut().unwrap().remove("paramsFrom");
    let old = [object("DataConnector", "jira", jira)];
    let w = applied(&old);
    assert_has(
        &plan(&w, &old, &[], &[]).expect(2).out,
        &[
            "warning: This deletes projects/",
            "all the data that it holds",
            "warning: Google deletes the data store jira_issue with it.",
        ],
    );
    let stopped = plan(&w, &old, &[], &["--fail-on-warning"]).expect(1);
    assert_has(&stopped.out, &["jira: delete"]);
    assert_has(&stopped.err, &["--fail-on-warning"]);
    plan(&w, &old, &old, &["--fail-on-warning"]).expect(0);
    plan(&w, &[], &[store("s", "S")], &["--fail-on-warning"]).expect(2);
}

#[test]
fn a_rename_without_an_id_is_one_replacement() {
    let seats = |name| {
        let spec = json!({
            "licenseCount": 5,
            "subscriptionTier": "SUBSCRIPTION_TIER_SEARCH_AND_ASSISTANT",
            "subscriptionTerm": "SUBSCRIPTION_TERM_ONE_YEAR",
            "startDate": {"year": 2030, "month": 1, "day": 1},
        });
        object("LicenseConfig", name, spec)
    };
    let old = [
        seats("standard"),
        store("docs", "Handbook"),
        store("shop", "Catalog"),
    ];
    let w = applied(&old);
    let mut new = [
        seats("staff"),
        store("goods", "Catalog"),
        store("rules", "Handbook"),
    ];
    assert_eq!(
        replacements(&w, &old, &new),
        [
            r#"staff standard "standard""#,
            r#"goods shop "shop""#,
            r#"rules docs "docs""#
        ]
    );
    let args = ["plan", "-f", "-", "--cluster", "-n", &w.namespace];
    for output in [
        plan(&w, &old, &new, &["-o", "markdown"]),
        w.deop(&args, &documents(&new)),
    ] {
        assert_has(
            &output.expect(2).out,
            &[
                "Plan: 3 replace. Warnings: 3.",
                "/rules: replace",
                "left in Google",
                "set id: docs ",
            ],
        );
    }
    for (object, id) in new.iter_mut().zip(["standard", "shop", "docs"]) {
        object["spec"]["id"] = json!(id);
    }
    plan(&w, &old, &new, &["--fail-on-warning"]).expect(0);

    let elsewhere = json!({"displayName": "Handbook", "location": "eu"});
    let unrelated = [
        store("tickets", "Support cases"),
        object("DataStore", "docs2", elsewhere),
    ];
    assert!(replacements(&w, &old, &unrelated).is_empty());
    let media = json!({"displayName": "Handbook", "industryVertical": "MEDIA"});
    let generic = json!({"displayName": "Handbook", "industryVertical": "GENERIC"});
    assert_eq!(
        replacements(
            &w,
            &[object("DataStore", "docs", generic)],
            &[object("DataStore", "films", media)]
        ),
        ["films docs null"]
    );
}

#[test]
fn what_lives_under_a_replaced_engine_is_replaced_too() {
    let app = |prefix: &str| {
        let engine = format!("{prefix}-hr");
        let parent = json!({"engineRef": {"name": engine}});
        let synonyms = json!({"id": "words", "synonymsAction": {"synonyms": ["leave", "holiday"]}});
        let helper = with(agent("Helper"), json!({"engine": engine}));
        [
            object("SearchEngine", &engine, intranet()),
            object(
                "Control",
                &format!("{prefix}-words"),
                with(synonyms, parent),
            ),
            object("Agent", &format!("{prefix}-helper"), helper),
        ]
    };
    let w = applied(&app("one"));
    assert_eq!(
        replacements(&w, &app("one"), &app("two")),
        [
            r#"two-hr one-hr "one-hr""#.to_owned(),
            r#"two-words one-words "words""#.into(),
            format!("two-helper one-helper {:?}", w.google.ids("agents")[0]),
        ]
    );
}

#[test]
fn a_revocation_names_each_member_and_the_role() {
    let [ada, bob] = ["user:ada@example.com", "user:bob@example.com"];
    let old = [grant("g", &[ada, bob], json!({}))];
    let w = applied(&old);
    let revokes = |member| format!("warning: This revokes {ROLE} from {member}.");
    let fewer = plan(&w, &old, &[grant("g", &[ada], json!({}))], &[]);
    assert!(!fewer.out.contains(&revokes(ada)));
    assert_has(&fewer.expect(2).out, &[&revokes(bob)]);
    let deleted = ["g: delete", &revokes(ada), &revokes(bob)];
    let by_base = plan(&w, &old, &[], &[]).expect(2).out;
    assert_has(&by_base, &deleted);
    assert_has(&by_base, &["assumes that deop added"]);
    let by_cluster = w.deop(&["plan", "-f", "-", "--cluster", "-n", &w.namespace], "");
    assert_has(&by_cluster.expect(2).out, &deleted);
    let renamed = [grant("h", &[ada, bob], json!({}))];
    plan(&w, &old, &renamed, &["--fail-on-warning"]).expect(0);
}

#[test]
fn grants_on_one_policy_see_each_others_writes() {
    let w = World::idle();
    let grants = ["a", "b"].map(|name| grant(name, &["user:ada@example.com"], json!({})));
    let writes = |old: &[Value], new: &[Value]| {
        let plan = plan(&w, old, new, &["-o", "json"]).expect(2).json();
        let objects = items(&plan["objects"]).iter();
        objects
            .map(|it| items(&it["requests"]).len())
            .sum::<usize>()
    };
    assert_eq!(writes(&[], &grants), 1);
    set_bindings(
        &w,
        APP,
        json!([{"role": ROLE, "members": ["user:ada@example.com"]}]),
    );
    assert_eq!(writes(&grants, &[]), 1);
}

#[test]
fn what_opens_to_everyone_is_a_warning() {
    let w = World::idle();
    let shared = with(
        agent("Helper"),
        json!({"sharingConfig": {"scope": "ALL_USERS"}}),
    );
    let widget = json!({"engine": "app", "accessSettings": {"allowPublicAccess": true}});
    let open = [
        grant("g", &["allUsers", "allAuthenticatedUsers"], json!({})),
        object("Agent", "a", shared),
        object("WidgetConfig", "w", widget),
    ];
    assert_has(
        &plan(&w, &[], &open, &[]).expect(2).out,
        &[
            &format!("warning: This grants {ROLE} to allUsers"),
            &format!("warning: This grants {ROLE} to allAuthenticatedUsers"),
            "warning: sharingConfig.scope becomes ALL_USERS",
            "warning: allowPublicAccess makes the widget public",
            "Warnings: 4.",
        ],
    );
    plan(&applied(&open), &open, &open, &["--fail-on-warning"]).expect(0);
}

#[test]
fn what_is_left_open_to_the_public_is_a_warning() {
    let w = World::idle();
    let name = format!("{APP}/widgetConfigs/default_search_widget_config");
    w.edit(
        &name,
        json!({"accessSettings": {"allowPublicAccess": true}}),
    );
    set_bindings(&w, APP, json!([{"role": ROLE, "members": ["allUsers"]}]));
    let old = [
        grant("g", &["allUsers"], json!({"deletionPolicy": "Orphan"})),
        object("WidgetConfig", "w", json!({"engine": "app"})),
    ];
    assert_has(
        &plan(&w, &old, &[], &[]).expect(0).out,
        &[
            &format!("left open to the public: allUsers keeps {ROLE}"),
            "left open to the public: the widget stays public",
        ],
    );
    let closed = [grant(
        "g",
        &["allUsers"],
        json!({"deletionPolicy": "Delete"}),
    )];
    assert!(!plan(&w, &closed, &[], &[]).expect(2).out.contains("public"));
}

#[test]
fn a_widget_that_deop_opened_is_released_with_the_write_that_closes_it() {
    let widget = json!({"engine": "app", "accessSettings": {"allowPublicAccess": true}});
    let old = [object("WidgetConfig", "w", widget)];
    let w = applied(&old);
    let closes = ["w: release", "allowPublicAccess: true -> false"];
    let args = [
        "plan",
        "-f",
        "-",
        "--cluster",
        "-n",
        &w.namespace,
        "--fail-on-warning",
    ];
    assert_has(&w.deop(&args, "").expect(2).out, &closes);
    let guessed = plan(&w, &old, &[], &[]).expect(2).out;
    assert_has(&guessed, &closes);
    assert_has(&guessed, &["warning: If it was open to the public before"]);
}

#[test]
fn an_exclusive_grant_names_the_outsiders_and_not_another_spelling() {
    let w = World::idle();
    let members = ["user:Ada@example.com", "user:eve@example.com"];
    set_bindings(&w, APP, json!([{"role": ROLE, "members": members}]));
    let new = [grant(
        "g",
        &["user:ada@example.com"],
        json!({"exclusive": true}),
    )];
    assert_has(
        &plan(&w, &[], &new, &[]).expect(2).out,
        &[&format!("revokes {ROLE} from user:eve@"), "Warnings: 1."],
    );
}

#[test]
fn the_last_reasoning_engine_takes_the_role_of_the_service_agent_along() {
    let spec = json!({"location": "us-central1", "grantDiscoveryEngineAccess": true, "deletionPolicy": "Delete"});
    let old = ["a", "b"].map(|name| object("ReasoningEngine", name, spec.clone()));
    let w = applied(&old);
    let one = plan(&w, &old, &old[..1], &["--changed-only"]).expect(2).out;
    assert!(!one.contains("revokes"), "{one}");
    assert_has(
        &plan(&w, &old, &[], &[]).expect(2).out,
        &["from Google's service agent", "assumes that deop gave"],
    );
}

#[test]
fn invisible_characters_are_spelled_out_and_warned_of_once() {
    let w = World::idle();
    let (old, new) = (
        "Be kind.\nBe brief.",
        "Be kind.\u{e0048}\u{e0069}\nBe\u{200b} brief.",
    );
    w.edit(ASSISTANT, json!({"generationConfig": instruction(old)}));
    let shown = |new, format| plan(&w, &prompt(old), &prompt(new), &["-o", format]).expect(2);
    for format in ["text", "markdown"] {
        let out = shown(new, format).out;
        assert!(out.is_ascii(), "{out}");
        let parts = [
            r"Be kind.\u{e0048}\u{e0069}",
            r"Be\u{200b} brief.",
            "gains invisible characters",
        ];
        assert_has(&out, &parts);
    }
    let json = shown(new, "json");
    assert!(json.out.is_ascii() && json.out.contains(r"\udb40\udc48"));
    assert_eq!(json.json()["objects"][0]["changes"][0]["new"], new);

    let ordinary = shown("Be kind. ❤\u{fe0f} می\u{200c}خواهم\nBe\u{a0}brief.", "text").out;
    assert!(!ordinary.contains("warning"), "{ordinary}");
    assert_has(&ordinary, &[r#"(" " becomes "\u{a0}")"#]);

    w.edit(ASSISTANT, json!({"generationConfig": instruction(new)}));
    let longer = prompt(&format!("{new} Cite."));
    plan(&w, &prompt(new), &longer, &["--fail-on-warning"]).expect(2);
}

#[test]
fn a_long_value_pushes_no_warning_out_of_a_comment() {
    let w = World::idle();
    let long = prompt(&format!(
        "\u{200b}{}",
        "A line of a long prompt.\n".repeat(4_000)
    ));
    let shared = with(
        agent("Helper"),
        json!({"sharingConfig": {"scope": "ALL_USERS"}}),
    );
    let new = [long[0].clone(), object("Agent", "a", shared)];
    let out = plan(&w, &[], &new, &["-o", "markdown"]).expect(2).out;
    assert!(out.len() < 65_536);
    assert_has(
        &out,
        &[
            "gains invisible",
            "becomes ALL_USERS",
            "too long for a comment",
        ],
    );
}

#[test]
fn a_base_that_hides_objects_is_an_error() {
    let (w, folder) = (World::idle(), scratch());
    let head = object("Assistant", "a", json!({"engine": "app"}));
    let with_base = |base: &std::path::Path, more: &[&str]| {
        let args = ["plan", "-f", "-", "--base", base.to_str().unwrap()];
        w.deop(&[&args, more].concat(), &head.to_string())
    };
    let invalid = |kind, name| object(kind, name, json!({"engine": "app", "typo": 1})).to_string();
    for hidden in [
        "kind: [\n".to_owned(),
        "apiVersion: deop.dev/v9\nkind: DataStore\n".into(),
        object("Datastore", "d", json!({})).to_string(),
        invalid("Assistant", "gone"),
        invalid("Guardrail", "gone"),
    ] {
        let base = write(folder.path(), "base.yaml", hidden);
        for flags in [&[][..], &["--changed-only"]] {
            assert_has(
                &with_base(&base, flags).expect(1).out,
                &["--base: ", "base.yaml:"],
            );
        }
    }
    let mended = write(folder.path(), "base.yaml", invalid("Assistant", "a"));
    assert_has(
        &with_base(&mended, &[]).expect(0).out,
        &["warning: It is invalid in --base"],
    );

    let nested = scratch();
    with_base(nested.path(), &[]).expect(0);
    write(nested.path(), "team/app.yaml", head.to_string());
    assert_has(&with_base(nested.path(), &[]).expect(1).out, &["add -R"]);
    with_base(nested.path(), &["-R"]).expect(0);
}

#[test]
fn a_store_that_an_engine_is_moved_to_replaces_the_old_one_whatever_they_are_called() {
    let app = |name, title| {
        let engine = with(
            intranet(),
            json!({"dataStoreRefs": [{"name": name}, {"name": "kept"}]}),
        );
        [
            store(name, title),
            store("kept", "Forms"),
            object("SearchEngine", "e", engine),
        ]
    };
    let old = app("d", "Handbook");
    let found = replacements(&applied(&old), &old, &app("staff", "Policies"));
    assert_eq!(found, [r#"staff d "d""#]);
}
