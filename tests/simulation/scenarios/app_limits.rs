//! What Google lets an app be made of: how many data stores, of which sort, and with which controls.

use crate::cli::simulation::*;

fn with_stores(flags: &[&str]) -> World {
    let w = World::with(flags);
    for id in ["a", "b", "c"] {
        w.data_store(id, json!({}));
    }
    w
}

fn searching(stores: &[&str]) -> Value {
    with(intranet(), json!({"dataStoreIds": stores}))
}

fn attached(w: &World) -> usize {
    items(&w.google.get(&format!("{COLLECTION}/engines/e"))["dataStoreIds"]).len()
}

fn plan(w: &World, objects: &[Value]) -> Output {
    w.deop(&["plan", "-f", "-"], &documents(objects))
}

fn warnings(w: &World, objects: &[Value]) -> String {
    let validated = w.deop(&["validate", "-f", "-"], &documents(objects));
    let validated = validated.expect(0);
    let said = validated.out + &validated.err;
    Vec::from_iter(said.lines().filter(|line| line.contains("warning:"))).join("\n")
}

#[test]
fn an_edit_to_or_from_one_data_store_is_blocked_and_never_sent() {
    let edits: [(&[&str], &[&str]); 6] = [
        (&["a"], &["a", "b"]),
        (&["a"], &["b"]),
        (&["a"], &[]),
        (&["a", "b"], &["a"]),
        (&["a", "b"], &[]),
        (&[], &["a"]),
    ];
    for (old, new) in edits {
        let w = with_stores(&[]);
        w.sync("SearchEngine", "e", searching(old));
        w.google.take();
        let planned = plan(&w, &[object("SearchEngine", "e", searching(new))]);
        assert_has(&planned.expect(1).out, &["console", "another id"]);
        w.put("SearchEngine", "e", searching(new));
        w.wait_for("SearchEngine", "e", "ImmutableField", "console");

        let engine = format!("{COLLECTION}/engines/e");
        w.edit(&engine, json!({"dataStoreIds": new}));
        w.wait("SearchEngine", "e", "Synced");
        assert_eq!(w.google.writes(), NO_WRITES, "{old:?} to {new:?}");
    }
}

#[test]
fn two_or_more_data_stores_come_and_go_and_only_the_first_ones_are_for_good() {
    let w = with_stores(&[]);
    w.sync("SearchEngine", "e", intranet());
    let edits: [&[&str]; 3] = [&["a", "b"], &["a", "b", "c"], &["b", "c"]];
    for (index, stores) in edits.into_iter().enumerate() {
        let planned = plan(&w, &[object("SearchEngine", "e", searching(stores))]);
        assert_eq!(
            planned.expect(2).out.contains("can't be undone"),
            index == 0
        );
        w.sync("SearchEngine", "e", searching(stores));
        assert_eq!(attached(&w), stores.len());
    }
    w.google.take();
    w.put("SearchEngine", "e", intranet());
    w.wait_for("SearchEngine", "e", "ImmutableField", "dataStoreIds");
    let let_go = with(intranet(), json!({"ignoreDrift": ["dataStoreIds"]}));
    w.sync("SearchEngine", "e", let_go);
    assert_eq!((attached(&w), w.google.writes().len()), (2, 0));
}

#[test]
fn other_drift_is_repaired_after_the_console_has_left_one_data_store() {
    let w = with_stores(&[]);
    let spec = with(searching(&["a", "b"]), json!({"displayName": "Mine"}));
    w.sync("SearchEngine", "e", spec);
    w.google.take();
    let engine = format!("{COLLECTION}/engines/e");
    w.edit(&engine, json!({"dataStoreIds": ["a"], "displayName": "x"}));
    w.wait_for("SearchEngine", "e", "ImmutableField", "console");
    w.google.await_reads(3);
    assert_eq!(w.google.writes(), ["PATCH e displayName"]);
}

fn failing(strategy: &str) -> Value {
    let checks =
        json!([{"name": "c", "query": "What is new?", "expect": {"contains": ["unheard"]}}]);
    json!({"verify": {"strategy": strategy, "onFailure": "Rollback", "attempts": 1, "checks": checks}})
}

#[test]
fn no_preflight_copy_is_made_for_an_edit_that_the_app_would_refuse() {
    let w = with_stores(&[]);
    w.sync("SearchEngine", "e", searching(&["a"]));
    w.google.take();
    let edited = with(searching(&["a", "b"]), failing("Preflight"));
    let file = object("SearchEngine", "e", edited.clone()).to_string();
    let tried = w.deop(&["verify", "--preflight", "-f", "-"], &file);
    let tried = tried.expect(1);
    assert_has(&(tried.out + &tried.err), &["no copy was made", "console"]);
    w.put("SearchEngine", "e", edited);
    w.wait("SearchEngine", "e", "ImmutableField");
    assert_eq!(w.google.writes(), NO_WRITES);
}

#[test]
fn a_rollback_restores_all_but_the_first_data_stores() {
    let w = with_stores(&[]);
    let titled = |title| json!({"displayName": title});
    w.sync("SearchEngine", "e", with(intranet(), titled("Old")));
    w.google.take();
    let edited = with(searching(&["a", "b"]), titled("New"));
    w.put("SearchEngine", "e", with(edited, failing("Live")));
    w.wait_for("SearchEngine", "e", "VerificationFailed", "restored");
    assert_eq!(
        w.google.writes(),
        ["PATCH e dataStoreIds,displayName", "PATCH e displayName"]
    );
    assert_eq!(attached(&w), 2);
}

