use proptest::prelude::*;
use proptest::sample::Index;

use super::*;

const CORPUS: &str = include_str!("../cel/corpus.txt");

/// "true", "false", "error: ..." or "refused: ...".
fn answer(kind_name: &str, expression: &str, resource: &Value) -> String {
    let guardrail = Arc::new(guardrail("g", rule(kind_name, expression)));
    if let Some(error) = guardrail.validation_errors.first() {
        return format!("refused: {}", error.message);
    }
    let projects = Projects::default();
    match Policy::of(&guardrail, &projects)
        .violations(kind(kind_name), "global", resource)
        .first()
    {
        None => "true".into(),
        Some(violation) if violation.is_unclear => format!("error: {}", violation.message),
        Some(_) => "false".into(),
    }
}

fn corpus() -> impl Iterator<Item = (&'static str, &'static str)> {
    CORPUS
        .lines()
        .filter(|line| !line.starts_with('#'))
        .filter_map(|line| line.split_once(' '))
}

fn corpus_resource() -> Value {
    serde_json::from_str(include_str!("../cel/corpus.json")).unwrap()
}

#[test]
fn the_corpus_has_the_answers_of_the_api_server() {
    let answers =
        corpus().map(|(expected, it)| (it, expected, answer("Assistant", it, &corpus_resource())));
    let wrong: Vec<_> = answers
        .filter(|(_, expected, found)| !found.starts_with(expected))
        .collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

proptest! {
    #[test]
    fn brackets_change_the_answer_of_no_splice_of_two_rules(one: Index, other: Index, cut in 0..80usize) {
        let all: Vec<_> = corpus().map(|(_, expression)| expression.chars()).collect();
        let (start, end) = (one.get(&all).clone().take(cut), other.get(&all).clone().skip(cut / 2));
        let spliced: String = start.chain(end).collect();
        let found = answer("Assistant", &spliced, &corpus_resource());
        if !found.starts_with("refused") {
            prop_assert_eq!(found, answer("Assistant", &format!("({spliced}\n)"), &corpus_resource()));
        }
    }
}

#[test]
fn a_rule_sees_what_google_would_hold() {
    let key = "projects/1/locations/us/keyRings/r/cryptoKeys/k";
    for (kind, expression, resource) in [
        (
            "DataStore",
            "!has(resource.aclEnabled)",
            json!({"aclEnabled": false}),
        ),
        (
            "DataStore",
            "!has(resource.kmsKeyName)",
            json!({"kmsKeyName": ""}),
        ),
        (
            "DataStore",
            "!has(resource.solutionTypes)",
            json!({"solutionTypes": []}),
        ),
        (
            "DataStore",
            "has(resource.cmekConfig.kmsKey)",
            json!({"kmsKeyName": key}),
        ),
        (
            "DataStore",
            "has(resource.kmsKeyName)",
            json!({"cmekConfig": {"kmsKey": key}}),
        ),
        (
            "DataStore",
            "has(resource.documentProcessingConfig.defaultParsingConfig.layoutParsingConfig)",
            json!({"documentProcessingConfig": {"defaultParsingConfig": {"layoutParsingConfig": {}}}}),
        ),
        (
            "DataStore",
            "dyn(resource).newer.isOn && !has(dyn(resource).newer.count)",
            json!({"newer": {"is_on": true, "count": 0}}),
        ),
        (
            "Assistant",
            "!has(resource.webGroundingType)",
            json!({"webGroundingType": "WEB_GROUNDING_TYPE_UNSPECIFIED"}),
        ),
        (
            "Assistant",
            "!has(resource.customerPolicy)",
            json!({"customerPolicy": {"modelArmorConfig": {"responseTemplate": ""}}}),
        ),
        (
            "Assistant",
            "!has(resource.customerPolicy.bannedPhrases[0].ignoreDiacritics)",
            json!({"customerPolicy": {"bannedPhrases": [{"phrase": "a", "ignoreDiacritics": false}]}}),
        ),
        ("Assistant", "resource.knowledgeCatalogEnabled", json!({})),
        (
            "Assistant",
            "!resource.knowledgeCatalogEnabled",
            json!({"knowledgeCatalogEnabled": false}),
        ),
        (
            "WidgetConfig",
            "!has(resource.accessSettings.allowPublicAccess)",
            json!({}),
        ),
        (
            "ModelArmorTemplate",
            "resource.labels.a_b == ''",
            json!({"labels": {"a_b": ""}}),
        ),
        (
            "Control",
            "resource.boostAction.fixedBoost / 2.0 == 0.5",
            json!({"boostAction": {"fixedBoost": 1}}),
        ),
        (
            "Schema",
            "resource.jsonSchema.contains('salary')",
            json!({"structSchema": {"salary": false}}),
        ),
        (
            "Schema",
            "has(resource.structSchema.salary)",
            json!({"jsonSchema": "{\"salary\": false}"}),
        ),
        (
            "IamGrant",
            "resource.members == ['user:ada@example.com']",
            json!({"members": ["user:Ada@Example.com"]}),
        ),
        (
            "DataConnector",
            "resource.state == 'ACTIVE'",
            json!({"state": "ACTIVE"}),
        ),
        (
            "DataConnector",
            "[dyn(resource)].all(it, !has(it.params) && !has(it.jsonParams))",
            json!({"params": {"a": "b"}, "jsonParams": "c"}),
        ),
        (
            "AiModeEngine",
            "size(resource.engineConfig.answerAgent.frames) == 1",
            json!({"engineConfig": {"answerAgent": {"frames": [{}]}}}),
        ),
    ] {
        assert_eq!(answer(kind, expression, &resource), "true", "{expression}");
    }
}

#[test]
fn a_deprecated_field_gets_round_no_rule() {
    let tools = "!has(resource.enabledTools) || resource.enabledTools.all(c, resource.enabledTools[c].toolInfo.all(t, t.toolName != 'send'))";
    let prompt = "!resource.?generationConfig.systemInstruction.additionalSystemInstruction.orValue('').contains('joke')";
    for (kind, expression, resource) in [
        (
            "Assistant",
            &*format!("resource.webGroundingType == '{OFF}'"),
            json!({"webGroundingType": OFF, "googleSearchGroundingEnabled": true}),
        ),
        (
            "Assistant",
            tools,
            json!({"enabledActions": {"mail": {"actionInfo": [{"actionName": "send"}]}}}),
        ),
        (
            "Assistant",
            prompt,
            json!({"styleAndFormattingInstructions": "Tell a joke."}),
        ),
        (
            "WidgetConfig",
            "!has(resource.accessSettings.allowPublicAccess)",
            json!({"allowPublicAccess": true}),
        ),
        (
            "WidgetConfig",
            "resource.accessSettings.allowlistedDomains == ['a.com']",
            json!({"allowlistedDomains": ["b.com"], "accessSettings": {"allowlistedDomains": ["a.com"]}}),
        ),
        (
            "DataConnector",
            "!has(resource.identityScheduleConfig.refreshInterval)",
            json!({"identityRefreshInterval": "60s"}),
        ),
        (
            "WidgetConfig",
            "has(resource.uiSettings.enableSafeSearch)",
            json!({"enableSafeSearch": true}),
        ),
    ] {
        assert_eq!(answer(kind, expression, &resource), "false", "{expression}");
    }
}

#[test]
fn a_typo_is_refused_with_its_fix() {
    let deep = format!("{}true{}", "(".repeat(1000), ")".repeat(1000));
    let long = format!("{}1 == 1000", "1+".repeat(999));
    for (kind, expression, words) in [
        (
            "DataStore",
            "!has(resource.aclEnable)",
            "did you mean aclEnabled?",
        ),
        (
            "DataStore",
            "!has(resource.cmekConfig.kmsKy)",
            "did you mean kmsKey?",
        ),
        ("DataStore", "!has(resource.project)", "no field project"),
        (
            "DataStore",
            "!has(resource.identityMappingStoreRef)",
            "did you mean identityMappingStore?",
        ),
        (
            "DataStore",
            "resource.aclEnabled != 'false'",
            "!= doesn't take (bool, string)",
        ),
        (
            "DataStore",
            "!('SOLUTION_TYPE_CHATT' in resource.solutionTypes)",
            "did you mean SOLUTION_TYPE_CHAT?",
        ),
        (
            "WidgetConfig",
            "!resource.?accessSettings.?allowPublicAcess.orValue(false)",
            "did you mean allowPublicAccess?",
        ),
        (
            "Assistant",
            "resource.customerPolicy.bannedPhrases.filter(p, true).all(p, has(p.phrases))",
            "did you mean phrase?",
        ),
        (
            "Assistant",
            "resource.?webGroundingType.orValue('') != 'WEB_GROUNDING_TYPE_GOGLE_SEARCH'",
            ON,
        ),
        (
            "Assistant",
            "resource.displayName.startswith('a')",
            "did you mean .startsWith?",
        ),
        (
            "Assistant",
            "resource.displayName ==",
            "at column 24, a value is missing",
        ),
        (
            "Assistant",
            "resource.displayName.matches('(')",
            "the pattern is not valid (unclosed group)",
        ),
        (
            "Assistant",
            r"resource.displayName.matches(r'\pL{100}')",
            "over 2 MB",
        ),
        ("Assistant", &deep, "levels deep"),
        ("Assistant", &long, "more than 100 operations"),
        (
            "DataConnector",
            "!has(resource.params.instance_uri)",
            "params may hold secrets",
        ),
        (
            "DataConnector",
            "!has(dyn(resource).jsonParams)",
            "jsonParams may hold secrets",
        ),
        (
            "DataConnector",
            "resource.entities.all(it, !has(it.params))",
            "params may hold secrets",
        ),
    ] {
        let found = answer(kind, expression, &json!({}));
        assert!(
            found.starts_with("refused") && found.contains(words),
            "{expression}: {found}"
        );
    }
}

#[test]
fn an_invalid_rule_holds_up_its_own_kind_if_it_is_enforced() {
    let mut audited = rule("DataStore", "(");
    audited["action"] = json!("Audit");
    let (all, projects) = (
        guardrails(&[rule("Agent", "("), audited]),
        Projects::default(),
    );
    let held_up = |project, name| {
        all.in_force(project, &projects)
            .invalid_parts(kind(name))
            .len()
    };
    assert_eq!(
        [
            held_up("1", "Agent"),
            held_up("2", "Agent"),
            held_up("1", "DataStore")
        ],
        [1, 0, 0]
    );
}

#[test]
fn a_costly_rule_is_stopped_and_an_ordinary_one_is_not() {
    let phrases = vec![json!({"phrase": "a phrase of usual length"}); 2000];
    let resource =
        json!({"description": "x".repeat(500_000), "customerPolicy": {"bannedPhrases": phrases}});
    let each = "resource.customerPolicy.bannedPhrases.all";
    let ordinary =
        format!("{each}(it, size(it.phrase) > 3) && !resource.description.matches('(?i)password')");
    assert_eq!(answer("Assistant", &ordinary, &resource), "true");
    for costly in [
        format!("{each}(a, {each}(b, {each}(c, true))) || true"),
        format!("size(['aa']{}) > 0", ".map(x, x + x)".repeat(40)),
        format!("size([1]{}) > 0", ".map(x, [x, x])".repeat(40)),
        "resource.description.replace('x', resource.description) != ''".into(),
        "resource.description.matches('(x?){500}y')".into(),
    ] {
        let found = answer("Assistant", &costly, &resource);
        assert!(
            found.contains("more than 500000 steps"),
            "{costly}: {found}"
        );
    }
    let many = vec![json!({"kind": "Assistant", "expression": ordinary}); 100];
    let (all, projects) = (guardrails(&[json!({"rules": many})]), Projects::default());
    let violations =
        all.in_force("1", &projects)
            .violations(kind("Assistant"), "global", &resource);
    assert!(violations[0].message.contains("steps together"));
}

#[test]
fn a_rule_that_looks_for_a_value_that_it_can_never_see_is_refused() {
    let lower_case = "so write user:eve@example.org";
    for (expression, words) in [
        ("!('user:Eve@Example.org' in resource.members)", lower_case),
        (
            "resource.members.all(m, m != 'user:Eve@example.org')",
            lower_case,
        ),
        (
            "!sets.intersects(resource.members, ['user:EVE@example.org'])",
            lower_case,
        ),
        (
            "!resource.?members.orValue([]).exists(m, m in ['user:Eve@example.org'])",
            lower_case,
        ),
        (
            "!resource.members.exists(m, m.endsWith('@Example.org'))",
            "so write @example.org",
        ),
        (
            r"!resource.members.exists(m, m.matches('^user:.*@Example\\.org$'))",
            "so write @example.org",
        ),
        (
            "!resource.members.exists(m, m.matches('@(Example|other)'))",
            "so write example",
        ),
        (
            "!resource.members.exists(m, m.matches('^domain:Example'))",
            "so write example",
        ),
        (
            "!resource.members.exists(m, m.startsWith('deleted:'))",
            "leave that out",
        ),
    ] {
        let found = answer("IamGrant", expression, &json!({}));
        assert!(
            found.starts_with("refused") && found.contains(words),
            "{expression}: {found}"
        );
    }
    let seat = "!('Eve@Example.org' in resource.users)";
    assert!(answer("LicenseAssignment", seat, &json!({})).contains("so write eve@example.org"));
    let chat = "!sets.intersects(resource.?solutionTypes.orValue([]), ['SOLUTION_TYPE_CHATT'])";
    assert!(answer("DataStore", chat, &json!({})).contains("did you mean SOLUTION_TYPE_CHAT?"));

    let pool = "principal://iam.googleapis.com/locations/global/workforcePools/p/subject/Ada@x.org";
    let members = json!({"members": ["allUsers", "serviceAccount:Bot@x.org", pool]});
    for test in [
        "== 'allUsers'",
        ".startsWith('serviceAccount:')",
        ".endsWith('/Ada@x.org')",
        ".endsWith('bot@x.org')",
        ".matches('^serviceAccount:.*@x')",
        ".matches('(?i)BOT@X')",
        ".matches('^all(Users|AuthenticatedUsers)$')",
        ".matches('^principal:.*Ada@')",
    ] {
        let expression = format!("resource.members.exists_one(m, m{test})");
        assert_eq!(answer("IamGrant", &expression, &members), "true", "{test}");
    }
}

#[test]
fn a_violation_is_a_whole_sentence() {
    for message in ["Ask us", "Ask us.", "Ask us.\n"] {
        let shown = Violation::new("g", "rules[0]", message).to_string();
        assert_eq!(shown, "Guardrail g, rules[0]: Ask us.");
    }
}
