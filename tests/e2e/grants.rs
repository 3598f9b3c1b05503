//! IamGrant.

use crate::world::*;

const ROLE: &str = "roles/discoveryengine.agentspaceUser";

fn policy(w: &World, holder: &str) -> Value {
    w.google.get(&format!(
        "{holder}:getIamPolicy?options.requestedPolicyVersion=3"
    ))
}

pub fn set_bindings(w: &World, holder: &str, bindings: Value) {
    let policy = with(
        policy(w, holder),
        json!({"version": 3, "bindings": bindings}),
    );
    w.google.console(
        "POST",
        &format!("{holder}:setIamPolicy"),
        json!({"policy": policy}),
    );
}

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
    let policy = policy(w, APP);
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
    assert_eq!(policy(&w, APP)["bindings"], theirs);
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
