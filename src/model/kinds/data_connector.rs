//! The DataConnector kind.

use super::parts::*;

pub fn kind() -> Kind {
    let definition = define::<Spec>("DataConnector", "dataconnectors");
    let address = Address::new(&[Parent::Location], "dataConnector").named(Naming::OfItsCollection);
    let methods = Methods {
        create: Create::Verb {
            verb: "setUpDataConnectorV2",
            id_parameter: Some("collectionId"),
        },
        delete: Delete::ViaParent,
        list: List::Inside {
            path: "collections",
            field: "collections",
            member: "dataConnector",
        },
        ..Methods::standard(None)
    };
    Kind {
        title: "collectionDisplayName",
        health: Some(health),
        data_stores: Some(data_stores),
        predict: Some(name_data_stores),
        created_after: &["AclConfig", "CmekConfig"],
        output_only: &[
            "actionState",
            "blockingReasons",
            "connectorType",
            "dynamicTools",
            "egressFqdns",
            "errors",
            "lastSyncTime",
            "latestPauseTime",
            "nextSyncTime",
            "oauthStaticIpAddresses",
            "privateConnectivityProjectId",
            "realtimeState",
            "state",
            "staticIpAddresses",
            "vpcscEnabled",
        ],
        ..Kind::new(definition, address, methods, Holds::Data)
    }
}

fn health(connector: &Value) -> Health {
    let state = connector["state"].as_str().unwrap_or("STATE_UNSPECIFIED");
    let errors = items(&connector["errors"])
        .iter()
        .map(|error| text(&error["message"]));
    let errors = errors.chain(items(&connector["blockingReasons"]).iter().map(text));
    let readiness = match state {
        "ACTIVE" | "RUNNING" | "WARNING" => Readiness::Working,
        "FAILED" | "INITIALIZATION_FAILED" => Readiness::Failed(
            "status.errors has the cause, and Google's console has it in full.".into(),
        ),
        "CREATING" | "UPDATING" => Readiness::Busy,
        _ => Readiness::Idle,
    };
    let sync = SyncState {
        state: Some(state.into()),
        errors: errors.map(String::from).collect(),
        last_sync_time: connector["lastSyncTime"].as_str().map(String::from),
        data_stores: data_stores(connector),
    };
    Health {
        sync,
        ..Health::of("connector", state, readiness)
    }
}

fn data_stores(connector: &Value) -> Vec<String> {
    let entities = items(&connector["entities"]).iter();
    let ids = entities.filter_map(|entity| entity["dataStore"].as_str()?.rsplit('/').next());
    ids.map(String::from).collect()
}

/// Google makes a data store for each entity, and names it after both.
fn name_data_stores(name: &ResourceName, connector: &mut Value) {
    let entities = connector.get_mut("entities").and_then(Value::as_array_mut);
    for entity in entities.into_iter().flatten() {
        let suffix = text(&entity["entityName"]).to_lowercase();
        entity["dataStore"] = json!(format!("{}_{suffix}", name.parent().id()));
    }
}

fn parameters() -> FieldAttributes {
    field().sensitive().write_only()
}

/// The parameters of a list's item. Google returns these, but they may still hold a credential.
fn returned_parameters() -> FieldAttributes {
    field().sensitive().server_filled()
}

fn seconds() -> FieldAttributes {
    field()
        .max(16)
        .pattern("^(0|[1-9][0-9]*)s$", "a number of seconds, such as 86400s")
}

