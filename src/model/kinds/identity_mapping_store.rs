//! The IdentityMappingStore kind.

use super::parts::*;
use crate::model::resource::kind::Entries;

pub fn kind() -> Kind {
    let definition =
        define::<Spec>("IdentityMappingStore", "identitymappingstores").with::<EncryptionFields>();
    let address = Address::new(&[Parent::Location], "identityMappingStores");
    let methods = Methods {
        update: Update::Never,
        ..Methods::standard(Some("identityMappingStoreId"))
    };
    Kind {
        created_after: &["AclConfig", "CmekConfig"],
        must_be_empty_of: Some(Entries {
            list_verb: "listIdentityMappings",
            field: "identityMappingEntries",
            purge_verb: "purgeIdentityMappings",
        }),
        output_only: &["cmekConfig", "idpConfig"],
        ..Kind::new(definition, address, methods, Holds::Data)
    }
}

/// Maps another product's users and groups to your own. deop manages the store, not its entries. Google
/// deletes it only when it is empty.
#[derive(JsonSchema)]
struct Spec {
    /// The Cloud KMS key that encrypts it. Used only when the resource is created.
    #[schemars(transform = field().immutable().write_only())]
    kms_key_name: Option<String>,
}
