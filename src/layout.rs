//! Keeps each top-level module to the imports that `docs/concepts/architecture.md` allows it.

use regex::Regex;
use walkdir::WalkDir;

const MAY_IMPORT: [(&str, &[&str]); 7] = [
    ("model", &[]),
    ("reconcile", &["model"]),
    ("google", &["model"]),
    ("cluster", &["model", "reconcile"]),
    ("operator", &["model", "reconcile", "google", "cluster"]),
    (
        "cli",
        &["model", "reconcile", "google", "cluster", "emulator"],
    ),
    ("emulator", &[]),
];
const PURE: [&str; 2] = ["model", "reconcile"];

/// What a file may not have, by its path below `src/`.
fn forbidden_in(path: &str, code: &str) -> Vec<String> {
    let module = path.split('/').next().unwrap();
    let Some((_, allowed)) = MAY_IMPORT.iter().find(|(name, _)| *name == module) else {
        return vec!["a top-level module that the table lacks".into()];
    };
    // A path may leave its module through `crate::`, or through as many `super::` as the file is deep.
    let depth = path.trim_end_matches("/mod.rs").split('/').count();
    let imports = Regex::new(&format!(
        r"(?m-u)(?:\bcrate::|^use (?:super::){{{depth}}})(\w+|\{{)"
    ))
    .unwrap();
    let is_allowed = |import: &str| {
        import == module
            || allowed.contains(&import)
            || (path, import) == ("cli/run.rs", "operator")
    };
    let imports = imports
        .captures_iter(code)
        .filter(|found| !is_allowed(&found[1]));
    let mut forbidden: Vec<String> = imports.map(|found| found[0].into()).collect();
    if PURE.contains(&module) {
        let impure =
            Regex::new(r"(?-u:\b(tokio|reqwest|Client|Instant|SystemTime)\b)[^ ]|::now\(").unwrap();
        let lines = code
            .lines()
            .filter(|line| !line.trim_start().starts_with("//"));
        forbidden.extend(lines.filter_map(|line| Some(impure.find(line)?.as_str().into())));
    }
    forbidden
}

#[test]
fn each_module_imports_only_what_it_may() {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/src/");
    let mut found = Vec::new();
    for entry in WalkDir::new(source).min_depth(2) {
        let file = entry.unwrap().into_path();
        if file.extension().is_some_and(|extension| extension == "rs") {
            let path = file.strip_prefix(source).unwrap().to_str().unwrap();
            let code = std::fs::read_to_string(&file).unwrap();
            found.extend(
                forbidden_in(path, &code)
                    .iter()
                    .map(|it| format!("{path} has {it}")),
            );
        }
    }
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn a_forbidden_import_is_noticed() {
    for (path, code) in [
        ("model/json.rs", "use crate::google::Client;"),
        ("model/json.rs", "use super::super::google;"),
        ("google/mod.rs", "use crate::{model, reconcile};"),
        ("cli/ask.rs", "crate::operator::run()"),
        ("reconcile/mod.rs", "let now = Timestamp::now();"),
        ("reconcile/mod.rs", "use kube::{Api, Client};"),
        ("tools/mod.rs", ""),
    ] {
        assert!(!forbidden_in(path, code).is_empty(), "{path}: {code}");
    }
}
