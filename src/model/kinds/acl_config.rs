//! The AclConfig kind.

use super::parts::*;

pub fn kind() -> Kind {
    let definition = define::<Spec>("AclConfig", "aclconfigs");
    let address = Address::new(&[Parent::Location], "aclConfig").named(Naming::Singleton);
    let methods = Methods {
        update: Update::Replace,
        ..Methods::AUTOMATIC
    };
    Kind::new(definition, address, methods, Holds::Settings)
}

/// The identity provider that a location uses to interpret the access lists of documents. Google has one for each
/// location.
#[derive(JsonSchema)]
struct Spec {
    /// The provider that users sign in with.
    #[schemars(transform = field().merge(Merge::Whole).never_cleared().costs("The whole location shares this, and it reaches only data stores that are created afterwards."))]
    idp_config: Option<IdpConfig>,
}

#[derive(JsonSchema)]
struct IdpConfig {
    /// GSUITE for Google identities, THIRD_PARTY for a workforce pool.
    idp_type: Option<IdpType>,
    /// For THIRD_PARTY.
    external_idp_config: Option<ExternalIdp>,
}

#[derive(JsonSchema)]
struct ExternalIdp {
    /// The pool, as locations/global/workforcePools/ID.
    workforce_pool_name: Option<String>,
}

wire_enum!(IdpType: IDP_TYPE_UNSPECIFIED GSUITE THIRD_PARTY);
