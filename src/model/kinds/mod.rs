//! The list of kinds. Each has a file with its `kind()`, which says how Google's API treats it, and its `Spec`, whose
//! doc comments become the descriptions in its CRD.

#![expect(
    dead_code,
    reason = "the spec types exist for their schemas; manifests stay JSON"
)]

/// An enum whose variants are spelled as Google spells them.
macro_rules! wire_enum {
    ($name:ident: $($variant:ident)+) => {
        #[derive(schemars::JsonSchema)]
        #[allow(non_camel_case_types, clippy::upper_case_acronyms, clippy::enum_variant_names)]
        pub enum $name { $($variant),+ }
    };
}

mod acl_config;
mod agent;
mod ai_mode_engine;
mod assistant;
mod authorization;
mod canned_query;
mod chat_engine;
mod cmek_config;
mod completion_config;
mod control;
#[cfg(test)]
mod coverage;
mod data_connector;
mod data_store;
mod document_import;
mod iam_grant;
mod identity_mapping_store;
mod license_assignment;
mod license_config;
mod model_armor_template;
mod parts;
mod project_provision;
mod reasoning_engine;
mod recommendation_engine;
mod schema;
mod search_engine;
mod serving_config;
mod sitemap;
mod target_site;
mod user_store;
mod widget_config;

pub use parts::TextFrom;

use std::sync::LazyLock;

use crate::model::resource::{Kind, Live};
use crate::model::schema::{Definition, build};

/// Each kind comes after those that it can refer to or live under.
pub static ALL: LazyLock<Vec<Kind>> = LazyLock::new(|| {
    let kinds = [
        project_provision::kind(),
        acl_config::kind(),
        cmek_config::kind(),
        license_config::kind(),
        user_store::kind(),
        identity_mapping_store::kind(),
        model_armor_template::kind(),
        data_connector::kind(),
        data_store::kind(),
        schema::kind(),
        target_site::kind(),
        sitemap::kind(),
        document_import::kind(),
        reasoning_engine::kind(),
        authorization::kind(),
        search_engine::kind(),
        ai_mode_engine::kind(),
        chat_engine::kind(),
        recommendation_engine::kind(),
        control::kind(),
        serving_config::kind(),
        widget_config::kind(),
        completion_config::kind(),
        assistant::kind(),
        canned_query::kind(),
        agent::kind(),
        iam_grant::kind(),
        license_assignment::kind(),
    ];
    kinds.into_iter().map(build::complete).collect()
});

pub static PROJECT_ACCESS: LazyLock<Definition> = LazyLock::new(build::project_access);

pub static GUARDRAILS: LazyLock<Definition> = LazyLock::new(build::guardrail);

/// A kind's place in `ALL`, which has each kind after those that it can refer to.
pub fn position(name: &str) -> Option<usize> {
    ALL.iter().position(|kind| kind.name == name)
}

pub fn assistants() -> &'static Kind {
    of_collection("assistants").expect("there is a kind of assistant")
}

/// One of the kinds of engine. They all use the same requests.
pub fn engines() -> &'static Kind {
    of_collection("engines").expect("there is a kind of engine")
}

pub fn data_stores() -> &'static Kind {
    of_collection("dataStores").expect("there is a kind of data store")
}

pub fn provisions() -> &'static Kind {
    of_collection("provision").expect("there is a kind that provisions")
}

/// `None` if deop has no kind for it.
pub fn of_resource(live: &Live) -> Option<&'static Kind> {
    ALL.iter().find(|kind| {
        kind.address.collection() == live.name.collection() && kind.matches(&live.fields)
    })
}

pub fn named(name: &str) -> Option<&'static Kind> {
    ALL.iter().find(|kind| kind.name == name)
}

/// A kind whose resources are in this collection. Kinds that share a collection use the same requests.
pub fn of_collection(collection: &str) -> Option<&'static Kind> {
    ALL.iter()
        .find(|kind| kind.address.collection() == collection)
}

/// Finds a kind as kubectl does: by its name, plural or short name, in any letter case.
pub fn parse(text: &str) -> Result<&'static Kind, String> {
    let word = text.split('.').next().unwrap_or_default();
    let is_meant = |name: &str| name.eq_ignore_ascii_case(word);
    let found = ALL.iter().find(|kind| {
        let short_names = kind.short_names();
        is_meant(kind.name) || is_meant(kind.plural) || short_names.iter().any(|it| is_meant(it))
    });
    let names = || Vec::from_iter(ALL.iter().map(|kind| kind.name)).join(", ");
    found.ok_or_else(|| format!("{text:?} is not a kind; use one of {}", names()))
}

pub fn definitions() -> impl Iterator<Item = &'static Definition> {
    ALL.iter()
        .map(|kind| &kind.definition)
        .chain([&*PROJECT_ACCESS, &*GUARDRAILS])
}
