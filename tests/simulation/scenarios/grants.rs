//! IamGrant.

use crate::cli::simulation::*;

const ROLE: &str = "roles/discoveryengine.agentspaceUser";

fn users(names: &str) -> Value {
    names
        .split_whitespace()
        .map(|name| format!("user:{name}@example.com"))
        .collect()
}

fn grant(names: &str) -> Value {
    json!({"engine": "app", "role": ROLE, "members": users(names)})
}

fn members(w: &World) -> Value {
    let policy = iam_policy(w, APP);
    let plain = items(&policy["bindings"])
        .iter()
        .find(|it| it["role"] == ROLE && it["condition"].is_null());
    let mut members = plain.map_or(&[][..], |it| items(&it["members"])).to_vec();
    members.sort_by_key(Value::to_string);
    members.into()
}

#[test]
fn a_grant_keeps_every_other_member_role_and_condition() {
    let w = World::new();
    let theirs = json!([
        {"role": ROLE, "members": users("theirs")},
        {"role": ROLE, "members": users("a"), "condition": {"expression": "true"}},
        {"role": "roles/discoveryengine.viewer", "members": users("a")},
    ]);
    set_bindings(&w, APP, theirs.clone());
    let plan = w.deop(
        &["plan", "-f", "-", "-o", "json"],
        &object("IamGrant", "g", grant("a b")).to_string(),
    );
    assert!(!plan.expect(2).out.contains("theirs"));
    w.sync("IamGrant", "g", grant("a b"));
    assert_eq!(members(&w), users("a b theirs"));
    w.sync("IamGrant", "g", grant("b c"));
    assert_eq!(members(&w), users("b c theirs"));
    w.google.take();
    w.google.await_reads(2);
    assert_eq!(w.google.writes(), NO_WRITES);
    w.remove("IamGrant", "g");
    assert_eq!(iam_policy(&w, APP)["bindings"], theirs);
}

#[test]
fn grants_on_one_policy_lose_none_of_each_others_members() {
    let w = World::with(&["--interval=1h"]);
    w.google.set(json!({"latencyMs": 50}));
    let names = ["a", "b", "c", "d"];
    for name in names {
        w.put("IamGrant", name, grant(&format!("{name} shared")));
    }
    names
        .iter()
        .for_each(|name| drop(w.wait("IamGrant", name, "Synced")));
    assert_eq!(members(&w), users("a b c d shared"));
    w.remove("IamGrant", "a");
    w.sync("IamGrant", "b", grant("b"));
    assert_eq!(members(&w), users("b c d shared"));
    ["c", "d"]
        .iter()
        .for_each(|name| w.delete("IamGrant", name));
    ["c", "d"]
        .iter()
        .for_each(|name| w.await_gone("IamGrant", name));
    assert_eq!(members(&w), users("b"));
}

#[test]
fn a_member_that_was_there_before_a_failed_write_is_not_taken_out() {
    let w = World::new();
    set_bindings(&w, APP, json!([{"role": ROLE, "members": users("theirs")}]));
    w.sync("IamGrant", "g", grant("a"));
    w.google
        .fault(json!({"path": ":setIamPolicy", "status": 503}));
    w.put("IamGrant", "g", grant("a b theirs"));
    w.wait("IamGrant", "g", "Retrying");
    w.sync("IamGrant", "g", grant("a"));
    assert_eq!(members(&w), users("a theirs"));
}

#[test]
fn deleting_a_grant_revokes_only_what_deop_added_unless_it_says_delete() {
    let w = World::new();
    set_bindings(&w, APP, json!([{"role": ROLE, "members": users("a b c")}]));
    w.sync("IamGrant", "g", grant("a b c added"));
    w.sync("IamGrant", "g", grant("a b added"));
    w.remove("IamGrant", "g");
    assert_eq!(members(&w), users("a b"));
    assert_has(
        &w.event("Orphaned"),
        &["user:a@example.com, user:b@example.com"],
    );
    w.sync(
        "IamGrant",
        "g",
        with(grant("a"), json!({"deletionPolicy": "Delete"})),
    );
    w.remove("IamGrant", "g");
    assert_eq!(members(&w), users("b"));
}

#[test]
fn a_rename_with_a_lower_role_takes_the_higher_one_away() {
    let w = World::with(&["--handover-grace=2s"]);
    let with_role = |role: &str| with(grant("a"), json!({"id": "staff", "role": role}));
    w.sync(
        "IamGrant",
        "admins",
        with_role("roles/discoveryengine.admin"),
    );
    w.delete("IamGrant", "admins");
    w.sync("IamGrant", "users", with_role(ROLE));
    w.await_gone("IamGrant", "admins");
    assert_eq!(
        iam_policy(&w, APP)["bindings"],
        json!([{"role": ROLE, "members": users("a")}])
    );
}

#[test]
fn a_member_is_one_however_google_spells_it() {
    let w = World::new();
    w.google
        .set(json!({"memberSpellings": users("Ada.Lovelace")}));
    w.sync("IamGrant", "g", grant("ada.lovelace BOB gone"));
    assert_eq!(members(&w), users("Ada.Lovelace bob gone"));
    w.put(
        "IamGrant",
        "g",
        with(grant("gone"), json!({"suspend": true})),
    );
    w.wait("IamGrant", "g", "Suspended");
    let mut shown = items(&users("Ada.Lovelace bob")).to_vec();
    shown.push(json!("deleted:user:gone@example.com?uid=1"));
    set_bindings(&w, APP, json!([{"role": ROLE, "members": shown}]));
    w.sync("IamGrant", "g", grant("BOB"));
    assert_eq!(members(&w), users("bob"));
}

