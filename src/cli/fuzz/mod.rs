//! What `make fuzz` runs: each parser that we wrote, with what must hold for anything that it accepts.

use crate::cli::export::terraform::TerraformState;
use crate::cli::manifest::{ManifestSet, Reader, Validator, yaml};
use crate::google::audit::AuditEntry;
use crate::google::stream::Splitter;
use crate::model::checks::csv;
use crate::model::resource::ResourceName;
use crate::reconcile::diff::Wiring;

#[cfg(feature = "fuzz")]
libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    static PARSER: std::sync::LazyLock<String> =
        std::sync::LazyLock::new(|| std::env::var("DEOP_FUZZ_PARSER").unwrap());
    run(&PARSER, data)
});

fn run(parser: &str, data: &[u8]) {
    let text = String::from_utf8_lossy(data);
    match parser {
        "names" => names(&text),
        "streams" => streams(data),
        "manifests" => manifests(&text),
        "audit" => audit(data),
        "terraform" => terraform(&text),
        "suites" => suites(&text),
        _ => panic!("no parser is called {parser}"),
    }
}

fn names(text: &str) {
    let Ok(name) = text.parse::<ResourceName>() else {
        return;
    };
    let url = reqwest::Url::parse(&format!("http://127.0.0.1/{name}")).unwrap();
    assert_eq!(url.path(), format!("/{name}"), "a name is its own URL");
    for above in name.ancestors().chain([name.parent()]) {
        assert_eq!(
            (above.project(), above.location()),
            (name.project(), name.location())
        );
    }
    assert!(text.ends_with(name.id()) && text.contains(name.collection()));
}

fn streams(data: &[u8]) {
    let mut splitter = Splitter::default();
    let elements: Result<Vec<_>, _> = data
        .iter()
        .filter_map(|byte| splitter.push(*byte).transpose())
        .collect();
    if let (Ok(elements), Ok(()), Ok(serde_json::Value::Array(whole))) =
        (elements, splitter.finish(), serde_json::from_slice(data))
    {
        assert_eq!(elements, whole);
    }
}

fn manifests(text: &str) {
    thread_local!(static VALIDATOR: std::cell::RefCell<Validator> = Default::default());
    let wiring = Wiring {
        answer_agent_path: "engineConfig.answerAgent".into(),
    };
    let mut manifests = ManifestSet::default();
    VALIDATOR.with_borrow_mut(|validator| {
        let mut reader = Reader {
            set: &mut manifests,
            validator,
            namespace: "default",
            wiring: &wiring,
            on_manifest: &|_| {},
        };
        reader.add_text("file", text, &mut Default::default());
    });
    for diagnostic in &manifests.diagnostics {
        assert!(
            !diagnostic.to_string().contains(char::is_control),
            "{diagnostic:?}"
        );
    }
    for (key, manifest) in manifests.valid() {
        drop(manifests.resource_name(key));
        let saved = crate::model::yaml::write(&manifest.spec);
        let read = yaml::documents(&saved, &mut Default::default())
            .next()
            .and_then(Result::ok)
            .map(|document| document.value);
        assert_eq!(
            read.as_ref(),
            Some(&manifest.spec),
            "what export writes reads back"
        );
    }
}

fn audit(data: &[u8]) {
    let Some(entry) = AuditEntry::parse(data) else {
        return;
    };
    names(&entry.name.to_string());
    assert!(!entry.author.unwrap_or_default().contains(char::is_control));
}

fn terraform(text: &str) {
    if let Ok(state) = TerraformState::read(text) {
        assert!(
            state
                .addresses()
                .all(|address| !address.contains(['"', '\n', '{', '}', '$']))
        );
    }
}

fn suites(text: &str) {
    let read = |text: &str| csv::read(text, &Default::default());
    let sheet = match read(text) {
        Ok(sheet) => sheet,
        Err(error) => return assert!(!error.contains(char::is_control), "{error:?}"),
    };
    for case in &sheet.cases {
        assert!(!case.turns.is_empty() && case.turns.iter().all(|it| !it.query.is_empty()));
    }
    let saved = format!("\u{feff}{text}\r\n");
    assert_eq!(read(&saved), Ok(sheet), "Excel's marks change nothing");
}

#[test]
fn the_seeds_and_all_that_was_ever_found_pass() {
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fuzz");
    for parser in [
        "names",
        "streams",
        "manifests",
        "audit",
        "terraform",
        "suites",
    ] {
        for file in std::fs::read_dir(folder.join(parser)).unwrap() {
            run(parser, &std::fs::read(file.unwrap().path()).unwrap());
        }
    }
}
