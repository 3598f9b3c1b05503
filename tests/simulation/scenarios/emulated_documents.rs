//! The emulator's own imports and searches, called with no operator.

use std::time::Duration;

use crate::cli::simulation::*;

const MINUTE: Duration = Duration::from_secs(60);

struct Store {
    google: Emulator,
    name: String,
}

impl Store {
    fn new(fields: Value) -> Self {
        let google = Emulator::start();
        let fields = with(
            json!({"displayName": "d", "industryVertical": "GENERIC"}),
            fields,
        );
        google.console(
            "POST",
            &format!("{COLLECTION}/dataStores?dataStoreId=docs"),
            fields,
        );
        let name = format!("{COLLECTION}/dataStores/docs");
        Self { google, name }
    }

    fn of_files() -> Self {
        let store = Self::new(json!({"contentConfig": "CONTENT_REQUIRED"}));
        let files = json!({"leave.txt": "Vacation is 25 days.", "travel.html": "<title>Trips</title><p>Book trains early.</p>"});
        store.google.bucket("b", files);
        store
    }

    fn call(&self, method: &str, path: &str, body: Value) -> (u16, Value) {
        let path = format!("v1alpha/{}/{path}", self.name);
        self.google.call_as(None, method, &path, &body)
    }

    fn get(&self, path: &str) -> Value {
        self.call("GET", &format!("branches/0/{path}"), Value::Null)
            .1
    }

    fn start(&self, request: Value) -> (u16, Value) {
        self.call("POST", "branches/default_branch/documents:import", request)
    }

    #[track_caller]
    fn import(&self, request: Value) -> Value {
        let (code, operation) = self.start(request);
        assert_eq!(code, 200, "{operation}");
        self.google.get(text(&operation["name"]))
    }

    fn count(&self) -> usize {
        self.google.document_count(&self.name)
    }

    fn search(&self, query: &str) -> Value {
        self.call(
            "POST",
            "servingConfigs/default_search:search",
            json!({"query": query}),
        )
        .1
    }
}

fn files(mode: &str) -> Value {
    json!({"gcsSource": {"inputUris": ["gs://b/*"], "dataSchema": "content"}, "reconciliationMode": mode})
}

fn ids(reply: &Value) -> Vec<&str> {
    items(&reply["results"])
        .iter()
        .map(|it| text(&it["id"]))
        .collect()
}

#[test]
fn an_import_takes_time_hides_failures_in_a_success_and_is_found_only_once_indexed() {
    let store = Store::of_files();
    store
        .google
        .set(json!({"importMs": 60_000, "indexingMs": 60_000}));
    store.google.bucket("b", json!({"notes.md": "# Notes"}));
    let running = store.import(files("INCREMENTAL"));
    assert_eq!((running.get("done"), store.count()), (None, 0));

    clock::sleep(MINUTE);
    let done = store.google.get(text(&running["name"]));
    assert_eq!((&done["done"], done.get("error")), (&json!(true), None));
    let counts =
        ["successCount", "failureCount", "totalCount"].map(|it| text(&done["metadata"][it]));
    assert_eq!(counts, ["2", "1", "3"]);
    let sample = &done["response"]["errorSamples"][0];
    assert!(text(&sample["message"]).starts_with("content.mime_type must be one of ["));
    assert_eq!(sample["details"][0]["resourceName"], "gs://b/notes.md");
    assert_eq!(store.get("operations")["operations"], json!([done]));
    assert!(store.get("documents")["documents"][0]["indexStatus"]["pendingMessage"].is_string());
    assert_eq!(
        (store.count(), store.search("").get("totalSize")),
        (2, None)
    );

    clock::sleep(MINUTE);
    assert_eq!(store.search("")["totalSize"], 2);
    let found = store.search("How do I book a train?");
    assert_eq!(found["totalSize"], 1);
    assert_eq!(
        found["results"][0]["document"]["derivedStructData"],
        json!({"title": "Trips", "link": "gs://b/travel.html"})
    );
    // The first half of `printf gs://b/leave.txt | sha256sum`.
    let id = "217a1e9d6b5bf4c45c5b9c95a1b21d34";
    let first = store.get(&format!("documents/{id}"));
    assert!(first["indexStatus"]["indexTime"].is_string(), "{first}");

    // The old text is served, with its old time, until the new one is indexed.
    store
        .google
        .bucket("b", json!({"leave.txt": "Holiday is 30 days."}));
    store.import(files("INCREMENTAL"));
    clock::sleep(MINUTE);
    assert_eq!(
        store.get(&format!("documents/{id}"))["indexTime"],
        first["indexTime"]
    );
    assert_eq!(ids(&store.search("vacation")), [id]);
    clock::sleep(MINUTE);
    assert!(ids(&store.search("vacation")).is_empty());
    assert_eq!(ids(&store.search("holiday")), [id]);
}

