//! DocumentImport in `validate`, `plan` and `export`.

use super::imports::{KIND, from, full, prepare};
use crate::cli::simulation::*;

fn import(name: &str, spec: Value) -> Value {
    object(KIND, name, spec)
}

/// The plan's item for the last object.
fn plan(w: &World, flags: &[&str], objects: &[Value], exit: i32) -> Value {
    let args = [
        &["plan", "-f", "-", "-o", "json", "-n", &w.namespace],
        flags,
    ]
    .concat();
    let plan = w.deop(&args, &documents(objects)).expect(exit).json();
    items(&plan["objects"]).last().unwrap().clone()
}

#[test]
fn a_plan_shows_an_import_only_when_one_will_be_sent() {
    let w = World::new();
    prepare(&w);
    let folder = scratch();
    let base = write(
        folder.path(),
        "base.yaml",
        documents(&[import("hr", from("hr"))]),
    );
    let with_base = ["--base", base.to_str().unwrap()];

    let first = plan(&w, &[], &[import("hr", from("hr"))], 2);
    assert_eq!(first["action"], "create");
    assert_has(
        text(&first["requests"][0]["path"]),
        &["branches/default_branch/documents:import"],
    );
    assert_eq!(w.google.writes(), NO_WRITES);

    w.sync(KIND, "hr", from("hr"));
    for flags in [&[][..], &with_base, &["--cluster"]] {
        plan(
            &w,
            flags,
            &[import("hr", with(from("hr"), json!({"every": "1h"})))],
            0,
        );
    }
    for flags in [&with_base[..], &["--cluster"]] {
        let edit = plan(&w, flags, &[import("hr", full("hr"))], 2);
        assert_eq!(edit["action"], "update");
        assert_has(text(&edit["warnings"][0]), &["deletes every document"]);
        let store = object("DataStore", "docs", json!({"displayName": "d"}));
        let removal = plan(&w, flags, &[store], 0);
        assert_eq!(
            (&removal["action"], &removal["requests"]),
            (&json!("release"), &json!([]))
        );
    }
}

#[test]
fn a_plan_has_the_import_into_a_data_store_that_it_creates() {
    let w = World::idle();
    let spec = json!({"dataStoreRef": {"name": "new"}, "gcsSource": from("hr")["gcsSource"]});
    let item = plan(
        &w,
        &[],
        &[object("DataStore", "new", json!({})), import("hr", spec)],
        2,
    );
    assert_eq!(
        (&item["action"], items(&item["requests"]).len()),
        (&json!("create"), 1)
    );
}

#[test]
fn validate_refuses_what_would_delete_or_duplicate_documents() {
    let w = World::idle();
    let validate = |objects: &[Value], exit| {
        let output = w
            .deop(&["validate", "-f", "-"], &documents(objects))
            .expect(exit);
        output.out + &output.err
    };
    let both = validate(&[import("hr", from("hr")), import("it", from("it"))], 0);
    assert!(!both.contains("warning:"), "{both}");
    let refused = validate(&[import("hr", full("hr")), import("it", from("it"))], 1);
    assert_has(
        &refused,
        &[
            "DocumentImport hr",
            "spec.reconciliationMode",
            "would delete",
        ],
    );

    let rows = json!({"inputUris": ["gs://rows/*"], "dataSchema": "csv"});
    for (spec, exit, words) in [
        (
            json!({"gcsSource": rows, "autoGenerateIds": true}),
            1,
            "add every document again",
        ),
        (
            json!({"idField": "key"}),
            1,
            "need the dataSchema custom or csv",
        ),
        (
            json!({"gcsSource": {"inputUris": ["https://example.com"]}}),
            1,
            "an address in Cloud Storage",
        ),
        (
            json!({"gcsSource": {"inputUris": ["gs://pdfs/*"]}}),
            0,
            "set dataSchema: content",
        ),
    ] {
        assert_has(
            &validate(&[import("hr", with(from("hr"), spec))], exit),
            &[words],
        );
    }
}

#[test]
fn export_says_that_sources_are_unknown_and_takes_them_from_terraform() {
    let w = World::idle();
    let store = prepare(&w);
    let all = w.deop(&["export", "--project", "acme"], "").expect(0);
    assert!(!all.out.contains(KIND));
    assert_has(&all.err, &["write each DocumentImport by hand"]);

    let resource = |id: &str| {
        let attributes = json!({
            "id": format!("{store}/branches/default_branch/imports/{id}"),
            "project": "acme",
            "gcs_source": [{"input_uris": [format!("gs://handbook/{id}/*")], "data_schema": "content"}],
            "bigquery_source": [],
            "auto_generate_ids": false,
            "id_field": "",
            "error_config": null,
            "deletion_policy": "DELETE",
        });
        json!({"mode": "managed", "type": "google_discovery_engine_document_import", "name": id, "instances": [{"attributes": attributes}]})
    };
    let state = json!({"version": 4, "resources": [resource("hr"), resource("it")]});
    let moved = w
        .deop(&["export", "--from-terraform", "-"], &state.to_string())
        .expect(0);
    let expected = ["hr", "it"].map(|id| {
        import(
            &format!("docs-{id}"),
            with(from(id), json!({"location": "global"})),
        )
    });
    assert_eq!(parse(&moved.out), expected);
}
