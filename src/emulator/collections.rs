//! The collections that the emulator serves.

pub struct Collection {
    pub name: &'static str,
    pub message: &'static str,
    pub parents: &'static [&'static str],
    /// `None` where the server picks the id.
    pub id_parameter: Option<&'static str>,
    pub creates_later: bool,
    pub deletes_later: bool,
    pub updates_later: bool,
    /// An update has no mask, and replaces the whole resource.
    pub is_replaced: bool,
    /// The standard methods that it has.
    pub methods: &'static [Method],
    /// The default and the most.
    pub page_sizes: (usize, usize),
    pub times: &'static [&'static str],
    pub required: &'static [&'static str],
    pub immutable: &'static [&'static str],
    pub max_display_name: usize,
    /// Only v1alpha has it.
    pub is_alpha: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    Create,
    Get,
    List,
    Update,
    Delete,
}

use Method::{Create, Delete, Get, List, Update};

pub const PLAIN: Collection = Collection {
    name: "",
    message: "",
    parents: &["locations"],
    id_parameter: None,
    creates_later: false,
    deletes_later: false,
    updates_later: false,
    is_replaced: false,
    methods: &[Create, Get, List, Update, Delete],
    page_sizes: (100, 1000),
    times: &["createTime", "updateTime"],
    required: &["displayName"],
    immutable: &[],
    max_display_name: 128,
    is_alpha: false,
};

const SLOW: Collection = Collection {
    creates_later: true,
    deletes_later: true,
    ..PLAIN
};

/// It has no display name, and no times.
const BARE: Collection = Collection {
    times: &[],
    required: &[],
    ..PLAIN
};

/// Google makes it, and it can only be read and updated.
const FIXED: Collection = Collection {
    methods: &[Get, Update],
    ..BARE
};

const SLOW_AND_WHOLE: Collection = Collection {
    creates_later: true,
    deletes_later: true,
    updates_later: true,
    is_replaced: true,
    ..BARE
};

const OF_APPS: &[&str] = &["engines", "dataStores"];

pub static COLLECTIONS: &[Collection] = &[
    Collection {
        name: "assistants",
        message: "Assistant",
        parents: &["engines"],
        id_parameter: Some("assistantId"),
        ..PLAIN
    },
    Collection {
        name: "engines",
        message: "Engine",
        parents: &["collections"],
        id_parameter: Some("engineId"),
        page_sizes: (usize::MAX, usize::MAX),
        times: &[],
        required: &["displayName", "solutionType"],
        immutable: &["appType", "solutionType", "industryVertical"],
        max_display_name: 1024,
        ..SLOW
    },
    Collection {
        name: "dataStores",
        message: "DataStore",
        parents: &["collections"],
        id_parameter: Some("dataStoreId"),
        page_sizes: (10, 50),
        times: &["createTime"],
        required: &["displayName", "industryVertical"],
        immutable: &[
            "industryVertical",
            "contentConfig",
            "aclEnabled",
            "identityMappingStore",
            "kmsKeyName",
            "startingSchema",
        ],
        ..SLOW
    },
    Collection {
        name: "agents",
        message: "Agent",
        is_alpha: true,
        parents: &["assistants"],
        deletes_later: true,
        required: &["displayName", "description"],
        max_display_name: usize::MAX,
        ..PLAIN
    },
    Collection {
        name: "authorizations",
        message: "Authorization",
        is_alpha: true,
        id_parameter: Some("authorizationId"),
        times: &[],
        required: &[
            "serverSideOauth2.clientId",
            "serverSideOauth2.clientSecret",
            "serverSideOauth2.authorizationUri",
            "serverSideOauth2.tokenUri",
        ],
        ..PLAIN
    },
    Collection {
        name: "reasoningEngines",
        message: "ReasoningEngine",
        immutable: &["encryptionSpec"],
        updates_later: true,
        ..SLOW
    },
    Collection {
        name: "sessions",
        message: "Session",
        parents: &["engines", "dataStores"],
        id_parameter: Some("sessionId"),
        page_sizes: (50, 1000),
        times: &["startTime", "endTime"],
        required: &[],
        ..PLAIN
    },
    Collection {
        name: "controls",
        message: "Control",
        parents: OF_APPS,
        id_parameter: Some("controlId"),
        times: &[],
        required: &["displayName", "solutionType"],
        immutable: &["solutionType"],
        ..PLAIN
    },
    Collection {
        name: "servingConfigs",
        message: "ServingConfig",
        parents: OF_APPS,
        id_parameter: Some("servingConfigId"),
        required: &["displayName", "solutionType"],
        immutable: &["solutionType"],
        ..PLAIN
    },
    Collection {
        name: "widgetConfigs",
        message: "WidgetConfig",
        parents: OF_APPS,
        immutable: &["solutionType"],
        ..FIXED
    },
    Collection {
        name: "completionConfig",
        message: "CompletionConfig",
        parents: OF_APPS,
        ..FIXED
    },
    Collection {
        name: "cannedQueries",
        message: "CannedQuery",
        is_alpha: true,
        parents: &["assistants"],
        id_parameter: Some("cannedQueryId"),
        required: &["defaultTexts.title", "defaultTexts.suggestedPrompts"],
        ..BARE
    },
    Collection {
        name: "schemas",
        message: "Schema",
        parents: &["dataStores"],
        id_parameter: Some("schemaId"),
        ..SLOW_AND_WHOLE
    },
    Collection {
        name: "targetSites",
        message: "TargetSite",
        parents: &["siteSearchEngine"],
        times: &["updateTime"],
        required: &["providedUriPattern"],
        ..SLOW_AND_WHOLE
    },
    Collection {
        name: "sitemaps",
        message: "Sitemap",
        parents: &["siteSearchEngine"],
        methods: &[Create, Delete],
        times: &["createTime"],
        required: &["uri"],
        ..SLOW_AND_WHOLE
    },
    Collection {
        name: "dataConnector",
        message: "DataConnector",
        parents: &["collections"],
        times: &["createTime", "updateTime"],
        required: &["dataSource", "refreshInterval"],
        immutable: &["tag", "dataSource", "staticIpEnabled", "kmsKeyName"],
        ..FIXED
    },
    Collection {
        name: "aclConfig",
        message: "AclConfig",
        is_replaced: true,
        ..FIXED
    },
    Collection {
        name: "userStores",
        message: "UserStore",
        ..FIXED
    },
    Collection {
        name: "cmekConfigs",
        message: "CmekConfig",
        methods: &[Get, List, Update, Delete],
        page_sizes: (usize::MAX, usize::MAX),
        required: &["kmsKey"],
        ..SLOW_AND_WHOLE
    },
    Collection {
        name: "licenseConfigs",
        message: "LicenseConfig",
        id_parameter: Some("licenseConfigId"),
        methods: &[Create, Get, List, Update],
        required: &["licenseCount", "subscriptionTier", "subscriptionTerm"],
        ..BARE
    },
    Collection {
        name: "identityMappingStores",
        message: "IdentityMappingStore",
        id_parameter: Some("identityMappingStoreId"),
        methods: &[Create, Get, List, Delete],
        deletes_later: true,
        ..BARE
    },
    Collection {
        name: "templates",
        message: "Template",
        id_parameter: Some("templateId"),
        required: &[],
        ..PLAIN
    },
];