/// A connector to another product, such as Jira. Its id is that of its collection. Deleting it deletes its data stores.
#[derive(JsonSchema)]
struct Spec {
    /// The name that people see. Left out, it is the object's name. Used only when the resource is created.
    #[schemars(transform = field().min(1).max(1024).never_cleared().create_parameter())]
    collection_display_name: Option<String>,
    /// The product, such as jira, confluence or sharepoint. Fixed once created.
    #[schemars(transform = field().min(1).immutable())]
    data_source: String,
    /// The version of that product's connector. Fixed once created.
    #[schemars(transform = field().min(0).immutable().server_filled().was_extra())]
    data_source_version: Option<f32>,
    /// The source's settings, such as instance_uri. They are sent when they change, and compared where Google shows
    /// them.
    #[schemars(schema_with = "free_object", default, transform = parameters().removed_by("removeParamKeys"))]
    params: Option<()>,
    /// Further parameters, each read from a Secret. A changed value is sent to Google.
    #[schemars(transform = field().fills("params", Source::Secret))]
    params_from: Option<BTreeMap<String, SecretValue>>,
    /// What to take from the source. Each gets a data store. Their names are fixed once created.
    #[schemars(transform = field().max(100).unordered().never_cleared().merge(Merge::append_only("entityName")).masked_as(&["entities.params", "entities.keyPropertyMappings"]))]
    entities: Option<Vec<Entity>>,
    /// Time between full syncs, from 1800s to 604800s.
    #[schemars(transform = seconds().never_cleared())]
    refresh_interval: String,
    /// Time between incremental syncs.
    #[schemars(transform = seconds().server_filled())]
    incremental_refresh_interval: Option<String>,
    /// Pauses incremental syncs. Google sets it when both intervals are equal.
    #[schemars(transform = field().server_filled())]
    incremental_sync_disabled: Option<bool>,
    /// Pauses all syncs.
    auto_run_disabled: Option<bool>,
    /// Whether the source is polled or streams. Google doesn't show it.
    #[schemars(transform = field().write_only().never_cleared())]
    sync_mode: Option<SyncMode>,
    /// What the connector does: ingest, search the source live, or act in it. Google may refuse a change.
    #[schemars(transform = field().may_be_fixed().unordered().server_filled())]
    connector_modes: Option<Vec<ConnectorMode>>,
    /// Lets an assistant act in the source.
    action_config: Option<ActionConfig>,
    /// For an adopted connector, set this to confirm that actionParams and authParams are complete. Google replaces
    /// them whole and hides their secrets, so until then deop sends no update that could erase one.
    #[schemars(transform = field().local())]
    replace_params: Option<bool>,
    /// The connection that actions use.
    bap_config: Option<BapConfig>,
    /// Where the source is reached.
    #[schemars(transform = field().merge(Merge::by_item("key")))]
    destination_configs: Option<Vec<Destination>>,
    /// For the mode FEDERATED. Google may refuse a change.
    #[schemars(transform = field().may_be_fixed())]
    federated_config: Option<Credentials>,
    /// For the mode EUA, in which each user signs in. Google may refuse a change.
    #[schemars(transform = field().may_be_fixed())]
    end_user_config: Option<Credentials>,
    /// Syncs of users and groups. Google may refuse a change.
    #[schemars(transform = field().may_be_fixed().server_filled())]
    identity_schedule_config: Option<IdentitySchedule>,
    /// Screening of incoming content.
    data_protection_policy: Option<DataProtectionPolicy>,
    /// Calls the source from fixed addresses. Fixed once created.
    #[schemars(transform = field().immutable())]
    static_ip_enabled: Option<bool>,
    /// For Cloud Storage and BigQuery: documents carry access lists. Fixed once created.
    #[schemars(transform = field().immutable())]
    acl_enabled: Option<bool>,
    /// The Cloud KMS key that encrypts its data stores. Used only when the resource is created.
    #[schemars(transform = field().immutable().write_only())]
    kms_key_name: Option<String>,
    /// A label that connectors may share. Fixed once created.
    #[schemars(transform = field().immutable())]
    tag: Option<String>,
}

#[derive(JsonSchema)]
struct SecretValue {
    /// A key of a Secret in this namespace.
    secret_key_ref: KeyReference,
}

#[derive(JsonSchema)]
struct Entity {
    /// The entity, such as issue or project.
    entity_name: NonEmptyString,
    /// Its settings, such as filters.
    #[schemars(schema_with = "free_object", default, transform = returned_parameters())]
    params: Option<()>,
    /// Which fields stand for the title, the description and so on.
    #[schemars(transform = field().server_filled())]
    key_property_mappings: Option<BTreeMap<String, String>>,
}

#[derive(JsonSchema)]
struct ActionConfig {
    /// The settings and credentials of actions. They are sent when they change, and compared where Google shows them.
    #[schemars(schema_with = "free_object", default, transform = parameters())]
    action_params: Option<()>,
    /// Further parameters, each read from a Secret. A changed value is sent to Google.
    #[schemars(transform = field().fills("actionParams", Source::Secret))]
    action_params_from: Option<BTreeMap<String, SecretValue>>,
    /// Has Google make the connection that actions use. Google doesn't show it.
    #[schemars(transform = field().write_only())]
    create_bap_connection: Option<bool>,
    /// A Service Directory service through which the source is reached.
    service_name: Option<String>,
    /// Acts with the credentials in actionParams, and not as each user.
    use_static_secrets: Option<bool>,
}

#[derive(JsonSchema)]
struct BapConfig {
    /// What the connection is for.
    #[schemars(transform = field().unordered())]
    supported_connector_modes: Option<Vec<BapMode>>,
    /// The actions that are allowed.
    #[schemars(transform = field().unordered())]
    enabled_actions: Option<Vec<String>>,
}

#[derive(JsonSchema)]
struct Destination {
    /// Which destination this is, such as url.
    key: Option<String>,
    /// Its addresses.
    destinations: Option<Vec<Host>>,
    /// Its other settings.
    #[schemars(schema_with = "free_object", default, transform = returned_parameters())]
    params: Option<()>,
}

#[derive(JsonSchema)]
struct Host {
    /// A public host or URL.
    host: Option<String>,
    /// Its port.
    #[schemars(transform = field().min(0).max(65535))]
    port: Option<i32>,
}

#[derive(JsonSchema)]
struct Credentials {
    /// The credentials. Google doesn't show them, so they are sent when they change.
    #[schemars(schema_with = "free_object", default, transform = parameters())]
    auth_params: Option<()>,
    /// Further parameters, each read from a Secret. A changed value is sent to Google.
    #[schemars(transform = field().fills("authParams", Source::Secret))]
    auth_params_from: Option<BTreeMap<String, SecretValue>>,
    /// Other settings.
    #[schemars(schema_with = "free_object", default, transform = field().sensitive())]
    additional_params: Option<()>,
}

#[derive(JsonSchema)]
struct IdentitySchedule {
    /// Time between syncs.
    #[schemars(transform = seconds())]
    refresh_interval: Option<String>,
}

wire_enum!(SyncMode: PERIODIC STREAMING);
wire_enum!(ConnectorMode: DATA_INGESTION ACTIONS FEDERATED EUA FEDERATED_AND_EUA);
wire_enum!(BapMode: DATA_INGESTION ACTIONS END_USER_AUTHENTICATION);