#[test]
fn a_suspended_grant_keeps_a_member_for_a_deleted_one_and_revokes_it_later() {
    let w = World::with(&["--interval=1h"]);
    w.sync("IamGrant", "old", grant("a"));
    w.put(
        "IamGrant",
        "new",
        with(grant("a"), json!({"suspend": true})),
    );
    w.remove("IamGrant", "old");
    assert_eq!(members(&w), users("a"));
    w.sync("IamGrant", "new", grant("b"));
    assert_eq!(members(&w), users("b"));
}

#[test]
fn an_exclusive_grant_removes_outsiders_and_does_not_fight_another_grant() {
    let w = World::new();
    set_bindings(
        &w,
        APP,
        json!([{"role": ROLE, "members": users("outsider")}]),
    );
    w.sync(
        "IamGrant",
        "only",
        with(grant("a"), json!({"exclusive": true})),
    );
    assert_eq!(members(&w), users("a"));
    w.put("IamGrant", "more", grant("a b"));
    w.wait_for("IamGrant", "more", "Conflict", "user:b@example.com");
    set_bindings(
        &w,
        APP,
        json!([{"role": ROLE, "members": users("a outsider")}]),
    );
    until("the outsider is removed", || members(&w) == users("a"));
}

#[test]
fn a_widget_is_closed_with_its_object_only_if_deop_opened_it() {
    let w = World::new();
    let widget = format!("{APP}/widgetConfigs/default_search_widget_config");
    let access = json!({"accessSettings": {"allowPublicAccess": true, "enableWebApp": true}});
    let spec = with(access.clone(), json!({"engine": "app"}));
    w.sync("WidgetConfig", "w", spec.clone());
    w.remove("WidgetConfig", "w");
    assert_eq!(
        w.google.get(&widget)["accessSettings"],
        json!({"enableWebApp": true})
    );
    w.edit(&widget, access.clone());
    w.sync("WidgetConfig", "w", spec);
    w.remove("WidgetConfig", "w");
    assert_eq!(
        w.google.get(&widget)["accessSettings"],
        access["accessSettings"]
    );
}

#[test]
fn the_service_agent_loses_its_role_when_the_last_object_stops_asking() {
    let w = World::with(&["--interval=1h"]);
    let has_it = || {
        let policy = w
            .google
            .call("POST", "v3/projects/acme:getIamPolicy", &json!({}))
            .1;
        policy.to_string().contains("reasoningEngineServiceAgent")
    };
    let runtime = json!({"location": "us-central1", "deletionPolicy": "Delete"});
    let asking = with(runtime.clone(), json!({"grantDiscoveryEngineAccess": true}));
    w.sync("ReasoningEngine", "first", asking.clone());
    w.sync("ReasoningEngine", "second", asking.clone());
    w.remove("ReasoningEngine", "first");
    assert!(has_it());
    w.sync("ReasoningEngine", "second", runtime);
    assert!(!has_it());

    let left = json!({"location": "us-central1", "grantDiscoveryEngineAccess": true});
    w.sync("ReasoningEngine", "left", left);
    w.sync("ReasoningEngine", "second", asking);
    w.remove("ReasoningEngine", "left");
    w.remove("ReasoningEngine", "second");
    assert!(has_it(), "an engine that was left still needs it");
}

#[test]
fn a_widget_is_closed_though_another_object_names_it() {
    let w = World::new();
    let open = json!({"engine": "app", "accessSettings": {"allowPublicAccess": true}});
    let widget = w.sync("WidgetConfig", "w", open)["resourceName"].take();
    w.put(
        "WidgetConfig",
        "rival",
        json!({"engine": "app", "adoptionPolicy": "Never"}),
    );
    w.wait("WidgetConfig", "rival", "Conflict");
    w.remove("WidgetConfig", "w");
    assert!(w.google.get(text(&widget))["accessSettings"]["allowPublicAccess"].is_null());

    let twin = json!({"engine": "app", "extraFields": {"allowPublicAccess": true}});
    w.put("WidgetConfig", "w", twin);
    w.wait_for(
        "WidgetConfig",
        "w",
        "Invalid",
        "set accessSettings.allowPublicAccess",
    );
}

#[test]
fn a_grant_takes_the_place_of_one_that_was_handed_over_and_now_observes() {
    let w = World::with(&["--interval=1h"]);
    let spec = with(grant("ada"), json!({"id": "g"}));
    w.sync("IamGrant", "first", spec.clone());
    w.put("IamGrant", "second", spec.clone());
    w.wait("IamGrant", "second", "Conflict");
    w.remove("IamGrant", "first");
    w.sync(
        "IamGrant",
        "second",
        with(spec.clone(), json!({"managementPolicy": "Observe"})),
    );
    w.sync("IamGrant", "third", spec);
    assert_eq!(members(&w), users("ada"));
}

#[test]
fn a_rename_locks_nobody_out_though_the_grant_never_adopts() {
    let w = World::with(&["--interval=1h"]);
    let spec = with(grant("ada"), json!({"id": "g", "adoptionPolicy": "Never"}));
    w.sync("IamGrant", "old", spec.clone());
    w.put("IamGrant", "new", spec);
    w.wait("IamGrant", "new", "Conflict");
    w.google.take();
    w.remove("IamGrant", "old");
    w.wait("IamGrant", "new", "Synced");
    assert_eq!(w.google.writes(), NO_WRITES);
}
