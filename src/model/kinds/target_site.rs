//! The TargetSite kind.

use super::parts::*;

pub fn kind() -> Kind {
    let definition = define::<Spec>("TargetSite", "targetsites").with::<UnderDataStore>();
    let naming = Naming::Assigned(Recognition {
        field: "providedUriPattern",
        unique_title: Some(UniqueTitle {
            of_spec: generated_pattern,
            normalize: plain_pattern,
        }),
        uid_label: None,
        grace: DEFAULT_GRACE,
    });
    let address = Address::new(&[Parent::DataStore], "siteSearchEngine/targetSites").named(naming);
    let methods = Methods {
        update: Update::Replace,
        ..Methods::standard(None)
    };
    Kind {
        health: Some(indexing),
        output_only: &[
            "failureReason",
            "generatedUriPattern",
            "indexingStatus",
            "rootDomainUri",
            "siteVerificationInfo",
        ],
        ..Kind::new(definition, address, methods, Holds::Settings)
    }
}

/// Google never shows `exactMatch`. It ends the pattern of every other site with a wildcard.
fn generated_pattern(spec: &Value) -> String {
    let pattern = text(&spec["providedUriPattern"]);
    if spec["exactMatch"] == true || pattern.ends_with('*') {
        return pattern.into();
    }
    format!("{}/*", pattern.trim_end_matches('/'))
}

/// Google's own form of a pattern may lack the scheme, and may have a slash before its wildcard.
fn plain_pattern(pattern: &str) -> String {
    let without_scheme = pattern.split_once("://").map_or(pattern, |(_, rest)| rest);
    let wildcard = if pattern.ends_with('*') { "*" } else { "" };
    format!("{}{wildcard}", without_scheme.trim_end_matches(['*', '/']))
}

fn indexing(site: &Value) -> Health {
    let state = site["indexingStatus"]
        .as_str()
        .unwrap_or("INDEXING_STATUS_UNSPECIFIED");
    let readiness = match state {
        "SUCCEEDED" => Readiness::Working,
        "FAILED" => Readiness::Failed(format!("The cause: {}", site["failureReason"])),
        _ => Readiness::Idle,
    };
    Health::of("site's indexing", state, readiness)
}

/// Pages that a website data store takes in, or leaves out. Google picks its id.
#[derive(JsonSchema)]
struct Spec {
    /// The addresses, such as www.example.com/docs/*.
    #[schemars(transform = field().min(1).max(2048).identity().immutable().write_only().returned_at("generatedUriPattern"))]
    provided_uri_pattern: String,
    /// Whether they are searched or left out. Google's default is INCLUDE.
    #[schemars(transform = field().assumed("INCLUDE").on_create("INCLUDE"))]
    r#type: Option<SiteType>,
    /// Takes only this address, and not all that hold it. Used only when the resource is created.
    #[schemars(transform = field().immutable().write_only())]
    exact_match: Option<bool>,
}

wire_enum!(SiteType: INCLUDE EXCLUDE);
