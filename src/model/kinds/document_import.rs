//! The DocumentImport kind.

use super::parts::*;
use crate::model::api::spec::{PROJECT_FORM, PROJECT_PATTERN, duration};

/// Google has no resource for an import. The object stands on the data store's branch, which holds the documents.
pub fn kind() -> Kind {
    let definition = define::<Spec>("DocumentImport", "documentimports").with::<UnderDataStore>();
    let address = Address::new(&[Parent::DataStore], "branches").with_default_id("default_branch");
    let methods = Methods {
        create: Create::Import,
        update: Update::Never,
        ..Methods::AUTOMATIC
    };
    Kind {
        writes_per_minute: Some(10),
        advise: Some(advise),
        ..Kind::new(definition, address, methods, Holds::Data)
    }
}

fn advise(spec: &Value) -> Option<(&'static str, &'static str)> {
    let source = &spec["gcsSource"];
    let is_json = |uri: &Value| text(uri).ends_with("json") || text(uri).ends_with("jsonl");
    let may_be_files =
        source["dataSchema"].is_null() && !items(&source["inputUris"]).iter().all(is_json);
    may_be_files.then_some((
        "gcsSource",
        "has no dataSchema, so each line of each file must be a Document in JSON; for PDFs, HTML and other files, set dataSchema: content",
    ))
}

const STABLE_IDS: &str = "!has(self.autoGenerateIds) || !self.autoGenerateIds || (has(self.reconciliationMode) && self.reconciliationMode == 'FULL')";
const IDS_NEED_ROWS: &str = "!(has(self.idField) || (has(self.autoGenerateIds) && self.autoGenerateIds)) \
    || (has(self.gcsSource) && has(self.gcsSource.dataSchema) && self.gcsSource.dataSchema in ['custom', 'csv']) \
    || (has(self.bigquerySource) && has(self.bigquerySource.dataSchema) && self.bigquerySource.dataSchema == 'custom')";

/// Fills a data store with documents from Cloud Storage or BigQuery, once or on a schedule. Deleting the object removes
/// no document.
#[derive(JsonSchema)]
#[schemars(transform = field()
    .exactly_one_of(&["gcsSource", "bigquerySource"])
    .rule(STABLE_IDS, "with autoGenerateIds, each import would add every document again; set idField instead, or reconciliationMode: FULL")
    .rule("!has(self.idField) || !has(self.autoGenerateIds) || !self.autoGenerateIds", "set idField or autoGenerateIds, not both")
    .rule(IDS_NEED_ROWS, "idField and autoGenerateIds need the dataSchema custom or csv"))]
struct Spec {
    /// Files in Cloud Storage. The bucket's permissions are not imported: whoever may search the data store can read
    /// them.
    #[schemars(transform = field().merge(Merge::Whole))]
    gcs_source: Option<GcsSource>,
    /// A table in BigQuery.
    #[schemars(transform = field().merge(Merge::Whole))]
    bigquery_source: Option<BigQuerySource>,
    /// INCREMENTAL, the default, adds documents and replaces those with the same id. FULL also deletes every document
    /// of the data store that the source lacks.
    #[schemars(transform = field().on_create("INCREMENTAL"))]
    reconciliation_mode: Option<ReconciliationMode>,
    /// For the dataSchema custom or csv: the field or column that holds a document's id. Google's default is _id.
    #[schemars(transform = field().min(1).max(300))]
    id_field: Option<String>,
    /// For the dataSchema custom or csv: Google makes up the ids. They may differ from one import to the next, so this
    /// needs reconciliationMode: FULL.
    auto_generate_ids: Option<bool>,
    /// Reads each document's file again, even if it has not changed.
    force_refresh_content: Option<bool>,
    /// The fields to replace in a document that exists, separated by commas. The default is all.
    #[schemars(transform = field().max(1000))]
    update_mask: Option<String>,
    /// Where Google writes the list of failed documents. If you leave it out, Google makes a new folder for each import.
    #[schemars(transform = field().merge(Merge::Whole))]
    error_config: Option<ErrorConfig>,
    /// Imports again this long after the last import has ended, such as 24h. Without it, deop imports when the source
    /// or Google's other fields change, and when the annotation deop.dev/reconcile-at does.
    #[schemars(transform = duration().local())]
    every: Option<String>,
    /// The most documents that may fail in an import that counts as good. The default is 0.
    #[schemars(transform = field().local().min(0))]
    max_failures: Option<i64>,
    /// The fewest documents that the data store must have for the object to be Ready. The default is 1.
    #[schemars(transform = field().local().min(0))]
    min_documents: Option<i64>,
}

fn in_a_bucket() -> FieldAttributes {
    field().pattern(
        "^gs://[a-z0-9][a-z0-9._-]*(/.*)?$",
        "an address in Cloud Storage, such as gs://acme-handbook/*",
    )
}

#[derive(JsonSchema)]
struct GcsSource {
    /// The files, such as gs://acme-handbook/*. * matches any text in a name.
    #[schemars(transform = in_a_bucket().min(1).max(1000))]
    input_uris: Vec<String>,
    /// What the files hold. With content, each file is a document, such as a PDF. With document, Google's default, each
    /// line is a Document in JSON. With custom, each line is JSON of your own, and with csv each row is a document.
    data_schema: Option<FileSchema>,
}

#[derive(JsonSchema)]
struct BigQuerySource {
    /// The table's project. The default is the data store's.
    #[schemars(transform = field().max(128).pattern(PROJECT_PATTERN, PROJECT_FORM))]
    project_id: Option<String>,
    /// The table's dataset.
    #[schemars(transform = field().max(1024).pattern("^[A-Za-z0-9_]+$", "the id of a dataset, without its project"))]
    dataset_id: String,
    /// The table.
    #[schemars(transform = field().min(1).max(1024))]
    table_id: String,
    /// What a row holds: a Document with document, which is Google's default, or columns of your own with custom.
    data_schema: Option<TableSchema>,
    /// The partition to read, in a table that is partitioned by day.
    partition_date: Option<Date>,
    /// The folder in Cloud Storage to which Google copies the table first.
    #[schemars(transform = in_a_bucket().max(2000))]
    gcs_staging_dir: Option<String>,
}

#[derive(JsonSchema)]
struct ErrorConfig {
    /// A folder in Cloud Storage, which must exist and be empty when an import starts.
    #[schemars(transform = in_a_bucket().max(2000))]
    gcs_prefix: String,
}

wire_enum!(ReconciliationMode: INCREMENTAL FULL);
wire_enum!(FileSchema: content document custom csv);
wire_enum!(TableSchema: document custom);
