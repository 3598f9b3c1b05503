//! The IamGrant kind.

use super::parts::*;
use crate::model::resource::policy::AGENT_OWNER;

pub fn kind() -> Kind {
    let definition = define::<Spec>("IamGrant", "iamgrants").with::<EngineAndDataStore>();
    let address = Address::new(
        &[Parent::Agent, Parent::Engine, Parent::DataStore],
        "iamGrants",
    );
    let methods = Methods {
        read: Read::Policy,
        update: Update::Policy,
        delete: Delete::Clear,
        ..Methods::AUTOMATIC
    };
    Kind::new(definition, address, methods, Holds::Settings)
}

/// Grants a role on one engine, data store or agent to some members.
#[derive(JsonSchema)]
#[schemars(transform = field()
    .exactly_one_of(&["engine", "engineRef", "dataStore", "dataStoreRef", "agentRef"])
    .rule("!has(self.agent) || has(self.engine)", "agent is an id under an engine; set engine too, or use agentRef")
    .rule("!has(self.assistant) || has(self.agent)", "assistant only says where an agent is; set agent too, or remove it")
    .rule(
        &format!("!(has(self.agent) || has(self.agentRef)) || self.role != '{AGENT_OWNER}'"),
        "an agent has one owner, whom only a transfer in Google's console changes; give roles/discoveryengine.agentUser",
    ))]
struct Spec {
    /// The id in Google of the agent's assistant under the engine. Defaults to default_assistant.
    #[schemars(transform = parent_id())]
    assistant: Option<String>,
    /// The id in Google of the agent that it belongs to. Set engine too.
    #[schemars(transform = parent_id())]
    agent: Option<String>,
    /// The Agent object that it belongs to.
    #[schemars(transform = field().identity().refers("agent", &["Agent"], Gives::Parent))]
    agent_ref: Option<ObjectReference>,
    /// The role, such as roles/discoveryengine.agentspaceUser on an engine, or roles/discoveryengine.agentUser on an
    /// agent.
    #[schemars(transform = field().local().identity().max(300).pattern("^((projects|organizations)/[A-Za-z0-9_.:-]+/)?roles/[A-Za-z0-9_.]+$", "a role such as roles/discoveryengine.agentspaceUser"))]
    role: String,
    /// The members that get the role, such as group:staff@example.com. One that you remove from the list loses it.
    /// Members that got the role in another way are left alone.
    #[schemars(transform = field().max(1500).unordered().merge(Merge::ByMember(Members::OfRole)).pattern(r"^(allUsers|allAuthenticatedUsers|[A-Za-z]+:\S+)$", "a member such as user:ada@example.com or group:staff@example.com"))]
    members: Vec<String>,
    /// Takes the role on this resource away from every member that is not in the list.
    #[schemars(transform = field().local())]
    exclusive: Option<bool>,
}
