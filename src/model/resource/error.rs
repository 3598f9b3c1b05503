//! What went wrong with a call.

use serde_json::Value;

use super::redact::redact;
use crate::model::json::{items, text};
use crate::model::text::without_secret;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// An error in Google's envelope. `reason` is from its ErrorInfo.
    #[error("Google answered {code} {}: {}", .status.map(|it| it.to_string()).unwrap_or_default(), .redacted.as_ref().unwrap_or(.message))]
    Api {
        code: u16,
        /// `None` for a reply that is not Google's own, such as a proxy's.
        status: Option<Code>,
        reason: String,
        message: String,
        /// Shown in place of a message that may quote a secret.
        redacted: Option<String>,
    },
    /// The request never left.
    #[error("{0}")]
    Unsent(String),
    /// The request may or may not have had its effect.
    #[error("{0}")]
    Unanswered(String),
    #[error("no Google credentials: {0}")]
    Credentials(String),
    /// A list that goes on past its limit.
    #[error("{0}")]
    Endless(String),
    /// The request never left, because it was out of date by the time the rate limit allowed it.
    #[error("the write was withdrawn")]
    Withdrawn,
    /// A batched write that has had some of its effect. Without a cause, it ran out of time or was withdrawn.
    #[error("{sent} of {total} batches were sent{}", .cause.as_ref().map(|it| format!(", and {it}")).unwrap_or_default())]
    Unfinished {
        sent: usize,
        total: usize,
        cause: Option<Box<Error>>,
    },
}

/// A google.rpc.Code. The order is that of their numbers, which are all that a failed operation gives.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::EnumString, strum::FromRepr)]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum Code {
    Ok,
    Cancelled,
    Unknown,
    InvalidArgument,
    DeadlineExceeded,
    NotFound,
    AlreadyExists,
    PermissionDenied,
    ResourceExhausted,
    FailedPrecondition,
    Aborted,
    OutOfRange,
    Unimplemented,
    Internal,
    Unavailable,
    DataLoss,
    Unauthenticated,
}

/// The HTTP status that goes with each code.
const HTTP_STATUS: [u16; 17] = [
    200, 499, 500, 400, 504, 404, 409, 403, 429, 400, 409, 400, 501, 500, 503, 500, 401,
];

impl Error {
    /// From the `error` member of a reply, a stream element or an operation.
    pub fn from_status(error: &Value) -> Self {
        let number = error["code"].as_u64().unwrap_or(500);
        let (code, status) = match Code::from_repr(number as usize) {
            Some(status) => (HTTP_STATUS[status as usize], Some(status)),
            None => (number as u16, text(&error["status"]).parse().ok()),
        };
        let reason = items(&error["details"])
            .iter()
            .find_map(|detail| detail["reason"].as_str())
            .unwrap_or_default();
        Self::Api {
            code,
            status,
            reason: reason.into(),
            message: text(&error["message"]).into(),
            redacted: None,
        }
    }

    pub fn from_reply(code: u16, body: &[u8]) -> Self {
        let parsed: Value = serde_json::from_slice(body).unwrap_or_default();
        // Streaming methods wrap the error in their array.
        let envelope = parsed.get(0).unwrap_or(&parsed);
        match envelope.get("error").filter(|error| error.is_object()) {
            Some(error) => Self::from_status(error),
            None => Self::Api {
                code,
                status: None,
                reason: String::new(),
                message: String::from_utf8_lossy(body).into(),
                redacted: None,
            },
        }
    }

    pub fn is(&self, code: Code) -> bool {
        matches!(self, Self::Api { status, .. } if *status == Some(code))
    }

    /// Only this means that a resource is absent.
    pub fn is_not_found(&self) -> bool {
        self.is(Code::NotFound)
    }

