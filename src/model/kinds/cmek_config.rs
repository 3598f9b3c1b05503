//! The CmekConfig kind.

use super::parts::*;

pub fn kind() -> Kind {
    let definition = define::<Spec>("CmekConfig", "cmekconfigs");
    let address = Address::new(&[Parent::Location], "cmekConfigs");
    let methods = Methods {
        create: Create::Upsert,
        update: Update::Replace,
        list: List::Whole,
        ..Methods::standard(None)
    };
    Kind {
        used_by: &["dataStores", "engines", "identityMappingStores"],
        unset_before_delete: Some("setDefault"),
        health: Some(key_state),
        output_only: &[
            "isDefault",
            "kmsKeyVersion",
            "lastRotationTimestampMicros",
            "notebooklmState",
            "state",
        ],
        ..Kind::new(definition, address, methods, Holds::Data)
    }
}

fn key_state(config: &Value) -> Health {
    let state = config["state"].as_str().unwrap_or("CREATING");
    let readiness = match state {
        "ACTIVE" | "ACTIVE_ROTATING" => Readiness::Working,
        "CREATING" => Readiness::Busy,
        _ => Readiness::Failed("Check the key, and that Google's service agent may use it.".into()),
    };
    Health::of("key", state, readiness)
}

/// A customer-managed key that encrypts a location's data. The one that the console sets up has the id
/// default_cmek_config.
#[derive(JsonSchema)]
struct Spec {
    /// The location, which must be us or eu.
    #[schemars(transform = field().local().identity().max(40).pattern("^(us|eu)$", "us or eu"))]
    location: String,
    /// The Cloud KMS key's resource name. Fixed once created.
    #[schemars(transform = full_name("keyRings/ID/cryptoKeys/ID").immutable())]
    kms_key: String,
    /// Makes it the key of all new data in the location. Left out, a create sets it, and an update keeps what Google
    /// has.
    #[schemars(transform = field().in_query().returned_at("isDefault").never_cleared().on_create(true).risky(false, "setDefault: false takes the key's protection from new end-user data"))]
    set_default: Option<bool>,
    /// Further keys, which some features need.
    #[schemars(transform = field().unordered())]
    single_region_keys: Option<Vec<RegionalKey>>,
}

#[derive(JsonSchema)]
struct RegionalKey {
    /// The key's resource name.
    #[schemars(transform = full_name("keyRings/ID/cryptoKeys/ID"))]
    kms_key: String,
}
