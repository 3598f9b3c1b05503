//! The ReasoningEngine kind.

use std::time::Duration;

use super::parts::*;
use crate::model::resource::Grant;

pub fn kind() -> Kind {
    let definition = define::<Spec>("ReasoningEngine", "reasoningengines");
    let naming = Naming::Assigned(Recognition {
        field: "displayName",
        unique_title: None,
        uid_label: Some("deop-uid"),
        grace: Duration::from_secs(180),
    });
    let address = Address::new(&[Parent::Location], "reasoningEngines")
        .in_service(Service::AiPlatform)
        .named(naming);
    let methods = Methods {
        // Its sessions go with it, which is what deletionPolicy: Delete asks for.
        delete: Delete::Itself {
            query: &[("force", "true")],
        },
        ..Methods::standard(None)
    };
    Kind {
        grant: Some(Grant {
            field: "grantDiscoveryEngineAccess",
            role: "roles/aiplatform.reasoningEngineServiceAgent",
            agent_domain: "gcp-sa-discoveryengine.iam.gserviceaccount.com",
        }),
        writes_per_minute: Some(10),
        output_only: &["etag"],
        ..Kind::new(definition, address, methods, Holds::Data)
    }
}

/// An Agent Runtime instance, which holds the sessions of multi-turn answers. Google picks its id.
#[derive(JsonSchema)]
struct Spec {
    /// The region, such as us-central1. It also selects the API host.
    #[schemars(transform = field().local().identity().max(40).pattern("^[a-z]+(-[a-z0-9]+)+$", "a region such as us-central1"))]
    location: String,
    display_name: Option<DisplayName<128>>,
    /// A note for administrators.
    description: Option<String>,
    /// Google Cloud labels. Keys that are not listed are left alone; deop adds deop-uid.
    #[schemars(transform = field().merge(Merge::ByKey))]
    labels: Option<BTreeMap<String, String>>,
    /// Encryption with a key of your own. Fixed once created.
    #[schemars(transform = field().immutable())]
    encryption_spec: Option<EncryptionSpec>,
    /// Gives Discovery Engine's service agent roles/aiplatform.reasoningEngineServiceAgent on the whole project,
    /// which multi-turn answers need. If deop added the binding, it removes it once no object asks for it.
    #[schemars(transform = field().local())]
    grant_discovery_engine_access: Option<bool>,
}

#[derive(JsonSchema)]
struct EncryptionSpec {
    /// The Cloud KMS key's resource name.
    kms_key_name: String,
}
