//! A DocumentImport has no resource to compare, so its promises are about what it sends.

use super::world;
use crate::cli::simulation::*;
use crate::model::kinds;

fn specs() -> [Value; 3] {
    let files = json!({"inputUris": ["gs://rows/*.json"], "dataSchema": "custom"});
    let table = json!({
        "projectId": "acme",
        "datasetId": "hr",
        "tableId": "rows",
        "dataSchema": "custom",
        "partitionDate": {"year": 2026, "month": 1, "day": 31},
        "gcsStagingDir": "gs://spare/staging",
    });
    [
        json!({"gcsSource": files, "idField": "key", "forceRefreshContent": true, "updateMask": "structData"}),
        json!({"gcsSource": files, "autoGenerateIds": true, "reconciliationMode": "FULL"}),
        json!({"bigquerySource": table, "errorConfig": {"gcsPrefix": "gs://spare/errors"}}),
    ]
}

#[test]
fn every_field_is_sent_and_one_that_is_removed_is_not_sent_again() {
    let w = world();
    let store = w.data_store("rows", json!({}));
    let rows = json!([{"_id": "a", "key": "a", "title": "Leave"}]);
    w.google.bucket("rows", json!({"a.json": rows}));
    w.google.bucket("spare", json!({"other": "text"}));
    w.google.table("acme.hr.rows", rows);
    w.google.set(json!({"importsPerMinute": 0}));
    for spec in specs() {
        w.sync(
            "DocumentImport",
            "rows",
            with(spec.clone(), json!({"dataStore": "rows"})),
        );
        let bodies = Vec::from_iter(
            w.google
                .take_writes()
                .into_iter()
                .map(|it| it["body"].clone()),
        );
        assert_eq!(
            bodies,
            [with(json!({"reconciliationMode": "INCREMENTAL"}), spec)]
        );
    }
    let schema = kinds::named("DocumentImport").unwrap().spec();
    for (name, _) in schema
        .visible()
        .filter(|(name, it)| it.is_sent() && *name != "extraFields")
    {
        assert!(
            specs().iter().any(|spec| !spec[name].is_null()),
            "no spec has {name}"
        );
    }

    let last = with(specs()[2].clone(), json!({"dataStore": "rows"}));
    w.sync("DocumentImport", "rows", deleting(last));
    w.remove("DocumentImport", "rows");
    assert_eq!(w.google.writes(), NO_WRITES);
    assert_eq!(w.google.document_count(&store), 2);
}
