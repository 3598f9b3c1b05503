//! A rename of every kind, with Kustomize and kubectl. The simulation has the other renames and moves.

use crate::world::*;

/// Both examples, as Kustomize renders them with a name prefix. Each cloud id is pinned, as the docs advise.
fn rendered(prefix: &str) -> String {
    let folder = scratch();
    let mut objects = Vec::new();
    for example in ["gemini-enterprise", "blended-ai-mode"] {
        let file = format!("examples/{example}/app.yaml");
        let manifests = std::fs::read_to_string(root().join(file)).unwrap();
        objects.extend(serde_saphyr::from_multiple::<Value>(&manifests).unwrap());
    }
    for object in &mut objects {
        let name = object["metadata"]["name"].clone();
        match text(&object["kind"]) {
            "DataStore" | "SearchEngine" | "AiModeEngine" | "Authorization" => {
                object["spec"]["id"] = name
            }
            "ReasoningEngine" => object["spec"]["displayName"] = name,
            _ => {}
        }
    }
    write(folder.path(), "app.yaml", documents(&objects));
    let references = root().join("integrations/kustomize/name-references.yaml");
    write(
        folder.path(),
        "references.yaml",
        std::fs::read(references).unwrap(),
    );
    let kustomization = json!({"namePrefix": prefix, "resources": ["app.yaml"], "configurations": ["references.yaml"]});
    write(
        folder.path(),
        "kustomization.yaml",
        kustomization.to_string(),
    );
    run(command("kustomize").arg("build").arg(folder.path()), "")
        .expect(0)
        .out
}

/// What each object owns, whatever it is called.
fn records(w: &World) -> Vec<String> {
    let record = |object: &Value| {
        let status = &object["status"];
        format!(
            "{} {} {}",
            status["resourceName"], status["origin"], status["ownedFields"]
        )
    };
    let mut records: Vec<_> = w.objects().iter().map(record).collect();
    records.sort();
    records
}

fn await_no_more_than(w: &World, count: usize) {
    until("the old objects are gone", || records(w).len() == count);
    await_all_ready(w);
}

#[test]
fn renaming_every_kind_in_either_order_changes_nothing_in_google() {
    let w = World::with(&["--interval=1h", "--handover-grace=8s"]);
    w.fill_example_buckets();
    w.apply(&rendered("one-"));
    await_all_ready(&w);
    // An import has no resource to hand over, and runs once more under a new name.
    w.kubectl(&["delete", "documentimports", "--all"], "")
        .expect(0);
    let [first, second, third] = ["one-", "two-", "three-"].map(|prefix| {
        let mut objects: Vec<Value> = serde_saphyr::from_multiple(&rendered(prefix)).unwrap();
        objects.retain(|it| it["kind"] != "DocumentImport");
        documents(&objects)
    });
    let before = records(&w);
    assert_eq!(before.len(), 13);
    w.google.take();

    let plan = w
        .deop(
            &[
                "plan",
                "-f",
                "-",
                "--cluster",
                "-n",
                &w.namespace,
                "-o",
                "json",
            ],
            &second,
        )
        .expect(0)
        .json();
    assert_eq!(plan["summary"]["move"], 26, "{plan:#}");
    let folder = scratch();
    let base = write(folder.path(), "base.yaml", &first);
    assert_has(
        &w.deop(
            &["plan", "-f", "-", "--base", base.to_str().unwrap()],
            &second,
        )
        .expect(0)
        .out,
        &["26 move"],
    );

    w.apply(&second);
    w.wait_for(
        "DataStore",
        "two-hr-handbook",
        "Progressing",
        "in case this object replaces",
    );
    w.kubectl(&["delete", "--wait=false", "-f", "-"], &first)
        .expect(0);
    await_no_more_than(&w, before.len());
    assert_eq!(records(&w), before);

    w.kubectl(&["delete", "--wait=false", "-f", "-"], &second)
        .expect(0);
    w.apply(&third);
    await_no_more_than(&w, before.len());
    assert_eq!(records(&w), before);
    w.assert_only_reads();
    assert_has(&w.event("TookOver"), &["over from"]);
}
