//! The IAM permissions that each kind and command needs.

use super::Grade;
use crate::model::resource::{Create, Delete, Kind, List, Read, Service, Update};

const ADMIN: &str = "roles/discoveryengine.admin";

pub struct Requirement {
    pub purpose: String,
    pub permissions: Vec<String>,
    /// A role that has them.
    pub role: &'static str,
    /// Whether it is a problem or only a warning if they are missing.
    pub if_missing: Grade,
}

/// The purpose, its permissions, and a role that has them.
const OPTIONAL: [(&str, &str, &str); 6] = [
    (
        "checks, verify and ask",
        "discoveryengine.assistants.assist discoveryengine.assistants.get discoveryengine.engines.get discoveryengine.servingConfigs.answer discoveryengine.sessions.delete",
        ADMIN,
    ),
    (
        "a preflight",
        "discoveryengine.engines.create discoveryengine.engines.delete discoveryengine.assistants.create discoveryengine.assistants.update",
        ADMIN,
    ),
    (
        "sessions",
        "discoveryengine.sessions.create discoveryengine.sessions.get discoveryengine.sessions.list",
        ADMIN,
    ),
    (
        "other people's agents in plan and export",
        "discoveryengine.agents.manage",
        ADMIN,
    ),
    (
        "a project's id and number",
        "resourcemanager.projects.get",
        "roles/browser",
    ),
    (
        "grantDiscoveryEngineAccess",
        "resourcemanager.projects.getIamPolicy resourcemanager.projects.setIamPolicy",
        "roles/resourcemanager.projectIamAdmin",
    ),
];

/// A kind's permissions for reading, which is all that `plan` and `export` do, and those for writing.
fn of_kind(kind: &Kind) -> [Vec<String>; 2] {
    if kind.is_import() {
        let reads = "dataStores.get branches.get documents.get documents.list operations.list servingConfigs.search";
        let in_full = |it| format!("discoveryengine.{it}");
        return [reads, "documents.import"].map(|all| all.split(' ').map(in_full).collect());
    }
    let methods = kind.methods;
    let collection = match kind.address.collection() {
        plural if plural.ends_with('s') => plural.into(),
        singleton => format!("{singleton}s"),
    };
    let own = |verb: &str| format!("{collection}.{verb}");
    let on_parents = |verb: &str| vec![format!("engines.{verb}"), format!("dataStores.{verb}")];
    let reads = match (methods.read, methods.list) {
        (Read::Policy, _) => on_parents("getIamPolicy"),
        (Read::FromList, _) => vec![own("fetch")],
        (_, List::Never) => vec![own("get")],
        (_, List::Inside { field, .. }) => vec![own("get"), format!("{field}.list")],
        (_, List::Paged | List::Whole) => vec![own("get"), own("list")],
    };
    let mut writes = match methods.update {
        Update::Policy => on_parents("setIamPolicy"),
        Update::Masked | Update::Replace => vec![own("update")],
        Update::Never => Vec::new(),
    };
    writes.extend(match methods.create {
        Create::Post { .. } => Some(own("create")),
        Create::Verb { verb, .. } => Some(format!("locations.{}", verb.trim_end_matches("V2"))),
        Create::Upsert | Create::Preexisting | Create::Import => None,
    });
    writes.extend(match methods.delete {
        Delete::Itself { .. } => Some(own("delete")),
        Delete::ViaParent => Some("collections.delete".into()),
        Delete::Clear | Delete::Abandon => None,
    });
    let service = kind.address.service.name();
    [reads, writes].map(|all| all.iter().map(|it| format!("{service}.{it}")).collect())
}

/// A service other than Discovery Engine may well be unused, unless `--kind` asked about it.
pub fn grade_if_missing(service: Service, was_chosen: bool) -> Grade {
    match was_chosen || service == Service::DiscoveryEngine {
        true => Grade::Problem,
        false => Grade::Warning,
    }
}

pub fn requirements(kinds: &[&Kind], were_chosen: bool) -> Vec<Requirement> {
    let mut all = Vec::new();
    let mut add = |purpose: String, permissions, role, if_missing| {
        all.push(Requirement {
            purpose,
            permissions,
            role,
            if_missing,
        });
    };
    let polling = vec!["discoveryengine.operations.get".into()];
    add(
        "following operations".into(),
        polling,
        ADMIN,
        Grade::Problem,
    );
    for kind in kinds {
        let role = match kind.address.service {
            Service::AiPlatform => "roles/aiplatform.user",
            Service::ModelArmor => "roles/modelarmor.admin",
            _ => ADMIN,
        };
        let grade = grade_if_missing(kind.address.service, were_chosen);
        let (name, [reads, writes]) = (kind.name, of_kind(kind));
        add(
            format!("{name} in run, plan and export"),
            reads,
            role,
            grade,
        );
        add(format!("{name} in run"), writes, role, grade);
    }
    for (purpose, permissions, role) in OPTIONAL {
        let permissions = permissions.split(' ').map(String::from).collect();
        add(purpose.into(), permissions, role, Grade::Warning);
    }
    all
}
