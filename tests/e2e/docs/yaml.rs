//! Each YAML block of the manual is taken by the API server, through kubectl, and by `deop validate`.
//!
//! A fragment keeps its own text, since how that is parsed is the point. What it lacks is taken from an example.

use std::path::Path;

use super::{blocks, files};
use crate::world::*;

fn parse(yaml: &str) -> Result<Vec<Value>, String> {
    serde_saphyr::from_multiple(yaml).map_err(|error| error.to_string())
}

fn succeed(output: Output) -> Result<String, String> {
    match output.code {
        0 => Ok(output.out),
        _ => Err(output.err + &output.out),
    }
}

fn apply(manifests: &str) -> Result<(), String> {
    // A server-side apply refuses unknown fields by itself.
    let dry_run = [
        "apply",
        "--server-side",
        "--dry-run=server",
        "--validate=false",
        "-f",
        "-",
    ];
    // This is the quicker of the two, and most examples that don't fit a fragment end here.
    succeed(run(deop().args(["validate", "-f", "-"]), manifests))?;
    succeed(SHARED.kubectl(&dry_run, manifests)).map(drop)
}

fn keys(value: &Value) -> impl Iterator<Item = &String> {
    value.as_object().into_iter().flat_map(|map| map.keys())
}

/// The members of `example` that `fragment` lacks, as lines of YAML.
fn lacking(example: &Value, fragment: &Value, indent: &str) -> String {
    let absent = keys(example).filter(|key| fragment.get(key).is_none());
    absent
        .map(|key| format!("{indent}{key}: {}\n", example[key]))
        .collect()
}

/// `fragment` has some of an object's top-level fields.
fn completed(yaml: &str, fragment: &Value, example: &Value) -> String {
    let mut whole = format!("\n{yaml}");
    for part in ["metadata", "spec"] {
        let heading = format!("\n{part}:\n");
        let lines = lacking(&example[part], &fragment[part], "  ");
        whole = whole.replacen(&heading, &format!("{heading}{lines}"), 1);
    }
    lacking(example, fragment, "") + &whole
}

fn has_fields(example: &Value, spec: &Value) -> bool {
    let kind = text(&example["kind"]).to_lowercase();
    let file = root().join(format!("schemas/{kind}_v1alpha1.json"));
    let schema: Value = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    keys(spec).all(|key| schema["properties"]["spec"]["properties"][key].is_object())
}

/// It must fit one of the examples whose kind has its fields.
fn apply_fragment(yaml: &str, fragment: &Value, examples: &[Value]) -> Result<(), String> {
    let fits = |example: &&Value| {
        let kind = fragment.get("kind");
        kind.is_none_or(|kind| *kind == example["kind"]) && has_fields(example, &fragment["spec"])
    };
    let mut first_error = None;
    for example in examples.iter().filter(fits) {
        match apply(&completed(yaml, fragment, example)) {
            Ok(()) => return Ok(()),
            Err(error) => first_error.get_or_insert(error),
        };
    }
    Err(first_error.unwrap_or("no object in examples/ is of a kind with these fields".into()))
}

/// It takes the place of the example's own file.
fn apply_kustomization(yaml: &str, fragment: &Value) -> Result<(), String> {
    let folder = scratch();
    let mut copy = command("cp");
    copy.args(["-R", "examples", "integrations"]);
    succeed(run(copy.arg(folder.path()), ""))?;
    let base = folder.path().join("examples/kustomize/base");
    let resources = lacking(&json!({"resources": ["app.yaml"]}), fragment, "");
    write(&base, "kustomization.yaml", resources + yaml);
    apply(&succeed(run(
        command("kustomize").arg("build").arg(base),
        "",
    ))?)
}

fn chart_with_values(values: &Value) -> Option<std::path::PathBuf> {
    let charts = std::fs::read_dir(root().join("charts")).unwrap();
    charts.map(|chart| chart.unwrap().path()).find(|chart| {
        let defaults = std::fs::read_to_string(chart.join("values.yaml")).unwrap();
        let defaults = parse(&defaults).unwrap().remove(0);
        keys(values).all(|key| defaults.get(key).is_some())
    })
}

fn render(chart: &Path, values: &str) -> Result<(), String> {
    let mut helm = command("helm");
    helm.args(["template", "-f", "-"]).arg(chart);
    succeed(run(&mut helm, values)).map(drop)
}

fn check_document(yaml: &str, examples: &[Value]) -> Result<(), String> {
    let value = parse(yaml)?.pop().unwrap_or_default();
    let has_any = |names: &[&str]| names.iter().any(|name| value.get(name).is_some());
    if has_any(&["components", "configMapGenerator"]) || value["resources"].is_array() {
        apply_kustomization(yaml, &value)
    } else if has_any(&["apiVersion"]) {
        apply(yaml)
    } else if has_any(&["kind", "metadata", "spec"]) {
        apply_fragment(yaml, &value, examples)
    } else {
        let indented: String = yaml.lines().map(|line| format!("  {line}\n")).collect();
        let fragment = json!({"spec": value});
        apply_fragment(&format!("spec:\n{indented}"), &fragment, examples)
            .or_else(|error| render(&chart_with_values(&value).ok_or(error)?, yaml))
    }
}

fn check(block: &str, examples: &[Value]) -> Result<(), String> {
    let mut documents = block.split("\n---\n");
    documents.try_for_each(|yaml| check_document(&format!("{}\n", yaml.trim_end()), examples))
}

fn examples() -> Vec<Value> {
    let texts = files("examples", "yaml").into_iter().map(|(_, text)| text);
    let mut objects: Vec<_> = texts.flat_map(|text| parse(&text).unwrap()).collect();
    objects.retain(|object| object["apiVersion"] == API_VERSION);
    objects
}

#[test]
fn every_yaml_block_of_the_manual_applies_and_validates() {
    let (examples, blocks) = (examples(), blocks("yaml"));
    assert!(blocks.len() > 5);
    let mut failures = String::new();
    for block in blocks {
        if let Err(error) = check(&block.text, &examples) {
            failures += &format!("{}: {error}\n", block.place);
        }
    }
    assert!(failures.is_empty(), "{failures}");
}

#[test]
fn a_wrong_block_is_noticed() {
    let examples = examples();
    let follow_up = |text: &str| {
        format!("spec:\n  verify:\n    checks: [{{name: a, query: b, followUps: [{text}]}}]\n")
    };
    assert_eq!(check(&follow_up("'And in Spain?'"), &examples), Ok(()));
    assert_eq!(check("replicaCount: 3\n", &examples), Ok(()));
    for wrong in [
        &follow_up("And in Spain?"),
        "generationConfig: {defaultLanguages: en}\n",
        "spec:\n  displayNames: x\n",
        "metadata:\n  annotations: {wave: 1}\n",
        "replicaCount: many\n",
    ] {
        assert!(check(wrong, &examples).is_err(), "{wrong}");
    }
}
