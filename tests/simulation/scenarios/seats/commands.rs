//! Seats in validate, plan, export, guardrails and ProjectAccess.

use super::*;

fn plan(w: &World, old: &[Value], new: &[Value]) -> Output {
    let folder = scratch();
    let base = write(folder.path(), "base.yaml", documents(old));
    let args = ["plan", "-f", "-", "--base", base.to_str().unwrap()];
    w.deop(&args, &documents(new))
}

fn list(name: &str, text: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"users": text}})
}

#[test]
fn validate_names_the_line_that_is_no_user() {
    let w = World::idle();
    let validate = |objects: &[Value]| w.deop(&["validate", "-f", "-"], &documents(objects));
    let staff = object(KIND, "staff", seats_from("list"));
    validate(&[list("list", "\u{feff}a@example.com\r\n"), staff.clone()]).expect(0);
    let refused = validate(&[list("list", "a@example.com\nemail\n"), staff]).expect(1);
    assert_has(&refused.out, &["spec.usersFrom", "line 2: \"email\""]);
    let group = object(KIND, "staff", seats("group:staff"));
    assert_has(
        &validate(&[group]).expect(1).out,
        &["a group can't have a seat"],
    );
}

#[test]
fn a_plan_warns_of_each_revocation_and_of_nobody_who_keeps_a_seat() {
    let w = world(&[]);
    seat_by_hand(&w, "standard", "gone mover stays theirs");
    seat_by_hand(&w, "plus", "moved");
    let objects = |hr: &str, it: &str| {
        [
            list("hr", &users(hr).join("\n")),
            list("it", &users(it).join("\n")),
            object(KIND, "hr", seats_from("hr")),
            object(KIND, "it", seats_from("it")),
        ]
    };
    let old = objects("gone mover", "stays");
    let out = plan(&w, &old, &objects("new", "stays mover moved"))
        .expect(2)
        .out;
    assert_has(
        &out,
        &[
            "This revokes the seat from gone@example.com.",
            "This moves moved@example.com from another subscription.",
            "Seats given: 1, moved from another subscription: 0, revoked: 1. Calls: 2.",
        ],
    );
    assert_eq!(out.matches("This revokes").count(), 1, "{out}");
    assert!(!out.contains("theirs"));
    let out = plan(&w, &old, &[]).expect(2).out;
    assert_eq!(out.matches("This revokes").count(), 3, "{out}");
    assert_eq!(batches(&w), NO_WRITES);
}

#[test]
fn a_plan_fails_on_a_full_pool_unless_it_frees_enough_seats() {
    let w = world(&[]);
    w.google.subscribe(LOCATION, "small", 1);
    seat_by_hand(&w, "small", "leaves");
    let old = object(KIND, "old", seats_of("small", "leaves"));
    let new = object(KIND, "new", seats_of("small", "comes"));
    let old = std::slice::from_ref(&old);
    let both = [old[0].clone(), new.clone()];
    assert_has(&plan(&w, old, &both).expect(1).out, &["lacks 1 seat"]);
    plan(&w, old, &[new]).expect(2);
}

#[test]
fn seats_are_exported_from_google_and_from_terraform() {
    let w = world(&[]);
    seat_by_hand(&w, "standard", "a b");
    seat_by_hand(&w, "plus", "c");
    let specs = |exported: &str| {
        let objects = parse(exported).into_iter();
        Vec::from_iter(
            objects
                .filter(|it| it["kind"] == KIND)
                .map(|it| it["spec"].clone()),
        )
    };
    let exported = w.deop(&["export", "--project", "acme"], "").expect(0).out;
    assert_eq!(specs(&exported)[1]["licenseConfigRef"]["name"], "standard");
    assert_eq!(specs(&exported)[1]["users"], json!(users("a b")));
    assert!(!exported.contains("ProjectProvision"));

    let seat = |user: &str| {
        let config = format!("{LOCATION}/licenseConfigs/standard");
        json!({"attributes": {"project": "acme", "user_principal": user, "license_config": config}})
    };
    let block = |r#type: &str, instances: Value| json!({"mode": "managed", "type": format!("google_discovery_engine_{type}"), "name": "x", "instances": instances});
    let state = json!({"version": 4, "resources": [
        block("user_license", json!([seat("a@example.com"), seat("B@example.com")])),
        block("project_provision", json!([{"attributes": {"id": LOCATION, "project": "acme"}}])),
    ]});
    let moved = w.deop(&["export", "--from-terraform", "-"], &state.to_string());
    let moved = moved.expect(0).out;
    assert_eq!(specs(&moved)[0]["users"], json!(users("a B")));
    assert_has(
        &moved,
        &["kind: ProjectProvision", "acceptDataUseTerms: true"],
    );
    w.apply(&moved);
    await_all_ready(&w);
    assert_eq!(w.google.writes(), NO_WRITES);
}

#[test]
fn a_rule_keeps_a_seat_from_an_outsider_and_finds_those_given_by_hand() {
    let w = world(&[]);
    let expression = "resource.users.all(u, u.endsWith('@example.com')) && !resource.licenseConfig.endsWith('/plus')";
    let rules = json!([{"kind": KIND, "expression": expression, "message": "Only staff."}]);
    let guardrail = json!({"action": "Enforce", "projects": ["acme"], "rules": rules});
    w.sync("Guardrail", "company", guardrail);
    w.sync(
        KIND,
        "staff",
        with(seats(""), json!({"users": ["A@Example.com"]})),
    );
    w.google.take();
    w.put_text("ConfigMap", "list", json!({"users": "spy@other.com"}));
    w.put(KIND, "guests", seats_from("list"));
    w.wait_for(KIND, "guests", "PolicyViolation", "Only staff.");
    assert_eq!(batches(&w), NO_WRITES);
    seat_by_hand(&w, "plus", "b");
    w.wait_for("Guardrail", "company", "PolicyViolation", "must fix: 1");
    w.remove(KIND, "staff");
    assert_eq!(batches(&w), ["-a"]);
}

#[test]
fn a_tenant_needs_the_user_store_and_the_subscription_among_its_ids() {
    let w = world(&["--require-project-access"]);
    let allow = |ids: &[&str]| {
        let access = json!({"namespaces": [w.namespace], "ids": ids});
        w.put("ProjectAccess", &w.namespace, access);
    };
    allow(&["hr-*", "standard"]);
    w.put(KIND, "hr-staff", seats("a"));
    w.wait_for(KIND, "hr-staff", "PermissionDenied", "default_user_store");
    allow(&["default_user_store"]);
    w.wait_for(KIND, "hr-staff", "PermissionDenied", "spec.licenseConfig");
    assert_eq!(batches(&w), NO_WRITES);
    allow(&["default_user_store", "standard"]);
    w.wait(KIND, "hr-staff", "Synced");
}
