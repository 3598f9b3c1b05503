//! The ProjectProvision kind.

use super::parts::*;

pub fn kind() -> Kind {
    let definition = define::<Spec>("ProjectProvision", "projectprovisions");
    let address = Address::new(&[Parent::Location], "provision").named(Naming::Singleton);
    let methods = Methods {
        read: Read::Project,
        create: Create::Verb {
            verb: "provision",
            id_parameter: None,
        },
        update: Update::Consent,
        ..Methods::AUTOMATIC
    };
    Kind {
        health: Some(progress),
        predict: Some(|_, project| {
            project["provisionCompletionTime"] = json!("known-after-create")
        }),
        output_only: &[
            "configurableBillingStatus",
            "customerProvidedConfig",
            "experienceState",
            "ownerDirectoryCustomerId",
            "ownerOrganizationId",
            "provisionCompletionTime",
            "serviceTermsMap",
        ],
        ..Kind::new(definition, address, methods, Holds::Settings)
    }
}

fn progress(project: &Value) -> Health {
    match text(&project["provisionCompletionTime"]) {
        "" => Health::of("project", "PROVISIONING", Readiness::Busy),
        _ => Health::of("project", "PROVISIONED", Readiness::Working),
    }
}

/// Prepares a new project for Discovery Engine, and accepts Google's terms for it. The project's other objects wait for
/// it. Nothing undoes it.
#[derive(JsonSchema)]
struct Spec {
    /// Says that you have read the terms for data use at https://cloud.google.com/retail/data-use-terms, and accept
    /// them. It must be true.
    #[schemars(transform = field().rule("self == true", "Google provisions a project only if you accept its terms; read them and set it to true, or remove this object"))]
    accept_data_use_terms: bool,
    /// The version of those terms, such as 2022-11-23. A later one is accepted when you put it here.
    #[schemars(transform = field().only_rises().pattern("^[0-9]{4}-[0-9]{2}-[0-9]{2}$", "a date in quotes, such as '2022-11-23'"))]
    data_use_terms_version: String,
    /// The new Gemini Enterprise (PROVISION_INTENT_SOBI) or the classic one (PROVISION_INTENT_LEGACY). If left out,
    /// Google chooses. Used only when the project is provisioned.
    #[schemars(transform = field().immutable().write_only())]
    provision_intent: Option<Intent>,
    /// Settings of the Business edition. Used only when the project is provisioned.
    #[schemars(transform = field().immutable().write_only())]
    saas_params: Option<SaasParams>,
}

#[derive(JsonSchema)]
struct SaasParams {
    /// Provisions the project for the Business edition.
    is_biz: Option<bool>,
    /// Says that you have read that edition's terms on quality of service, and accept them.
    accept_biz_qos: Option<bool>,
}

wire_enum!(Intent: PROVISION_INTENT_SOBI PROVISION_INTENT_LEGACY);
