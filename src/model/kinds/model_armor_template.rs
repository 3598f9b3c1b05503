//! The ModelArmorTemplate kind.

use super::parts::*;

pub fn kind() -> Kind {
    let definition = define::<Spec>("ModelArmorTemplate", "modelarmortemplates");
    let address = Address::new(&[Parent::Location], "templates").in_service(Service::ModelArmor);
    let methods = Methods::standard(Some("templateId"));
    Kind {
        used_by: &["assistants"],
        ..Kind::new(definition, address, methods, Holds::Settings)
    }
}

/// A Model Armor template, with which an Assistant screens questions or answers.
#[derive(JsonSchema)]
struct Spec {
    /// Where it lives, such as us, eu or us-central1. Model Armor takes no template in global.
    #[schemars(transform = field().local().identity().max(40).pattern("^([a-z]{2}|[a-z]+(-[a-z0-9]+)+)$", "a location such as us, eu or us-central1"))]
    location: String,
    /// What is screened for.
    #[schemars(transform = field().never_absent())]
    filter_config: Filters,
    /// What happens on a match.
    #[schemars(transform = field().never_absent().server_filled())]
    template_metadata: Option<Metadata>,
    /// Google Cloud labels. Keys that are not listed are left alone.
    #[schemars(transform = field().merge(Merge::ByKey))]
    labels: Option<BTreeMap<String, String>>,
}

#[derive(JsonSchema)]
struct Filters {
    /// Harmful content.
    rai_settings: Option<ResponsibleAi>,
    /// Prompt injection and jailbreaks.
    pi_and_jailbreak_filter_settings: Option<Injection>,
    /// Links to malicious sites.
    malicious_uri_filter_settings: Option<Switch>,
    /// Sensitive data.
    #[schemars(transform = field().merge(Merge::Whole))]
    sdp_settings: Option<SensitiveData>,
}

#[derive(JsonSchema)]
struct ResponsibleAi {
    /// One for each kind of harm.
    #[schemars(transform = field().unordered())]
    rai_filters: Option<Vec<HarmFilter>>,
}

#[derive(JsonSchema)]
struct HarmFilter {
    /// The kind of harm.
    filter_type: Harm,
    /// How sure Model Armor must be.
    confidence_level: Option<Confidence>,
}

#[derive(JsonSchema)]
struct Injection {
    /// Whether it is on.
    filter_enforcement: Option<Enforcement>,
    /// How sure Model Armor must be.
    confidence_level: Option<Confidence>,
}

#[derive(JsonSchema)]
struct Switch {
    /// Whether it is on.
    filter_enforcement: Option<Enforcement>,
}

#[derive(JsonSchema)]
#[schemars(transform = field().at_most_one_of(&["basicConfig", "advancedConfig"]))]
struct SensitiveData {
    /// Google's own list of sensitive data.
    basic_config: Option<Switch>,
    /// Your own Sensitive Data Protection templates.
    advanced_config: Option<SensitiveDataTemplates>,
}

#[derive(JsonSchema)]
struct SensitiveDataTemplates {
    /// The Sensitive Data Protection template that finds it.
    inspect_template: Option<String>,
    /// The template that masks it.
    deidentify_template: Option<String>,
}

#[derive(JsonSchema)]
struct Metadata {
    /// Whether a match blocks, or is only logged.
    enforcement_type: Option<EnforcementType>,
    /// Goes on when some filters fail to run.
    ignore_partial_invocation_failures: Option<bool>,
    /// Logs each screening.
    log_sanitize_operations: Option<bool>,
    /// Logs changes of the template.
    log_template_operations: Option<bool>,
    /// The error code for a refused question.
    custom_prompt_safety_error_code: Option<i32>,
    /// The message for a refused question.
    custom_prompt_safety_error_message: Option<String>,
    /// The error code for a refused answer.
    custom_llm_response_safety_error_code: Option<i32>,
    /// The message for a refused answer.
    custom_llm_response_safety_error_message: Option<String>,
    /// Screening in other languages than English.
    multi_language_detection: Option<Languages>,
}

#[derive(JsonSchema)]
struct Languages {
    /// Whether it is on.
    enable_multi_language_detection: Option<bool>,
}

wire_enum!(Harm: SEXUALLY_EXPLICIT HATE_SPEECH HARASSMENT DANGEROUS);
wire_enum!(Confidence: LOW_AND_ABOVE MEDIUM_AND_ABOVE HIGH);
wire_enum!(Enforcement: ENABLED DISABLED);
wire_enum!(EnforcementType: INSPECT_ONLY INSPECT_AND_BLOCK);
