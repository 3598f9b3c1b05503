//! The IAM permissions that each kind and command needs. `make generate` writes them to docs/reference/permissions.md.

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
const OPTIONAL: [(&str, &str, &str); 8] = [
    (
        "checks, verify and ask",
        "discoveryengine.assistants.assist discoveryengine.assistants.get discoveryengine.engines.get discoveryengine.servingConfigs.answer discoveryengine.sessions.delete",
        ADMIN,
    ),
    (
        "the judge of reference answers",
        "aiplatform.endpoints.predict",
        "roles/aiplatform.user",
    ),
    (
        "a preflight",
        "discoveryengine.engines.create discoveryengine.engines.delete discoveryengine.engines.update discoveryengine.assistants.create discoveryengine.assistants.update discoveryengine.servingConfigs.get discoveryengine.servingConfigs.list discoveryengine.servingConfigs.update discoveryengine.controls.get discoveryengine.controls.list discoveryengine.controls.create",
        ADMIN,
    ),
    ("search", "discoveryengine.servingConfigs.search", ADMIN),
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
    let on_parents = |verb: &str| {
        let parents = kind.address.parents.iter();
        Vec::from_iter(parents.map(|it| format!("{}.{verb}", it.collection())))
    };
    let reads = match (methods.read, methods.list) {
        (Read::Policy, _) => on_parents("getIamPolicy"),
        (Read::Seats, _) => [
            on_parents("listUserLicenses"),
            vec!["licenseConfigs.get".into()],
        ]
        .concat(),
        (Read::Project, _) => vec!["projects.get".into()],
        (Read::FromList, _) => vec![own("fetch")],
        (_, List::Never) => vec![own("get")],
        (_, List::Inside { field, .. }) => vec![own("get"), format!("{field}.list")],
        (_, List::Paged | List::Whole) => vec![own("get"), own("list")],
    };
    let mut writes = match methods.update {
        Update::Policy => on_parents("setIamPolicy"),
        Update::Seats => on_parents("batchUpdateUserLicenses"),
        Update::Consent => vec!["projects.reportConsentChange".into()],
        Update::Masked | Update::Replace => vec![own("update")],
        Update::Never => Vec::new(),
    };
    let configs = kind.spec().fields_with(|rules| rules.own_method);
    writes.extend(configs.map(|config| format!("{config}s.update")));
    writes.extend(kind.must_be_empty_of.map(|held| own(held.list_verb)));
    // Vertex AI guards a read of one operation with the permission to list them.
    if kind.address.service == Service::AiPlatform {
        writes.push("operations.list".into());
    }
    writes.extend(match methods.create {
        Create::Post { .. } => Some(own("create")),
        Create::Verb { verb, .. } if kind.provisions() => Some(format!("projects.{verb}")),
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::kinds;
    use crate::model::testing::assert_generated;

    const INTRODUCTION: &str = "<!-- Generated by `make generate`. Do not edit. -->

# Permissions

These are the IAM permissions that `deop doctor` tests. For a custom role, take the rows of the kinds and features that you use.
`run` is the operator, which needs both rows of a kind. [Security](../concepts/security.md#the-least-iam-role) has a few more, for
special cases. The list has never been tried on Google.

| For | Permissions | A role that has them |
|---|---|---|
";

    #[test]
    fn the_generated_list_of_permissions_is_current() {
        let mut page = String::from(INTRODUCTION);
        for it in requirements(&Vec::from_iter(kinds::ALL.iter()), false) {
            let (purpose, permissions) = (it.purpose, it.permissions.join("`, `"));
            page += &format!("| {purpose} | `{permissions}` | `{}` |\n", it.role);
        }
        assert_generated("docs/reference/permissions.md", &page);
    }

    #[test]
    fn the_calls_beside_the_standard_ones_are_covered() {
        for (kind, permission) in [
            (
                "DataStore",
                "discoveryengine.documentProcessingConfigs.update",
            ),
            ("ReasoningEngine", "aiplatform.operations.list"),
        ] {
            let [_, writes] = of_kind(kinds::named(kind).unwrap());
            assert!(writes.contains(&permission.into()), "{writes:?}");
        }
    }
}
