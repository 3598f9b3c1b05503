//! One file per kind, and the list of them.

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

mod agent;
mod ai_mode_engine;
mod assistant;
mod authorization;
mod data_store;
mod parts;
mod reasoning_engine;
mod search_engine;

use std::sync::LazyLock;

use crate::api::access::ProjectAccess;
use crate::resource::kind::Kind;
use crate::schema::Definition;
use crate::schema::build;

/// Each kind comes after those that it can refer to or live under.
pub static ALL: LazyLock<Vec<Kind>> = LazyLock::new(|| {
    let kinds = [
        data_store::kind(),
        reasoning_engine::kind(),
        authorization::kind(),
        search_engine::kind(),
        ai_mode_engine::kind(),
        assistant::kind(),
        agent::kind(),
    ];
    kinds.into_iter().map(build::complete).collect()
});

pub static PROJECT_ACCESS: LazyLock<Definition> = LazyLock::new(|| {
    build::cluster_scoped(build::define::<ProjectAccess>(
        "ProjectAccess",
        "projectaccesses",
    ))
});

pub fn named(name: &str) -> Option<&'static Kind> {
    ALL.iter().find(|kind| kind.name == name)
}

/// A kind whose resources are in this collection. Kinds that share one reach it in the same way.
pub fn of_collection(collection: &str) -> Option<&'static Kind> {
    ALL.iter()
        .find(|kind| kind.address.collection() == collection)
}

/// Takes a kind as kubectl does: its name or plural, in any letter case.
pub fn parse(text: &str) -> Result<&'static Kind, String> {
    let word = text.split('.').next().unwrap_or_default();
    let found = ALL.iter().find(|kind| {
        kind.name.eq_ignore_ascii_case(word) || kind.plural.eq_ignore_ascii_case(word)
    });
    found.ok_or_else(|| {
        format!(
            "{text:?} is not a kind; use one of {}",
            ALL.iter()
                .map(|kind| kind.name)
                .collect::<Vec<_>>()
                .join(", ")
        )
    })
}

pub fn definitions() -> impl Iterator<Item = &'static Definition> {
    ALL.iter()
        .map(|kind| &kind.definition)
        .chain([&*PROJECT_ACCESS])
}
