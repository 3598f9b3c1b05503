//! Which writes a rule refuses.

use super::*;

fn is_refused(
    kind_name: &str,
    expression: &str,
    before: &Value,
    after: &Value,
    is_an_edit: bool,
) -> bool {
    let (all, projects) = (
        guardrails(&[rule(kind_name, expression)]),
        Projects::default(),
    );
    assert!(all.all()[0].validation_errors.is_empty(), "{expression}");
    let counts = if is_an_edit {
        Counts::AddedByEdit
    } else {
        Counts::AddedByRepair
    };
    let subject = || (after.clone(), counts(before.clone()));
    let evaluation = all
        .in_force("1", &projects)
        .evaluation(kind(kind_name), subject);
    !evaluation.unwrap().run().is_empty()
}

#[test]
fn a_write_is_refused_only_for_a_violation_that_it_adds() {
    let widget = |domains: &[&str]| json!({"accessSettings": {"allowlistedDomains": domains}});
    let before = widget(&["a.in", "b.in", "x.out"]);
    for form in [
        "LIST.all(d, d.endsWith('.in'))",
        "!LIST.exists(d, !d.matches('in$'))",
        "size(LIST.filter(d, d.endsWith('.out'))) == 0",
        "LIST.exists(d, d.endsWith('.out')) == false",
        "!has(LIST) || LIST.map(d, d.split('.')[1]).all(end, end == 'in')",
        "has(LIST) ? ['x.out', 'y.out'].all(d, !(d in LIST)) : true",
    ] {
        let expression = form.replace("LIST", "resource.accessSettings.allowlistedDomains");
        let refuses =
            |after| is_refused("WidgetConfig", &expression, &before, &widget(after), true);
        assert!(!refuses(&["a.in", "x.out"]), "{form}");
        assert!(!refuses(&["c.in", "a.in", "b.in", "x.out"]), "{form}");
        assert!(refuses(&["a.in", "b.in", "x.out", "y.out"]), "{form}");
    }
    let both = "has(resource.aclEnabled) && size(resource.displayName) < 3";
    let refuses = |name| {
        is_refused(
            "DataStore",
            both,
            &json!({"displayName": "a"}),
            &json!({"displayName": name}),
            true,
        )
    };
    assert_eq!([refuses("b"), refuses("long")], [false, true]);
}

#[test]
fn a_forbidden_role_may_lose_members_and_gain_none() {
    let grant = |members: &[&str]| json!({"role": "roles/admin", "members": members});
    let refuses = |before, after| {
        is_refused(
            "IamGrant",
            "resource.role != 'roles/admin'",
            &grant(before),
            &grant(after),
            true,
        )
    };
    assert!(refuses(&[], &["user:a"]));
    assert!(refuses(&["user:a"], &["user:a", "user:b"]));
    assert!(!refuses(&["user:a", "user:b"], &["user:a"]));
}

#[test]
fn a_rule_that_can_not_be_evaluated_stops_an_edit_but_no_unrelated_repair() {
    let (before, after) = (json!({"displayName": "a"}), json!({"displayName": "b"}));
    let refuses = |is_an_edit| {
        is_refused(
            "Assistant",
            "resource.description != 'x'",
            &before,
            &after,
            is_an_edit,
        )
    };
    assert_eq!([refuses(true), refuses(false)], [true, false]);
}
