//! The DataStore kind.

use super::parts::*;

pub fn kind() -> Kind {
    let definition = define::<Spec>("DataStore", "datastores").with::<EncryptionFields>();
    let address = Address::new(&[Parent::Collection], "dataStores");
    let methods = Methods::standard(Some("dataStoreId"));
    Kind {
        advise: Some(ask_for_the_advanced_switch),
        created_after: &["AclConfig", "CmekConfig"],
        output_only: &[
            "billingEstimation",
            "cmekConfig",
            "configurableBillingApproachUpdateTime",
            "defaultSchemaId",
            "iconUri",
            "idpConfig",
        ],
        ..Kind::new(definition, address, methods, Holds::Data)
    }
}

fn ask_for_the_advanced_switch(spec: &Value) -> Option<(&'static str, &'static str)> {
    let is_missing =
        spec["advancedSiteSearchConfig"].is_object() && spec["createAdvancedSiteSearch"] != true;
    is_missing.then_some((
        "advancedSiteSearchConfig",
        "Google refuses a create with this unless you add createAdvancedSiteSearch: true",
    ))
}

/// A container of documents for engines to search. deop manages its settings, not its documents.
#[derive(JsonSchema)]
struct Spec {
    display_name: Option<DisplayName<128>>,
    /// The kind of content. If left out, it is created with GENERIC. Fixed once created.
    #[schemars(transform = field().immutable().on_create("GENERIC"))]
    industry_vertical: Option<IndustryVertical>,
    /// The kinds of app that will use it. Sent only with the create, since Google adds to it as engines attach.
    #[schemars(transform = field().immutable().write_only())]
    solution_types: Option<Vec<SolutionType>>,
    /// What documents hold. Google's default, NO_CONTENT, is for structured data. Fixed once created.
    #[schemars(transform = field().immutable().assumed("NO_CONTENT"))]
    content_config: Option<ContentConfig>,
    /// Documents carry access lists that searches obey. Fixed once created.
    #[schemars(transform = field().immutable())]
    acl_enabled: Option<bool>,
    /// The Cloud KMS key that encrypts the data. Fixed once created.
    #[schemars(transform = field().immutable().returned_at("cmekConfig.kmsKey"))]
    kms_key_name: Option<String>,
    /// The resource name of the store that maps outside identities. Fixed once created.
    #[schemars(transform = field().immutable())]
    identity_mapping_store: Option<String>,
    #[schemars(transform = field().refers("identityMappingStore", &["IdentityMappingStore"], Gives::Name))]
    identity_mapping_store_ref: Option<ObjectReference>,
    /// For a website: crawls it, which needs a verified domain and is billed. Used only when the resource is created.
    #[schemars(transform = field().create_parameter())]
    create_advanced_site_search: Option<bool>,
    /// Leaves out default_schema, so that a Schema with another id can be created. Used only when the resource is
    /// created.
    #[schemars(transform = field().create_parameter())]
    skip_default_schema_creation: Option<bool>,
    /// The language of the documents.
    #[schemars(transform = field().deep_mask())]
    language_info: Option<LanguageInfo>,
    /// Crawling of a website. Google may refuse a change.
    #[schemars(transform = field().may_be_fixed())]
    advanced_site_search_config: Option<SiteSearchConfig>,
    /// How files are parsed and cut into chunks. A new parser applies only to documents that come afterwards.
    #[schemars(transform = field().own_method())]
    document_processing_config: Option<DocumentProcessingConfig>,
    /// Turning plain-language queries into filters.
    #[schemars(transform = field().server_filled())]
    natural_language_query_understanding_config: Option<QueryUnderstandingConfig>,
    /// Whether searches use the data store.
    serving_config_data_store: Option<Serving>,
    /// Screening of incoming content.
    data_protection_policy: Option<DataProtectionPolicy>,
    /// The first schema of the documents. Used only when the resource is created.
    #[schemars(transform = field().immutable().write_only())]
    starting_schema: Option<StartingSchema>,
    /// The Google Workspace source, for contentConfig GOOGLE_WORKSPACE.
    workspace_config: Option<WorkspaceConfig>,
}

#[derive(JsonSchema)]
struct LanguageInfo {
    /// A language tag such as en-US.
    language_code: Option<String>,
}

