//! The LicenseConfig kind.

use super::parts::*;

pub fn kind() -> Kind {
    let definition = define::<Spec>("LicenseConfig", "licenseconfigs");
    let address = Address::new(&[Parent::Location], "licenseConfigs");
    let methods = Methods {
        delete: Delete::Abandon,
        ..Methods::standard(Some("licenseConfigId"))
    };
    Kind {
        health: Some(term),
        advise: Some(ask_for_a_start_date),
        output_only: &[
            "billingAccountLicenseConfig",
            "earlyTerminated",
            "earlyTerminationDate",
            "geminiBundle",
            "lastUserUpdateTime",
            "state",
        ],
        ..Kind::new(definition, address, methods, Holds::Data)
    }
}

fn ask_for_a_start_date(spec: &Value) -> Option<(&'static str, &'static str)> {
    let is_missing = spec["startDate"].is_null() && spec["freeTrial"] != true;
    is_missing.then_some((
        "startDate",
        "Google refuses a create without this, unless it has freeTrial: true",
    ))
}

fn term(license: &Value) -> Health {
    let state = license["state"].as_str().unwrap_or("STATE_UNSPECIFIED");
    let readiness = match state {
        "ACTIVE" => Readiness::Working,
        "EXPIRED" | "WITHDRAWN" | "DEACTIVATING" => {
            Readiness::Failed("Renew it in Google's console, or move its users to another.".into())
        }
        _ => Readiness::Idle,
    };
    Health::of("subscription", state, readiness)
}

/// A subscription with seats. Google intends creating one only for trials and NotebookLM, so adopt a paid one by its
/// id. It can't be deleted.
#[derive(JsonSchema)]
struct Spec {
    /// The number of seats.
    #[schemars(transform = field().min(0).never_cleared().costs("The number of seats may be billed."))]
    license_count: i64,
    /// The edition.
    #[schemars(transform = field().never_cleared())]
    subscription_tier: SubscriptionTier,
    /// How long it runs.
    #[schemars(transform = field().never_cleared())]
    subscription_term: Term,
    /// Its first day. Only a trial can do without it.
    #[schemars(transform = field().merge(Merge::Whole).never_cleared())]
    start_date: Option<Date>,
    /// Its last day. Google works it out from the term.
    #[schemars(transform = field().merge(Merge::Whole).never_cleared().server_filled())]
    end_date: Option<Date>,
    /// Renews it at its end.
    auto_renew: Option<bool>,
    /// Marks it as a trial.
    free_trial: Option<bool>,
}

wire_enum!(Term: SUBSCRIPTION_TERM_ONE_MONTH SUBSCRIPTION_TERM_ONE_YEAR SUBSCRIPTION_TERM_THREE_YEARS
    SUBSCRIPTION_TERM_CUSTOM);
