//! Reading manifests as people really save them.

use crate::world::*;

const HEAD: &str = "apiVersion: discoveryengine.deop.dev/v1alpha1\nkind: AiModeEngine\n";

fn clean() -> String {
    let spec = "spec:\n  project: acme\n  displayName: Café\n  commonConfig:\n    companyName: |\n      One\n      Two\n";
    format!("{HEAD}metadata:\n  name: a\n{spec}---\n{HEAD}metadata:\n  name: b\n{spec}")
}

#[test]
fn every_form_that_kubectl_reads_gives_the_same_plan() {
    let w = World::idle();
    let spec = json!({"displayName": "Café", "commonConfig": {"companyName": "One\nTwo\n"}});
    let [a, b] = ["a", "b"].map(|name| object("AiModeEngine", name, spec.clone()));
    let other_kinds = "# only a comment\n---\n---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\n--- # next\n";
    let merged = format!(
        "apiVersion: v1\nkind: List\nitems:\n- &a {a}\n- metadata: {{name: overridden}}\n  <<: [{{metadata: {{name: b}}}}, *a]\n"
    );
    let forms: Vec<Vec<u8>> = vec![
        format!("\u{feff}{}", clean().replace('\n', "\r\n")).into(),
        format!("\u{feff}{}", clean())
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect(),
        format!("---\n{other_kinds}{}...\n---\n", clean()).into(),
        clean().replace("---\n", "---\n\u{feff}").into(),
        format!("{a:#}\n{b}")
            .replace("  ", "\t")
            .replace('é', "\\u00e9")
            .into(),
        json!({"apiVersion": "v1", "kind": "List", "items": [a, b]})
            .to_string()
            .into(),
        merged.into(),
    ];
    let plan = |input: &[u8]| {
        run(
            &mut w.deop_command(&["plan", "-f", "-", "-o", "json"]),
            input,
        )
        .expect(2)
        .json()["objects"]
            .clone()
    };
    let expected = plan(clean().as_bytes());
    for form in forms {
        let shown = String::from_utf8_lossy(&form);
        assert_eq!(plan(&form), expected, "{shown}");
        let by_kubectl = run(
            w.cluster
                .tool("kubectl")
                .args(["create", "--dry-run=client", "-o", "json", "-f", "-"]),
            &form,
        )
        .expect(0);
        assert_eq!(plan(by_kubectl.out.as_bytes()), expected, "{shown}");
    }
}

/// Each is the value of one field. YAML 1.2 and kubectl's parser differ on most of them.
const SPELLINGS: &[&str] = &[
    "[tRUE, nO, yes, OFF, nULL, ~, 0X1F, 0O17, 0o17, 017, 0B11, 1_, 1_0.5, 1e400, 12:30, 2026-01-01, ._5, inf]",
    r#"["And in Spain?", a:b, http://a/b, -, "\\/", "Hi!, you", !foo 1, !!str 1]"#,
    r#"{"<<": {a: 1}, tRUE: 1, no: 2}"#,
    "Hi!, and in Spain?",
    "[?a]",
    "[a]#comment",
    "[\n\ta]",
    "\"a \u{2028} b\u{85}c\"",
    "|\n      no line break at the end",
    "[And in Spain?]",
    "{a: http://a/b?c=d}",
    "[::1]",
    "{~: a}",
    "{{name}}",
    "{a\n      b: c}",
    r#""\/""#,
    r#""\ud83d\ude00""#,
    "[&a.b 1]",
    "[&a [{b: 1}], {<<: *a}]",
    "!!null a",
    ".inf",
    "\n      -\ta",
    "a\n\t\n    z: b",
    "|\n      \ta",
    "|\n      a\u{2028}b",
    "a\n--- b",
];

#[test]
fn yaml_is_read_or_refused_as_kubectl_does() {
    let w = World::idle();
    for spelling in SPELLINGS {
        let document = format!(
            "{HEAD}metadata: {{name: a}}\nspec:\n  project: acme\n  extraFields:\n    x: {spelling}"
        );
        let theirs = w.kubectl(
            &["create", "--dry-run=client", "-o", "json", "-f", "-"],
            &document,
        );
        if theirs.code == 0 {
            let plan = w
                .deop(&["plan", "-f", "-", "-o", "json"], &document)
                .expect(2)
                .json();
            let sent = &plan["objects"][0]["requests"][0]["body"]["x"];
            assert_eq!(
                *sent,
                theirs.json()["spec"]["extraFields"]["x"],
                "{spelling}"
            );
        } else {
            let ours = run(deop().args(["validate", "-f", "-"]), &document);
            assert_eq!(ours.code, 1, "{spelling}: {}", theirs.err);
        }
    }
}

