//! What an import of 100,000 documents costs the operator.

use super::operator::{NAMESPACE, await_metric, spawn, warm_cluster};
use super::*;

const STORES: &str =
    "projects/documents/locations/global/collections/default_collection/dataStores";

pub fn run(samples: &mut Samples) {
    let (cluster, google) = (warm_cluster(), Emulator::start());
    google.set(json!({"latencyMs": 50, "importMs": 5000, "indexingMs": 5000}));
    google.bucket(
        "large?count=100000",
        json!({"{n}.txt": "The text of document {n}."}),
    );
    let store = json!({"displayName": "d", "industryVertical": "GENERIC", "contentConfig": "CONTENT_REQUIRED"});
    google.console("POST", &format!("{STORES}?dataStoreId=large"), store);

    // The operator has made its first calls to Google before its memory is read.
    let operator = spawn(&google, &cluster, &[]);
    let apply = |kind, spec| {
        cluster
            .try_apply(NAMESPACE, &object(kind, "large", spec))
            .unwrap()
    };
    apply("DataStore", json!({"project": "documents"}));
    await_metric(&operator, "DataStore", "Ready", 1);
    let before = peak_mib(operator.id()).unwrap();
    google.take();

    let source = json!({"inputUris": ["gs://large/*"], "dataSchema": "content"});
    apply(
        "DocumentImport",
        json!({"project": "documents", "dataStore": "large", "gcsSource": source, "minDocuments": 100_000}),
    );
    await_metric(&operator, "DocumentImport", "Ready", 1);
    samples.add("100,000 documents, calls", google.take().len() as f64);
    samples.add(
        "100,000 documents, more memory (MiB)",
        peak_mib(operator.id()).unwrap() - before,
    );
}