#[test]
fn a_deleted_data_store_says_what_it_takes_to_free_it() {
    let w = World::new();
    for name in ["a", "b"] {
        w.sync("DataStore", name, deleting(json!({})));
    }
    w.sync("SearchEngine", "e", searching(&["a", "b"]));
    w.delete("DataStore", "a");
    let waiting = w.wait_for("DataStore", "a", "WaitingForDependency", "SearchEngine");
    assert_has(message(&waiting), &["fewer than two", "console"]);
    w.remove("SearchEngine", "e");
    let waiting = w.wait_for("DataStore", "a", "WaitingForDependency", "still associated");
    assert_has(message(&waiting), &["fewer than two", "console"]);
    let engine = format!("{COLLECTION}/engines/e");
    w.edit(&engine, json!({"dataStoreIds": ["b"]}));
    w.await_gone("DataStore", "a");
}

#[test]
fn validate_warns_of_one_data_store_where_there_could_be_more() {
    let w = World::idle();
    let jira = |entities: &[&str]| {
        let entities = Value::from_iter(entities.iter().map(|it| json!({"entityName": it})));
        let spec = json!({"dataSource": "jira", "refreshInterval": "86400s", "entities": entities});
        object("DataConnector", "jira", spec)
    };
    let one = json!({"dataStoreIds": ["a"]});
    let one_and = |more| with(one.clone(), more);
    let of_jira = json!({"dataConnectorRefs": [{"name": "jira"}]});
    let tool = json!({"discoveryEngineSearchToolConfig": {"engineRef": {"name": "e"}}});
    let frames = json!({"frames": [{"verticalIntent": "A", "initialPrompt": {"tools": [tool]}}]});
    let with_a_tool = object("AiModeEngine", "ai", json!({"answerAgent": frames}));
    for (kind, spec, others, warns) in [
        ("SearchEngine", one.clone(), vec![], true),
        ("SearchEngine", one.clone(), vec![with_a_tool], false),
        (
            "AiModeEngine",
            json!({"dataStoreRefs": [{"name": "a"}]}),
            vec![],
            true,
        ),
        (
            "SearchEngine",
            of_jira.clone(),
            vec![jira(&["issue"])],
            true,
        ),
        (
            "SearchEngine",
            of_jira.clone(),
            vec![jira(&["issue", "project"])],
            false,
        ),
        ("SearchEngine", one_and(of_jira), vec![], false),
        (
            "SearchEngine",
            one_and(json!({"dataStoreRefs": [{"name": "b"}]})),
            vec![],
            false,
        ),
        (
            "SearchEngine",
            one_and(json!({"industryVertical": "MEDIA"})),
            vec![],
            false,
        ),
        (
            "SearchEngine",
            one_and(json!({"managementPolicy": "Observe"})),
            vec![],
            false,
        ),
        ("RecommendationEngine", one.clone(), vec![], false),
    ] {
        let said = warnings(
            &w,
            &[vec![object(kind, "e", spec.clone())], others].concat(),
        );
        assert_eq!(said.contains("one data store"), warns, "{spec}: {said}");
    }
}

#[test]
fn the_examples_get_no_warning() {
    let w = World::idle();
    for example in [
        "blended-ai-mode",
        "gemini-enterprise",
        "production-app",
        "website-search",
    ] {
        let objects = parse(&manifests(format!("examples/{example}")));
        let said = warnings(&w, &objects);
        assert!(!said.contains("data store"), "{said}");
    }
}

#[test]
fn an_app_with_several_data_stores_takes_only_some_controls() {
    let w = with_stores(&[]);
    let engine = object("SearchEngine", "e", searching(&["a", "b"]));
    let under = |action| with(json!({"engineRef": {"name": "e"}}), action);
    let redirect = under(json!({"redirectAction": {"redirectUri": "https://example.com"}}));
    let both = [engine, object("Control", "c", redirect)];
    let words = [
        "redirectAction",
        "boostAction, filterAction and synonymsAction",
    ];
    assert_has(&warnings(&w, &both), &words);
    assert_has(&plan(&w, &both).expect(1).out, &words);
    w.apply(&documents(&both));
    assert_has(message(&w.wait("Control", "c", "Invalid")), &words);
    let synonyms = under(json!({"synonymsAction": {"synonyms": ["a", "b"]}}));
    w.sync("Control", "c", synonyms);
    assert_eq!(w.google.writes(), ["POST engines", "POST controls"]);
}

#[test]
fn a_gemini_enterprise_app_takes_no_website() {
    let w = with_stores(&[]);
    let site = object(
        "DataStore",
        "site",
        json!({"contentConfig": "PUBLIC_WEBSITE"}),
    );
    let both = [site, object("SearchEngine", "e", searching(&["a", "site"]))];
    assert_has(&warnings(&w, &both), &["site is a website"]);
    assert_has(&plan(&w, &both).expect(1).out, &["site is a website"]);
    w.apply(&documents(&both));
    w.wait_for("SearchEngine", "e", "Invalid", "site is a website");

    w.sync("SearchEngine", "e", searching(&["a", "b"]));
    w.google.take();
    w.put("SearchEngine", "e", searching(&["a", "b", "site"]));
    w.wait_for("SearchEngine", "e", "Invalid", "site is a website");
    assert_eq!(w.google.writes(), NO_WRITES);
}
