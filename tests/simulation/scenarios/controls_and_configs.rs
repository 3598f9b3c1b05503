//! Controls, serving configs, widgets, keys and templates; and the examples that use them.

use crate::cli::simulation::*;

fn redirect() -> Value {
    json!({"engine": "app", "redirectAction": {"redirectUri": "https://example.com"}})
}

#[test]
fn a_control_is_detached_before_it_is_deleted() {
    for is_deletable_anyway in [false, true] {
        let w = World::with(&["--interval=1h"]);
        w.google
            .set(json!({"attachedControlDeletable": is_deletable_anyway, "latencyMs": 20}));
        for name in ["a", "b", "kept"] {
            w.sync(
                "Control",
                name,
                with(redirect(), json!({"deletionPolicy": "Delete"})),
            );
        }
        let config = format!("{APP}/servingConfigs/default_search");
        let listing = json!({"engine": "app", "id": "default_search", "redirectControlIds": ["a", "kept", "b"]});
        assert_eq!(w.sync("ServingConfig", "s", listing)["origin"], "Adopted");
        w.delete("Control", "a");
        w.delete("Control", "b");
        w.wait_for(
            "Control",
            "a",
            "WaitingForDependency",
            "used by ServingConfig",
        );
        w.google.take();
        w.remove("ServingConfig", "s");
        w.await_gone("Control", "a");
        w.await_gone("Control", "b");
        assert_eq!(w.google.get(&config)["redirectControlIds"], json!(["kept"]));
        let writes = w.google.take_writes();
        assert!(
            writes.len() == 4 && writes.iter().all(|call| call["status"] == 200),
            "{writes:?}"
        );
    }
}

#[test]
fn what_google_may_refuse_stalls_and_says_so() {
    let w = World::new();
    let default = json!({"engine": "app", "id": "default_search", "deletionPolicy": "Delete"});
    w.sync("ServingConfig", "s", default);
    w.google.set(json!({"widgetMasksOnlyAutocomplete": true}));
    w.put(
        "WidgetConfig",
        "w",
        json!({"engine": "app", "enableResultScore": true}),
    );
    w.delete("ServingConfig", "s");
    w.wait("WidgetConfig", "w", "Rejected");
    w.wait_for("ServingConfig", "s", "Rejected", "deletionPolicy: Orphan");
    w.google
        .set(json!({"widgetMasksOnlyAutocomplete": false, "defaultServingConfigDeletable": true}));
    w.wait("WidgetConfig", "w", "Synced");
    w.await_gone("ServingConfig", "s");
}

#[test]
fn a_write_of_a_key_never_unsets_the_default_by_omission() {
    for omission_unsets in [true, false] {
        let w = World::new();
        w.google
            .set(json!({"omittedSetDefaultUnsets": omission_unsets}));
        let key = |id: &str| {
            json!(format!(
                "projects/acme/locations/eu/keyRings/r/cryptoKeys/{id}"
            ))
        };
        let name = "projects/acme/locations/eu/cmekConfigs/default_cmek_config";
        w.google.console(
            "PATCH",
            &format!("{name}?setDefault=true"),
            json!({"kmsKey": key("a")}),
        );
        let spec = json!({"location": "eu", "id": "default_cmek_config", "kmsKey": key("a"), "singleRegionKeys": [{"kmsKey": key("b")}]});
        w.google.fault(
            json!({"method": "GET", "path": "default_cmek_config", "status": 404, "times": 1}),
        );
        assert_eq!(w.sync("CmekConfig", "k", spec.clone())["origin"], "Adopted");
        assert_eq!(w.google.get(name)["isDefault"], true);
        let unset = with(spec, json!({"setDefault": false}));
        let plan = w.deop(
            &["plan", "-f", "-"],
            &object("CmekConfig", "k", unset.clone()).to_string(),
        );
        assert_has(&plan.expect(2).out, &["takes the key's protection"]);
        w.sync("CmekConfig", "k", unset);
        assert!(w.google.get(name)["isDefault"].is_null());
    }
}

