//! The LicenseAssignment kind.

use super::parts::*;

/// An email address, or a principal of a workforce pool. It has no room for a prefix such as `group:`.
const USER_PATTERN: &str = "^([A-Za-z0-9._%+'=&-][A-Za-z0-9._%+'#=&-]{0,127}@[A-Za-z0-9.-]{1,253}|principal://[!-~]{1,400})$";
const USER_FORM: &str = "one person's email address, such as ada@example.com, or a principal:// identifier; a group can't have a seat";

pub fn kind() -> Kind {
    let definition = define::<Spec>("LicenseAssignment", "licenseassignments");
    let address = Address::new(&[Parent::UserStore], "licenseAssignments");
    let methods = Methods {
        read: Read::Seats,
        update: Update::Seats,
        delete: Delete::Clear,
        ..Methods::AUTOMATIC
    };
    Kind {
        created_after: ENGINE_KINDS,
        advise: Some(other_location),
        ..Kind::new(definition, address, methods, Holds::Settings)
    }
}

fn other_location(spec: &Value) -> Option<(&'static str, &'static str)> {
    let config: ResourceName = text(&spec["licenseConfig"]).parse().ok()?;
    let advice = "is in another location, and its seats work only there; set location to match";
    (spec["location"] != config.location()).then_some(("licenseConfig", advice))
}

/// Gives seats of one subscription to some users.
#[derive(JsonSchema)]
struct Spec {
    /// The resource name of the subscription, in the same project and location. If you change it, the users move.
    #[schemars(transform = full_name("licenseConfigs/ID").local())]
    license_config: String,
    #[schemars(transform = field().refers("licenseConfig", &["LicenseConfig"], Gives::Name))]
    license_config_ref: Option<ObjectReference>,
    /// The people who get a seat, such as ada@example.com. One that you remove from the list loses it. Users who got a
    /// seat in another way are left alone.
    #[schemars(transform = field().max(10_000).unordered().merge(Merge::ByMember(Members::WithSeat))
        .pattern(USER_PATTERN, USER_FORM))]
    users: Vec<String>,
    /// Reads users from a ConfigMap, one on each line.
    #[schemars(transform = from_config_map("users"))]
    users_from: Option<TextFrom>,
}
