//! The UserStore kind.

use super::parts::*;
use crate::model::resource::seats::USER_STORE;

pub fn kind() -> Kind {
    let definition = define::<Spec>("UserStore", "userstores");
    let address = Address::new(&[Parent::Location], "userStores").with_default_id(USER_STORE);
    Kind {
        created_after: ENGINE_KINDS,
        ..Kind::new(definition, address, Methods::AUTOMATIC, Holds::Settings)
    }
}

/// How a location's users get their seats. Google has one for each location.
#[derive(JsonSchema)]
struct Spec {
    /// The name that people see.
    display_name: Option<String>,
    /// The resource name of the subscription that new users get a seat of.
    #[schemars(transform = full_name("licenseConfigs/ID"))]
    default_license_config: Option<String>,
    #[schemars(transform = field().refers("defaultLicenseConfig", &["LicenseConfig"], Gives::Name))]
    default_license_config_ref: Option<ObjectReference>,
    /// Gives each new user a seat.
    enable_license_auto_register: Option<bool>,
    /// Moves users whose seat has expired to that subscription.
    enable_expired_license_auto_update: Option<bool>,
}