#[derive(JsonSchema)]
struct SiteSearchConfig {
    /// Stops Google from crawling again by itself.
    disable_automatic_refresh: Option<bool>,
    /// Skips the first crawl.
    disable_initial_index: Option<bool>,
}

#[derive(JsonSchema)]
struct DocumentProcessingConfig {
    /// Turns on chunking. Fixed once created.
    #[schemars(transform = field().merge(Merge::Whole).immutable())]
    chunking_config: Option<ChunkingConfig>,
    /// The parser for all file types.
    #[schemars(transform = field().merge(Merge::Whole).never_cleared())]
    default_parsing_config: Option<ParsingConfig>,
    /// Other parsers for single file types, such as pdf or html.
    #[schemars(transform = field().never_cleared())]
    parsing_config_overrides: Option<BTreeMap<String, ParsingConfig>>,
}

#[derive(JsonSchema)]
struct ChunkingConfig {
    /// Cuts documents along their headings and paragraphs.
    #[schemars(transform = field().presence())]
    layout_based_chunking_config: Option<LayoutChunking>,
}

#[derive(JsonSchema)]
struct LayoutChunking {
    /// The most tokens in a chunk.
    #[schemars(transform = field().min(100).max(500).server_filled())]
    chunk_size: Option<i32>,
    /// Repeats the headings above a chunk inside it.
    include_ancestor_headings: Option<bool>,
}

#[derive(JsonSchema)]
#[schemars(transform = field().at_most_one_of(&["digitalParsingConfig", "layoutParsingConfig", "ocrParsingConfig"]))]
struct ParsingConfig {
    /// Takes the text that a file holds. It has no settings, so write {}.
    #[schemars(transform = field().presence())]
    digital_parsing_config: Option<DigitalParsing>,
    /// Recognizes headings, lists and tables.
    #[schemars(transform = field().presence())]
    layout_parsing_config: Option<LayoutParsing>,
    /// Reads scanned PDFs.
    #[schemars(transform = field().presence())]
    ocr_parsing_config: Option<OcrParsing>,
}

#[derive(JsonSchema)]
struct DigitalParsing {}

#[derive(JsonSchema)]
struct LayoutParsing {
    /// Keeps the parsed form available through the API.
    enable_get_processed_document: Option<bool>,
    /// Has a model describe images.
    enable_image_annotation: Option<bool>,
    /// Has a model refine the layout of PDFs.
    enable_llm_layout_parsing: Option<bool>,
    /// Has a model describe tables.
    enable_table_annotation: Option<bool>,
    /// HTML classes to leave out.
    exclude_html_classes: Option<Vec<String>>,
    /// HTML elements to leave out.
    exclude_html_elements: Option<Vec<String>>,
    /// HTML ids to leave out.
    exclude_html_ids: Option<Vec<String>>,
    /// Special structures to extract.
    structured_content_types: Option<Vec<String>>,
}

#[derive(JsonSchema)]
struct OcrParsing {
    /// Prefers a page's own text where it has some.
    use_native_text: Option<bool>,
}

#[derive(JsonSchema)]
struct QueryUnderstandingConfig {
    /// Whether it is on.
    mode: Option<Mode>,
}

#[derive(JsonSchema)]
struct Serving {
    /// Takes the data store out of search results.
    disabled_for_serving: Option<bool>,
}

#[derive(JsonSchema)]
struct StartingSchema {
    /// A JSON Schema, as text.
    json_schema: Option<String>,
}

#[derive(JsonSchema)]
struct WorkspaceConfig {
    /// The Workspace product.
    r#type: Option<WorkspaceType>,
    /// The administrator whose access is used.
    super_admin_email_address: Option<String>,
    /// The service account that acts for that administrator.
    super_admin_service_account: Option<String>,
}

wire_enum!(ContentConfig: CONTENT_CONFIG_UNSPECIFIED NO_CONTENT CONTENT_REQUIRED PUBLIC_WEBSITE GOOGLE_WORKSPACE);
wire_enum!(Mode: MODE_UNSPECIFIED DISABLED ENABLED);
wire_enum!(WorkspaceType: TYPE_UNSPECIFIED GOOGLE_DRIVE GOOGLE_MAIL GOOGLE_SITES GOOGLE_CALENDAR GOOGLE_CHAT
    GOOGLE_GROUPS GOOGLE_KEEP GOOGLE_PEOPLE GOOGLE_WORKSPACE);
