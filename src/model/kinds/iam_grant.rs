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

/// A role on one engine or data store, for some members. Its id is known only to deop.
#[derive(JsonSchema)]
struct Spec {
    /// The role, such as roles/discoveryengine.agentspaceUser.
    #[schemars(transform = field().local().identity().max(300).pattern("^((projects|organizations)/[A-Za-z0-9_.:-]+/)?roles/[A-Za-z0-9_.]+$", "a role such as roles/discoveryengine.agentspaceUser"))]
    role: String,
    /// Who gets it, such as group:staff@example.com. One that leaves the list loses the role. Others are left alone.
    #[schemars(transform = field().max(1500).unordered().merge(Merge::ByMember).pattern(r"^(allUsers|allAuthenticatedUsers|[A-Za-z]+:\S+)$", "a member such as user:ada@example.com or group:staff@example.com"))]
    members: Vec<String>,
    /// Makes the list the whole of this role on this resource: any other member loses it.
    #[schemars(transform = field().local())]
    exclusive: Option<bool>,
}
