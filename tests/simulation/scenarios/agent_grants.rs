//! IamGrant on an agent.

use crate::cli::simulation::*;

const ROLE: &str = "roles/discoveryengine.agentUser";
const OWNER: &str = "roles/discoveryengine.agentOwner";

fn shared(scope: &str) -> Value {
    with(agent("Payroll"), json!({"sharingConfig": {"scope": scope}}))
}

fn grant() -> Value {
    json!({"agentRef": {"name": "payroll"}, "role": ROLE, "members": ["group:hr@example.com"], "exclusive": true})
}

fn agent_name(w: &World) -> String {
    text(&w.get("Agent", "payroll")["status"]["resourceName"]).into()
}

fn roles(w: &World) -> Vec<String> {
    let policy = iam_policy(w, &agent_name(w));
    let bindings = items(&policy["bindings"]).iter();
    bindings.map(|it| text(&it["role"]).into()).collect()
}

#[test]
fn a_grant_on_an_agent_is_planned_and_exported_and_keeps_the_owner() {
    let w = World::new();
    let objects = [
        object("IamGrant", "hr", grant()),
        object("Agent", "payroll", shared("RESTRICTED")),
    ];
    let plan = w.deop(&["plan", "-f", "-"], &documents(&objects)).expect(2);
    assert_has(&plan.out, &["group:hr@example.com"]);
    w.apply(&documents(&objects));
    await_all_ready(&w);
    assert_eq!(roles(&w), [OWNER, ROLE]);

    let exported = w.deop(&["export", "--project", "acme"], "").expect(0).out;
    assert_has(&exported, &["agentRef", ROLE]);
    assert!(!exported.contains(OWNER));
    w.deop(&["plan", "-f", "-"], &exported).expect(0);

    let id = agent_name(&w).rsplit('/').next().unwrap().to_owned();
    let by_id =
        json!({"engine": "app", "agent": id, "role": ROLE, "members": ["group:hr@example.com"]});
    w.sync("IamGrant", "by-id", by_id.clone());
    w.remove("IamGrant", "hr");
    assert_eq!(roles(&w), [OWNER, ROLE]);
    w.remove("IamGrant", "by-id");
    assert_eq!(roles(&w), [OWNER]);

    let owners = object("IamGrant", "owners", with(by_id, json!({"role": OWNER})));
    let refusal = w.cluster.try_apply(&w.namespace, &owners).unwrap_err();
    assert_has(&refusal, &["an agent has one owner"]);
}

#[test]
fn a_grant_on_a_private_agent_names_the_fix() {
    let w = World::new();
    w.sync("Agent", "payroll", shared("PRIVATE"));
    w.google.take();
    w.put("IamGrant", "hr", grant());
    w.wait_for(
        "IamGrant",
        "hr",
        "Rejected",
        "sharingConfig.scope: RESTRICTED",
    );
    assert_eq!(w.google.writes(), NO_WRITES);
    w.sync("Agent", "payroll", shared("RESTRICTED"));
    w.wait("IamGrant", "hr", "Synced");
    w.sync("Agent", "payroll", shared("PRIVATE"));
    w.wait_for("IamGrant", "hr", "Rejected", "is PRIVATE");
}

#[test]
fn a_grant_follows_an_agent_that_is_made_again_under_another_id() {
    let w = World::new();
    w.sync("Agent", "payroll", shared("RESTRICTED"));
    w.sync("IamGrant", "hr", grant());
    let first = agent_name(&w);
    w.google.console("DELETE", &first, Value::Null);
    until("the agent is made again", || {
        !["", &first].contains(&&*agent_name(&w))
    });
    until("the role is given again", || roles(&w) == [OWNER, ROLE]);
    w.remove_all(&w.objects());
    assert_eq!(w.google.ids("agents"), [""; 0]);
}
