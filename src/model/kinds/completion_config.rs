//! The CompletionConfig kind.

use super::parts::*;

pub fn kind() -> Kind {
    let definition =
        define::<Spec>("CompletionConfig", "completionconfigs").with::<EngineOrDataStore>();
    let address = Address::new(&[Parent::Engine, Parent::DataStore], "completionConfig")
        .named(Naming::Singleton);
    Kind::new(definition, address, Methods::AUTOMATIC, Holds::Settings)
}

/// The suggestions that appear while a user types. Google has one for each engine and data store.
#[derive(JsonSchema)]
struct Spec {
    /// The most suggestions for one term. Google's default is 20.
    #[schemars(transform = field().min(1).max(20).assumed(20))]
    max_suggestions: Option<i32>,
    /// How many characters must be typed first. Google's default is 1.
    #[schemars(transform = field().min(1).max(20).assumed(1))]
    min_prefix_length: Option<i32>,
    /// exact-prefix, Google's default, or out-of-order.
    #[schemars(transform = field().assumed("exact-prefix"))]
    matching_order: Option<String>,
    /// Where suggestions come from, such as document or search-history.
    #[schemars(transform = field().server_filled())]
    query_model: Option<String>,
    /// For a data store: whether Google builds suggestions by itself. Engines ignore it.
    #[schemars(transform = field().server_filled())]
    enable_mode: Option<EnableMode>,
    /// How often a query must have been asked to be suggested.
    #[schemars(transform = field().min(0).server_filled())]
    query_frequency_threshold: Option<i32>,
    /// How many users must have asked it.
    #[schemars(transform = field().min(0).server_filled())]
    num_unique_users_threshold: Option<i32>,
    /// Suggests documents too.
    should_serve_content_suggestions: Option<bool>,
}

wire_enum!(EnableMode: ENABLE_MODE_UNSPECIFIED AUTOMATIC MANUAL);
