//! The IamGrant kind.

use super::parts::*;

pub fn kind() -> Kind {
    let definition = define::<Spec>("IamGrant", "iamgrants").with::<EngineOrDataStore>();
    let address = Address::new(&[Parent::Engine, Parent::DataStore], "iamGrants");
    let methods = Methods {
        read: Read::Policy,
        update: Update::Policy,
        delete: Delete::Clear,
        ..Methods::AUTOMATIC
    };
    Kind::new(definition, address, methods, Holds::Settings)
}

/// Grants a role on one engine or data store to some members.
#[derive(JsonSchema)]
struct Spec {
    /// The role, such as roles/discoveryengine.agentspaceUser.
    #[schemars(transform = field().local().identity().max(300).pattern("^((projects|organizations)/[A-Za-z0-9_.:-]+/)?roles/[A-Za-z0-9_.]+$", "a role such as roles/discoveryengine.agentspaceUser"))]
    role: String,
    /// The members that get the role, such as group:staff@example.com. One that you remove from the list loses it.
    /// Members that got the role in another way are left alone.
    #[schemars(transform = field().max(1500).unordered().merge(Merge::ByMember).pattern(r"^(allUsers|allAuthenticatedUsers|[A-Za-z]+:\S+)$", "a member such as user:ada@example.com or group:staff@example.com"))]
    members: Vec<String>,
    /// Takes the role on this resource away from every member that is not in the list.
    #[schemars(transform = field().local())]
    exclusive: Option<bool>,
}
