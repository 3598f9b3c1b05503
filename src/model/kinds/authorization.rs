//! The Authorization kind.

use super::parts::*;

pub fn kind() -> Kind {
    let definition = define::<Spec>("Authorization", "authorizations");
    let address = Address::new(&[Parent::Location], "authorizations");
    let methods = Methods::standard(Some("authorizationId"));
    Kind {
        used_by: &["assistants", "agents"],
        ..Kind::new(definition, address, methods, Holds::Settings)
    }
}

/// An OAuth client through which users let an agent act for them.
#[derive(JsonSchema)]
struct Spec {
    display_name: Option<DisplayName<128>>,
    /// The OAuth 2.0 client.
    server_side_oauth2: Oauth2,
}

#[derive(JsonSchema)]
struct Oauth2 {
    /// The client's id.
    client_id: NonEmptyString,
    /// The client's secret.
    #[schemars(transform = field().secret().write_only())]
    client_secret: Option<String>,
    /// The Secret key that holds the client's secret. A new value is sent to Google.
    #[schemars(transform = field().fills("clientSecret", Source::Secret))]
    client_secret_ref: KeyReference,
    /// Where the user is sent to consent, with all its query parameters.
    authorization_uri: NonEmptyString,
    /// Where Google exchanges the consent for a token.
    token_uri: NonEmptyString,
    /// The scopes to ask for.
    #[schemars(transform = field().unordered())]
    scopes: Option<Vec<String>>,
    /// Uses PKCE.
    pkce_verification_enabled: Option<bool>,
    /// Sends the client's credentials as HTTP Basic, not in the form.
    basic_authentication_enabled: Option<bool>,
}