#[test]
fn a_plan_calls_out_a_widget_that_becomes_public_and_a_stray_404_loses_no_field() {
    let w = World::new();
    w.sync("DataStore", "docs", json!({}));
    w.sync(
        "SearchEngine",
        "e",
        json!({"dataStoreRefs": [{"name": "docs"}]}),
    );
    let widget = |access| json!({"dataStoreRef": {"name": "docs"}, "accessSettings": access});
    let public = widget(json!({"allowPublicAccess": true}));
    let file = object("WidgetConfig", "w", public.clone()).to_string();
    let plan = w.deop(
        &[
            "plan",
            "-f",
            "-",
            "--cluster",
            "-l",
            "none",
            "-n",
            &w.namespace,
        ],
        &file,
    );
    assert_has(
        &plan.expect(2).out,
        &["warning: allowPublicAccess makes the widget public"],
    );
    w.sync("WidgetConfig", "w", public);
    w.google
        .fault(json!({"path": "widgetConfigs", "status": 404}));
    w.wait("WidgetConfig", "w", "Retrying");
    w.put(
        "WidgetConfig",
        "w",
        json!({"dataStoreRef": {"name": "docs"}}),
    );
    w.google.clear_faults();
    w.wait("WidgetConfig", "w", "Synced");
    let live = w.google.get(&format!(
        "{COLLECTION}/engines/e/widgetConfigs/default_search_widget_config"
    ));
    assert!(live["accessSettings"]["allowPublicAccess"].is_null());
}

#[test]
fn the_whole_app_and_the_website_are_planned_applied_exported_and_deleted() {
    let w = World::with(&["--interval=1h"]);
    let files = [
        "-f",
        "examples/production-app",
        "-f",
        "examples/website-search",
    ];
    let plan = |more: &[&str]| {
        w.deop(
            &[
                &["plan", "-n", &w.namespace, "-o", "json"],
                &files[..],
                more,
            ]
            .concat(),
            "",
        )
    };
    let announced = plan(&["--cluster"]).expect(2).json();
    let announced: usize = items(&announced["objects"])
        .iter()
        .map(|it| items(&it["requests"]).len())
        .sum();
    let all = [files[1], files[3]].map(manifests).join("\n---\n");
    w.apply(&all);
    await_all_ready(&w);
    let writes = w.google.take_writes();
    assert!(writes.iter().all(|call| call["status"] == 200));
    assert_eq!(writes.len(), announced);
    plan(&["--cluster"]).expect(0);
    plan(&[]).expect(0);

    let export = w.deop(&["export", "--project", "acme-prod"], "").expect(0);
    assert_has(
        &export.out,
        &[
            "userPromptTemplateRef",
            "boostControlRefs",
            "dataConnectorRefs",
            "kind: IamGrant",
            "kind: Sitemap",
        ],
    );
    w.deop(&["plan", "-f", "-"], &export.out).expect(0);

    w.remove_all(&parse(&all));
    assert_eq!(w.google.ids("engines"), ["workplace", "website", "app"]);
    assert_eq!(
        (
            w.google.ids("templates").len(),
            w.google.ids("dataStores").len()
        ),
        (1, 4),
        "the template is left for the assistant that was left"
    );
}

#[test]
fn a_recommendation_engine_comes_with_a_serving_config_of_its_own_id() {
    let w = World::new();
    w.data_store("docs", json!({}));
    let engine = object(
        "RecommendationEngine",
        "e",
        json!({"dataStoreIds": ["docs"]}),
    );
    let config = |name, id| {
        let spec = json!({"engineRef": {"name": "e"}, "id": id, "solutionType": "SOLUTION_TYPE_RECOMMENDATION", "diversityLevel": "low-diversity"});
        object("ServingConfig", name, spec)
    };
    let all = documents(&[
        engine.clone(),
        config("e", "e"),
        config("other", "default_search"),
    ]);
    let plan = w
        .deop(&["plan", "-f", "-", "-o", "json"], &all)
        .expect(2)
        .json();
    let actions = items(&plan["objects"]).iter().map(|it| text(&it["action"]));
    assert_eq!(Vec::from_iter(actions), ["create", "adopt", "create"]);

    w.apply(&engine.to_string());
    w.wait("RecommendationEngine", "e", "Synced");
    let export = w.deop(&["export", "--project", "acme"], "").expect(0);
    assert!(
        !export.out.contains("kind: ServingConfig"),
        "{}",
        export.out
    );
    w.apply(&all);
    assert_eq!(w.wait("ServingConfig", "e", "Synced")["origin"], "Adopted");
    assert_eq!(
        w.wait("ServingConfig", "other", "Synced")["origin"],
        "Created"
    );
}

#[test]
fn a_widget_shows_the_id_that_embeds_it() {
    let w = World::new();
    let status = w.sync("WidgetConfig", "w", json!({"engine": "app"}));
    let widget = w.google.get(text(&status["resourceName"]));
    assert_eq!(text(&status["configId"]).len(), 36);
    assert_eq!(status["configId"], widget["configId"]);
}
