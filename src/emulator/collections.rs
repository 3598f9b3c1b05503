//! The collections that the emulator serves.

pub struct Collection {
    pub name: &'static str,
    pub message: &'static str,
    pub parents: &'static [&'static str],
    /// `None` where the server picks the id.
    pub id_parameter: Option<&'static str>,
    pub creates_later: bool,
    pub deletes_later: bool,
    /// The default and the most.
    pub page_sizes: (usize, usize),
    pub times: &'static [&'static str],
    pub required: &'static [&'static str],
    pub immutable: &'static [&'static str],
    pub max_display_name: usize,
}

const PLAIN: Collection = Collection {
    name: "",
    message: "",
    parents: &["locations"],
    id_parameter: None,
    creates_later: false,
    deletes_later: false,
    page_sizes: (100, 1000),
    times: &["createTime", "updateTime"],
    required: &["displayName"],
    immutable: &[],
    max_display_name: 128,
};

const SLOW: Collection = Collection {
    creates_later: true,
    deletes_later: true,
    ..PLAIN
};

pub static COLLECTIONS: [Collection; 7] = [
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
        parents: &["assistants"],
        deletes_later: true,
        required: &["displayName", "description"],
        max_display_name: usize::MAX,
        ..PLAIN
    },
    Collection {
        name: "authorizations",
        message: "Authorization",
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
];