    /// Whether the same call may work in a moment.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Api { .. } if self.is_over_the_daily_agent_quota() => false,
            Self::Api { code, .. } => {
                matches!(code, 408 | 429 | 499 | 500 | 502 | 503 | 504) || self.is(Code::Aborted)
            }
            Self::Unsent(_) | Self::Unanswered(_) | Self::Withdrawn => true,
            Self::Unfinished { cause, .. } => cause.as_ref().is_none_or(|it| it.is_transient()),
            Self::Credentials(_) | Self::Endless(_) => false,
        }
    }

    pub fn surely_had_no_effect(&self) -> bool {
        match self {
            Self::Api { code, .. } => (400..499).contains(code) && *code != 408,
            Self::Unsent(_) | Self::Credentials(_) | Self::Endless(_) | Self::Withdrawn => true,
            Self::Unanswered(_) | Self::Unfinished { .. } => false,
        }
    }

    /// Whether Google examined the request, and would refuse it again. A 404 may come from a proxy.
    pub fn is_a_lasting_refusal(&self) -> bool {
        matches!(self, Self::Api { code, .. } if ![401, 404].contains(code)) && !self.is_transient()
    }

    /// Whether a list was refused because its parent can't have such resources, as a basic website has no sitemaps.
    pub fn is_inapplicable(&self) -> bool {
        (self.is(Code::FailedPrecondition) || self.is(Code::InvalidArgument))
            && matches!(self, Self::Api { message, .. } if message.contains("permitted to use"))
    }

    /// Google's answer to a create over a quota is not documented, so this takes any that speaks of one.
    pub fn is_about_a_quota(&self) -> bool {
        let says_so = |message: &str| message.to_lowercase().contains("quota");
        self.is(Code::ResourceExhausted)
            || matches!(self, Self::Api { code: 400, message, .. } if says_so(message))
    }

    /// Only its message tells it from a quota that passes within a minute.
    pub fn is_over_the_daily_agent_quota(&self) -> bool {
        let says_so = |message: &str| message.to_lowercase().contains("agent creation quota");
        matches!(self, Self::Api { code: 429, message, .. } if says_so(message))
    }

    /// Whether Google refused a path in an update's mask, as immutable or as unsupported.
    pub fn is_about_the_mask(&self) -> bool {
        let says_so = |message: &str| {
            message
                .to_lowercase()
                .replace('_', "")
                .contains("updatemask")
        };
        matches!(self, Self::Api { code: 400, message, .. } if says_so(message))
    }

    pub fn is_of_a_disabled_api(&self) -> bool {
        matches!(self, Self::Api { reason, .. } if reason == "SERVICE_DISABLED")
    }

    /// Google gives this the reason of a disabled API, so only its message tells the two apart.
    pub fn lacks_a_quota_project(&self) -> bool {
        matches!(self, Self::Api { message, .. } if message.contains("quota project"))
    }

    /// Hides all that may be a secret, in an error about a resource that holds some. `known` are those that deop has
    /// read.
    pub fn redacted(mut self, known: &[String]) -> Self {
        if let Self::Api {
            message, redacted, ..
        } = &mut self
        {
            *redacted = Some(redact(message, known));
            return self;
        }
        known
            .iter()
            .fold(self, |error, secret| error.without(secret))
    }

    /// Hides one secret, such as a token in the request headers that a proxy has quoted.
    pub fn without(mut self, secret: &str) -> Self {
        match &mut self {
            Self::Api { message, .. }
            | Self::Unsent(message)
            | Self::Unanswered(message)
            | Self::Credentials(message)
            | Self::Endless(message) => *message = without_secret(message, secret),
            Self::Unfinished { cause, .. } => {
                *cause = cause.take().map(|it| it.without(secret).into());
            }
            Self::Withdrawn => {}
        }
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn only_googles_own_404_means_absent() {
        assert!(!Error::from_reply(404, b"<html>Not Found</html>").is_not_found());
        assert!(Error::from_status(&json!({"code": 5, "message": "gone"})).is_not_found());
    }

    #[test]
    fn a_quoted_secret_is_hidden() {
        let error = Error::Unanswered(r#"bad value "a\"b" (a"b)"#.into()).without("a\"b\n");
        assert_eq!(error.to_string(), "bad value \"(sensitive)\" ((sensitive))");
    }
}
