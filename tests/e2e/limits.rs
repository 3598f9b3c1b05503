//! Input that would take too much memory or time is refused, whichever command reads it.

use crate::world::*;

/// With 2 GB of address space, as on a small CI runner.
fn refusal(args: &[&str], input: &str) -> String {
    let mut shell = command("sh");
    shell.args([
        "-c",
        r#"ulimit -v 2000000 && exec "$@""#,
        "sh",
        env!("CARGO_BIN_EXE_deop"),
    ]);
    shell.env("DEOP_ENDPOINT", "http://127.0.0.1:1");
    let output = run(shell.args(args), input).expect(1);
    output.out + &output.err
}

fn zeros(count: usize) -> String {
    format!("[{}0]", "0,".repeat(count - 1))
}

#[test]
fn aliases_are_bounded_over_all_documents() {
    let mut document =
        String::from("---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\nl0: &l0 x\n");
    for level in 1..=5 {
        let aliases = vec![format!("*l{}", level - 1); 9].join(", ");
        document += &format!("l{level}: &l{level} [{aliases}]\n");
    }
    for command in ["validate", "plan"] {
        assert_has(
            &refusal(&[command, "-f", "-"], &document.repeat(1000)),
            &["added by aliases in the whole input"],
        );
    }
}

#[test]
fn a_huge_array_is_refused_before_it_is_built() {
    let input = format!(r#"{{"version": 4, "resources": {}}}"#, zeros(25_000_000));
    for args in [["validate", "-f", "-"], ["export", "--from-terraform", "-"]] {
        assert_has(
            &refusal(&args, &input),
            &["limit of 4000000 keys and values"],
        );
    }
}

#[test]
fn values_are_bounded_over_all_documents() {
    let document = format!(
        r#"{{"apiVersion": "v1", "kind": "ConfigMap", "data": {}}}"#,
        zeros(100_000)
    );
    let said = refusal(
        &["validate", "-f", "-"],
        &format!("{document}\n").repeat(50),
    );
    assert_has(&said, &["<stdin>:40: error", "the rest was not read"]);
}

fn names(count: usize) -> impl Iterator<Item = String> {
    (0..count).map(|index| format!("k{index}"))
}

fn keys(count: usize) -> Value {
    names(count).map(|name| (name, json!(1))).collect()
}

fn config_map(text: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "big"}, "data": {"text": text}})
}

fn from_the_config_map() -> Value {
    json!({"configMapKeyRef": {"name": "big", "key": "text"}})
}

fn frames(count: usize) -> Value {
    let frame = |name| json!({"verticalIntent": name, "initialPrompt": {"instructionsFrom": from_the_config_map()}});
    json!({"answerAgent": {"frames": names(count).map(frame).collect::<Value>()}})
}

/// The last object is over a limit. Every command says so, and the operator does too, with no write.
fn assert_refused_everywhere(w: &World, objects: &[Value], words: &str) {
    let input: String = objects.iter().map(|it| format!("{it}\n")).collect();
    for command in ["validate", "plan", "verify"] {
        let said = w.deop(&[command, "-f", "-"], &input).expect(1);
        assert_has(&(said.out + &said.err), &[words]);
    }
    for object in objects {
        w.cluster.try_apply(&w.namespace, object).unwrap();
    }
    let last = objects.last().unwrap();
    w.wait_for(
        text(&last["kind"]),
        text(&last["metadata"]["name"]),
        "Invalid",
        words,
    );
    let calls = w.google.take();
    assert!(
        calls.iter().all(|call| call["method"] == "GET"),
        "{calls:?}"
    );
}

/// Without the calls that set it up.
fn quiet_world() -> World {
    let w = World::new();
    w.google.take();
    w
}

#[test]
fn costly_patterns_are_refused() {
    let check =
        |name| json!({"name": name, "query": "q", "expect": {"matches": vec![r"\w{150}"; 50]}});
    let spec =
        json!({"engine": "app", "verify": {"checks": names(20).map(check).collect::<Value>()}});
    let words = "matches[26]: takes the object's patterns over the limit of 200 MB";
    assert_refused_everywhere(&quiet_world(), &[object("Assistant", "a", spec)], words);
}

#[test]
fn each_use_of_a_config_map_counts_toward_the_limit_on_text() {
    let w = quiet_world();
    let objects = [
        config_map(&"x".repeat(1_000_000)),
        object("AiModeEngine", "e", frames(40)),
    ];
    let words = "frames[4].initialPrompt.instructionsFrom: ConfigMap big takes the object over the limit of 4 MiB";
    assert_refused_everywhere(&w, &objects, words);
    w.sync("AiModeEngine", "e", frames(1));
}

#[test]
fn long_lists_and_large_maps_are_refused() {
    let w = quiet_world();
    for (name, spec, words) in [
        (
            "list",
            json!({"dataStoreIds": names(10_001).collect::<Value>()}),
            "spec.dataStoreIds: has 10001 items, which is over the limit of 10000",
        ),
        (
            "map",
            json!({"extraFields": {"a": keys(3_000), "b": keys(3_000)}}),
            "spec.extraFields.b: takes the spec over the limit of 5000 keys",
        ),
        (
            "path",
            json!({"extraFields": {"a": {"k".repeat(600): {"k".repeat(600): 1}}}}),
            "whose path is over the limit of 1024 bytes",
        ),
    ] {
        assert_refused_everywhere(&w, &[object("AiModeEngine", name, spec)], words);
    }
}

#[test]
fn a_schema_may_fill_a_config_map_but_not_with_any_number_of_values() {
    let w = World::new();
    w.data_store("d", json!({}));
    w.google.take();
    let spec = json!({"dataStore": "d", "jsonSchemaFrom": from_the_config_map()});
    let dense = format!(r#"{{"enum": {}}}"#, zeros(300_000));
    let objects = [config_map(&dense), object("Schema", "s", spec)];
    assert_refused_everywhere(&w, &objects, "over the limit of 250000 keys and values");

    let field = |name| {
        (
            name,
            json!({"type": "string", "description": "d".repeat(950)}),
        )
    };
    let schema =
        json!({"type": "object", "properties": names(1_000).map(field).collect::<Value>()});
    w.put_text("ConfigMap", "big", json!({"text": schema.to_string()}));
    w.wait("Schema", "s", "Synced");
}

#[test]
fn a_long_name_counts_for_each_field_below_it() {
    let fields: Value = names(2_000).map(|name| (name, json!({}))).collect();
    let schema = json!({"properties": {"k".repeat(900): {"properties": fields}}});
    for form in [
        json!({"jsonSchema": schema.to_string()}),
        json!({"structSchema": schema}),
    ] {
        let schema = object("Schema", "s", with(form, json!({"dataStore": "d"})));
        assert_refused_everywhere(
            &quiet_world(),
            &[schema],
            "paths together are over the limit of 1 MiB",
        );
    }
}

#[test]
fn a_report_is_short_however_many_faults_there_are() {
    let one_object = object("Assistant", "a", with(keys(80_000), json!({"engine": "e"})));
    for (input, words) in [
        (one_object.to_string(), "has more errors than the 50"),
        ("{}\n".repeat(5_000), "has 4000 more errors"),
    ] {
        for command in ["validate", "plan"] {
            for format in ["text", "json"] {
                let said = refusal(&[command, "-f", "-", "-o", format], &input);
                assert!(said.len() < 300_000, "{command} {format}: {}", said.len());
                assert_has(&said, &[words]);
            }
        }
    }
}