#[test]
fn only_a_full_import_deletes_and_it_does_so_even_from_an_empty_source() {
    let store = Store::of_files();
    store.import(files("FULL"));
    store.google.bucket("b", json!({"leave.txt": null}));
    store.import(files("INCREMENTAL"));
    assert_eq!(store.count(), 2);
    store.import(files("FULL"));
    assert_eq!(store.count(), 1);
    store.google.bucket("b", json!({"travel.html": null}));
    let done = store.import(files("FULL"));
    assert_eq!(
        (done["metadata"].get("successCount"), store.count()),
        (None, 0)
    );
    assert_eq!(done["done"], true);
    assert!(text(&done["metadata"]["createTime"]) <= text(&done["metadata"]["updateTime"]));
}

#[test]
fn rows_come_from_lines_csv_and_tables_and_generated_ids_duplicate() {
    let store = Store::new(json!({}));
    store.google.bucket(
        "b?count=3",
        json!({"rows.jsonl": [{"id": "d{n}", "structData": {"n": "{n}"}}]}),
    );
    store.google.bucket(
        "b",
        json!({"rows.csv": "\u{feff}sku,title\r\nc1,\"Red, big\"\r\nbad id,x\r\n"}),
    );
    store
        .google
        .table("acme.set.rows?count=2", json!([{"_id": "t{n}"}]));
    let table = json!({"datasetId": "set", "tableId": "rows", "dataSchema": "custom"});
    store.import(json!({"gcsSource": {"inputUris": ["gs://b/*.jsonl"]}}));
    let csv = json!({"inputUris": ["gs://b/rows.csv"], "dataSchema": "csv"});
    let done = store.import(json!({"gcsSource": csv, "idField": "sku"}));
    assert_eq!(done["metadata"]["failureCount"], "1");
    store.import(json!({"bigquerySource": table}));
    assert_eq!(ids(&store.search("")), ["c1", "d1", "d2", "d3", "t1", "t2"]);
    assert_eq!(store.get("documents/c1")["structData"]["title"], "Red, big");
    let page = store.get("documents?pageSize=4&pageToken=c1");
    assert_eq!(
        (
            items(&page["documents"]).len(),
            text(&page["nextPageToken"])
        ),
        (4, "t1")
    );
    for expected in [8, 10] {
        store.import(json!({"bigquerySource": table, "autoGenerateIds": true}));
        assert_eq!(store.count(), expected);
    }

    store.google.set(json!({"dataStoreDeletionMs": 0}));
    store.google.console("DELETE", &store.name, Value::Null);
    let fields = json!({"displayName": "d", "industryVertical": "GENERIC"});
    store.google.console(
        "POST",
        &format!("{COLLECTION}/dataStores?dataStoreId=docs"),
        fields,
    );
    assert_eq!((store.count(), store.get("operations")), (0, json!({})));
}

#[test]
fn a_wrong_request_is_refused_and_a_missing_source_deletes_nothing() {
    let store = Store::of_files();
    store.import(files("FULL"));
    store
        .google
        .bucket("many?count=101", json!({"{n}.jsonl": ""}));
    for wrong in [
        json!({}),
        with(files("FULL"), json!({"autoGenerateIds": true})),
        with(
            files("FULL"),
            json!({"errorConfig": {"gcsPrefix": "gs://b"}}),
        ),
        json!({"gcsSource": {"inputUris": ["https://b/x"]}}),
        json!({"gcsSource": {"inputUris": ["gs://many/*"]}}),
        json!({"gcsSource": {"inputUris": ["gs://b/*"], "dataSchema": "csv"}, "idField": "x", "autoGenerateIds": true}),
    ] {
        assert_eq!(store.start(wrong.clone()).0, 400, "{wrong}");
    }
    let missing =
        json!({"gcsSource": {"inputUris": ["gs://none/*"]}, "reconciliationMode": "FULL"});
    assert_eq!(store.import(missing.clone())["error"]["code"], 5);
    store.google.set(json!({"missingSourcesFailLate": false}));
    assert_eq!((store.start(missing).0, store.count()), (404, 2));
}

