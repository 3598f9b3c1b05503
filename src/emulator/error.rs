//! Errors in Google's envelope.

use serde_json::{Value, json};

pub struct Refusal {
    pub code: u16,
    /// Null for a path that no service owns, which Google's front end answers in HTML.
    pub body: Value,
}

impl Refusal {
    pub fn new(code: u16, status: &str, message: impl Into<String>) -> Self {
        Self {
            code,
            body: json!({"error": {"code": code, "message": message.into(), "status": status}}),
        }
    }

    pub fn with_reason(mut self, reason: &str) -> Self {
        let info = json!({"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": reason, "domain": "googleapis.com"});
        self.body["error"]["details"] = json!([info]);
        self
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(400, "INVALID_ARGUMENT", message)
    }

    pub fn immutable(path: &str) -> Self {
        Self::invalid(format!(
            "Field \"updateMask\" contains an immutable path \"{}\".",
            super::schema::snake_case(path)
        ))
    }

    pub fn required(path: &str) -> Self {
        Self::invalid(format!(
            "Field \"{}\" is a required field, but no value is found.",
            super::schema::snake_case(path)
        ))
    }

    pub fn precondition(message: impl Into<String>) -> Self {
        Self::new(400, "FAILED_PRECONDITION", message)
    }

    pub fn missing(message_name: &str, name: &str) -> Self {
        match message_name {
            "DataStore" => Self::new(404, "NOT_FOUND", format!("DataStore {name} not found.")),
            "LicenseConfig" => Self::new(
                404,
                "NOT_FOUND",
                format!("License config {name} does not exist."),
            ),
            _ => Self::new(
                404,
                "NOT_FOUND",
                format!("{message_name} with name \"{name}\" does not exist."),
            ),
        }
    }

    pub fn over_quota(metric: &str) -> Self {
        Self::new(
            429,
            "RESOURCE_EXHAUSTED",
            format!("Quota exceeded for quota metric '{metric}'."),
        )
        .with_reason("RATE_LIMIT_EXCEEDED")
    }

    pub fn no_route() -> Self {
        Self {
            code: 404,
            body: Value::Null,
        }
    }
}