#[test]
fn every_error_is_reported_with_its_place() {
    let folder = scratch();
    write(
        folder.path(),
        "1.yaml",
        format!(
            "a: [\n---\n{HEAD}metadata:\n  name: a\nspec:\n  project: acme\n  display_name: x\n  suspend: 3\n"
        ),
    );
    write(folder.path(), "2.yml", b"\xff\xff");
    write(
        folder.path(),
        "3.yaml",
        "apiVersion: discoveryengine.deop.dev/v1\nkind: Assistant\n---\njust text\n---\nkind: Secret\ndata: {key: \"hush\n",
    );
    write(folder.path(), "notes.md", "ignored");
    write(folder.path(), "below/4.json", "{}");
    let validate = |flags: &[&str]| {
        run(
            deop()
                .current_dir(folder.path())
                .args(["validate", "-f", "."])
                .args(flags),
            "",
        )
        .expect(1)
    };
    let out = validate(&[]).out;
    assert_has(
        &out,
        &[
            "./1.yaml:1: error: is not valid YAML",
            "./1.yaml:9: error: AiModeEngine a: spec.display_name: unknown field; names are camelCase, so write displayName",
            "./1.yaml:10: error: AiModeEngine a: spec.suspend: must be a boolean",
            "./2.yml: error: is not valid UTF-8",
            "./3.yaml:1: error: apiVersion: \"discoveryengine.deop.dev/v1\" is not served",
            "not a Kubernetes object",
            "./below: warning: this folder was not read; add -R",
        ],
    );
    assert!(!out.contains("hush"));
    assert_eq!(
        items(&validate(&["-R", "-o", "json"]).json()["findings"]).len(),
        8
    );
}

#[test]
fn warnings_do_not_fail_validation() {
    let risky = json!({"engine": "e", "agentConfigs": [], "customerPolicy": {"modelArmorConfig": {"failureMode": "FAIL_OPEN"}}});
    let objects = [
        object("SearchEngine", "e", json!({})),
        object("DataStore", "d", json!({"location": "ue"})),
        object("Assistant", "a", risky),
        object("Assistant", "b", json!({"engineRef": {"name": "e"}})),
    ];
    let out = run(
        deop().args(["validate", "-f", "-"]),
        documents(&objects) + "---\napiVersion: v1\nkind: A\nkind: B\n",
    )
    .expect(0)
    .out;
    assert_has(
        &out,
        &[
            "spec.agentConfigs: is deprecated",
            "FAIL_OPEN lets",
            "as Assistant default/a does",
            "\"kind\" is given twice",
            "ue is not a known location",
            "warnings: 5",
        ],
    );
}

#[test]
fn an_empty_input_is_pointed_out() {
    assert_has(
        &run(deop().args(["validate", "-f", "-"]), "# nothing\n")
            .expect(0)
            .out,
        &["warning: holds none of deop's objects"],
    );
}

#[test]
fn ten_thousand_objects_are_read_as_documents_or_as_one_list() {
    let items: String = (0..10_000)
        .map(|n| format!("- {{<<: *first, metadata: {{name: c{n}}}}}\n"))
        .collect();
    let list = format!(
        "apiVersion: v1\nkind: List\nitems:\n- &first {}\n{items}",
        object("ProjectAccess", "first", json!({"namespaces": ["a"]}))
    );
    assert_has(
        &run(deop().args(["validate", "-f", "-"]), list)
            .expect(0)
            .out,
        &["Objects: 10001"],
    );
    let many: Vec<_> = (0..10_000)
        .map(|n| {
            object(
                "ProjectAccess",
                &format!("c{n}"),
                json!({"namespaces": ["a"]}),
            )
        })
        .collect();
    assert_has(
        &run(deop().args(["validate", "-f", "-"]), documents(&many))
            .expect(0)
            .out,
        &["Objects: 10000"],
    );
}

#[test]
fn the_examples_pass_validate_and_the_json_schemas() {
    run(deop().args(["validate", "-R", "-f", "examples"]), "").expect(0);
    let check = |object: &Value| {
        let schema = format!(
            "schemas/{}_v1alpha1.json",
            text(&object["kind"]).to_lowercase()
        );
        run(command("jsonschema").arg(schema), object.to_string()).code
    };
    let all = SHARED
        .kubectl(
            &[
                "create",
                "--dry-run=client",
                "-o",
                "json",
                "-f",
                "examples/gemini-enterprise",
                "-f",
                "examples/orders.yaml",
            ],
            "",
        )
        .out;
    for example in serde_json::Deserializer::from_str(&all)
        .into_iter::<Value>()
        .map(Result::unwrap)
        .filter(|example| example["apiVersion"] == API_VERSION)
    {
        assert_eq!(check(&example), 0, "{example}");
    }
    assert_eq!(
        check(&object("DataStore", "d", json!({"display_name": "x"}))),
        1
    );
}

#[test]
fn usage_errors_exit_with_1_and_help_has_examples() {
    run(deop().arg("plan"), "").expect(1);
    assert_has(
        &run(deop().args(["--endpoint", "ftp://x", "crds"]), "")
            .expect(1)
            .err,
        &["http:// or https://"],
    );
    assert_has(
        &run(deop().args(["emulate", "--listen", "0.0.0.0:0"]), "")
            .expect(1)
            .err,
        &["loopback"],
    );
    for name in [
        "run", "crds", "emulate", "validate", "plan", "export", "ask", "search", "sessions",
        "call", "verify",
    ] {
        assert_has(
            &run(deop().args([name, "--help"]), "").expect(0).out,
            &["Example", "--endpoint"],
        );
    }
    let script = run(deop().args(["completions", "bash"]), "").expect(0).out;
    assert_has(
        &run(&mut command("bash"), script + "\ncomplete -p deop")
            .expect(0)
            .out,
        &["-F _deop"],
    );
}

#[test]
fn changed_only_needs_a_base() {
    let output = run(deop().args(["plan", "-f", "-", "--changed-only"]), "").expect(1);
    assert_has(&output.err, &["--base"]);
}