#[test]
fn imports_have_a_quota_outlive_a_lost_reply_and_can_be_cancelled() {
    let store = Store::of_files();
    store.google.set(json!({"importMs": 90_000}));
    store
        .google
        .fault(json!({"path": ":import", "loseReply": true, "times": 1}));
    let codes: Vec<_> = (0..11).map(|_| store.start(files("FULL")).0).collect();
    assert_eq!(codes, [&[0][..], &[200; 9], &[429]].concat());
    let listed = store.get("operations");
    assert_eq!(items(&listed["operations"]).len(), 10);
    for operation in items(&listed["operations"]) {
        let name = text(&operation["name"]);
        store
            .google
            .console("POST", &format!("{name}:cancel"), json!({}));
        assert_eq!(store.google.get(name)["error"]["code"], 1);
    }
    clock::sleep(2 * MINUTE);
    assert_eq!((store.count(), store.start(files("FULL")).0), (0, 200));
}

#[test]
fn a_document_with_an_access_list_shows_only_to_its_readers() {
    let store = Store::new(json!({"aclEnabled": true}));
    let document = |id: &str, readers: Value| json!({"id": id, "structData": {}, "aclInfo": {"readers": [readers]}});
    let documents = [
        document(
            "ada",
            json!({"principals": [{"userId": "ada@example.com"}]}),
        ),
        document("all", json!({"idpWide": true})),
    ];
    assert_eq!(
        store
            .start(json!({"inlineSource": {"documents": documents}}))
            .1["done"],
        true
    );
    assert!(ids(&store.search("")).is_empty());
    assert_eq!((store.count(), store.get("documents")), (2, json!({})));
    store.google.set(json!({"caller": "bob@example.com"}));
    assert_eq!(ids(&store.search("")), ["all"]);
    store.google.set(json!({"caller": "ada@example.com"}));
    assert_eq!(ids(&store.search("")), ["ada", "all"]);
}

#[test]
fn an_engines_controls_filter_boost_and_add_synonyms() {
    let store = Store::new(json!({}));
    let documents = [
        ("a", "leave leave", 2020),
        ("b", "leave rules", 2026),
        ("c", "vacation", 2026),
    ]
    .map(|(id, text, year)| json!({"id": id, "structData": {"text": text, "year": year}}));
    store.import(json!({"inlineSource": {"documents": documents}}));
    let (google, engine) = (&store.google, format!("{COLLECTION}/engines/app"));
    let search = json!({"displayName": "d", "solutionType": "SOLUTION_TYPE_SEARCH"});
    let fields = with(
        search.clone(),
        json!({"dataStoreIds": ["docs"], "industryVertical": "GENERIC"}),
    );
    google.console(
        "POST",
        &format!("{COLLECTION}/engines?engineId=app"),
        fields,
    );
    let config = format!("{engine}/servingConfigs/default_search");
    let find = || {
        ids(&google.console(
            "POST",
            &format!("{config}:search"),
            json!({"query": "leave"}),
        ))
        .concat()
    };
    assert_eq!(find(), "ab");
    for (name, action, expected) in [
        (
            "boost",
            json!({"dataStore": store.name, "filter": "year > 2025", "fixedBoost": 0.5}),
            "ba",
        ),
        (
            "filter",
            json!({"dataStore": store.name, "filter": "year > 2025"}),
            "b",
        ),
        ("synonyms", json!({"synonyms": ["leave", "vacation"]}), "cb"),
    ] {
        let control =
            json!({format!("{name}Action"): action, "useCases": ["SEARCH_USE_CASE_SEARCH"]});
        let before = find();
        google.console(
            "POST",
            &format!("{engine}/controls?controlId={name}"),
            with(search.clone(), control),
        );
        assert_eq!(find(), before, "a control does nothing until it is listed");
        let field = format!("{name}ControlIds");
        google.console(
            "PATCH",
            &format!("{config}?updateMask={field}"),
            json!({field: [name]}),
        );
        assert_eq!(find(), expected);
    }
}

#[test]
fn a_content_import_takes_a_hundred_thousand_files() {
    let store = Store::new(json!({"contentConfig": "CONTENT_REQUIRED"}));
    store
        .google
        .bucket("b?count=100000", json!({"{n}.txt": "Page {n}"}));
    assert_eq!(
        store.import(files("FULL"))["metadata"]["successCount"],
        "100000"
    );
    assert_eq!(store.search("")["totalSize"], 100_000);
    store.google.bucket("b", json!({"more.txt": "One more"}));
    assert_eq!(store.start(files("FULL")).0, 400);
}
