//! The CannedQuery kind.

use super::parts::*;

pub fn kind() -> Kind {
    let definition = define::<Spec>("CannedQuery", "cannedqueries").with::<UnderAssistant>();
    let address = Address::new(&[Parent::Assistant], "cannedQueries");
    let methods = Methods::standard(Some("cannedQueryId"));
    Kind {
        built_in_if: Some("googleDefined"),
        output_only: &["googleDefined"],
        ..Kind::new(definition, address, methods, Holds::Settings)
    }
}

/// A group of suggested questions on an assistant's first page.
#[derive(JsonSchema)]
struct Spec {
    display_name: Option<DisplayName<128>>,
    /// Whether users see it.
    enabled: Option<bool>,
    /// What users see.
    default_texts: Texts,
    /// Translations, by language tag. The map is managed as one value.
    localized_texts: Option<BTreeMap<String, Texts>>,
    /// It is shown only if the assistant has these.
    required_capabilities: Option<Vec<Capability>>,
}

#[derive(JsonSchema)]
struct Texts {
    /// The group's title.
    title: NonEmptyString,
    /// The words that each suggestion starts with.
    prefix: Option<String>,
    /// The suggestions.
    #[schemars(transform = field().min(1))]
    suggested_prompts: Vec<Prompt>,
}

#[derive(JsonSchema)]
struct Prompt {
    /// The question.
    prompt_text: NonEmptyString,
}

#[derive(JsonSchema)]
struct Capability {
    /// An action that must be set up.
    action_name: Option<String>,
}
