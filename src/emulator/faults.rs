//! Trouble on request. docs/reference/emulator.md describes each field.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Request;
use super::error::Refusal;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Fault {
    /// An HTTP method, or WRITE for any but GET.
    method: Option<String>,
    /// Text that the path must hold.
    path: Option<String>,
    /// How many matching calls pass first.
    skip: u64,
    /// How many calls it strikes; all if left out.
    times: Option<u64>,

    status: Option<u16>,
    message: Option<String>,
    reason: Option<String>,
    /// The error replaces the reply of a call that did take effect.
    pub after_effect: bool,
    /// The call is accepted, and its operation fails with this message.
    fail_operation: Option<String>,
    pub lose_reply: bool,
    pub delay_ms: u64,
    pub hold: Option<Hold>,
    drop_field: Option<String>,
    /// A stream ends early: in the error if there is one, else in the middle.
    pub break_stream: bool,
    pub endless_pages: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Hold {
    Before,
    After,
}

/// The first fault that strikes this call.
pub fn strike(faults: &mut Vec<Fault>, request: &Request) -> Option<Fault> {
    let path = request.full_path();
    let mut matching = faults.iter_mut().filter(|fault| {
        let method_fits = |method: &str| {
            method == request.method || (method == "WRITE" && request.method != "GET")
        };
        fault.times != Some(0)
            && fault.method.as_deref().is_none_or(method_fits)
            && fault.path.as_ref().is_none_or(|part| path.contains(part))
    });
    let struck = matching.find_map(|fault| {
        if fault.skip > 0 {
            fault.skip -= 1;
            return None;
        }
        fault.times = fault.times.map(|times| times - 1);
        Some(fault.clone())
    });
    faults.retain(|fault| fault.times != Some(0));
    struck
}

impl Fault {
    pub fn refusal(&self, request: &Request) -> Option<Refusal> {
        let (status, message) = match self.status? {
            400 => ("FAILED_PRECONDITION", "Precondition check failed.".into()),
            401 => (
                "UNAUTHENTICATED",
                "Request had invalid authentication credentials.".into(),
            ),
            403 => (
                "PERMISSION_DENIED",
                format!(
                    "Permission denied on resource '//discoveryengine.googleapis.com/{}' (or it may not exist).",
                    request.path
                ),
            ),
            404 => ("NOT_FOUND", "Requested entity was not found.".into()),
            409 => ("ABORTED", "There were concurrent changes.".into()),
            429 if self.message.is_none() => return Some(Refusal::over_quota("Requests")),
            429 => ("RESOURCE_EXHAUSTED", String::new()),
            502 | 503 => (
                "UNAVAILABLE",
                "The service is currently unavailable.".into(),
            ),
            504 => (
                "DEADLINE_EXCEEDED",
                "Deadline expired before operation could complete.".into(),
            ),
            _ => (
                "INTERNAL",
                "Internal error encountered. Please try again.".into(),
            ),
        };
        let refusal = Refusal::new(
            self.status?,
            status,
            self.message.clone().unwrap_or(message),
        );
        Some(match &self.reason {
            Some(reason) => refusal.with_reason(reason),
            None => refusal,
        })
    }

    /// An operation's error has the number of its google.rpc.Code, here that of FAILED_PRECONDITION.
    pub fn operation_failure(&self) -> Option<Value> {
        Some(json!({"code": 9, "message": self.fail_operation.as_ref()?}))
    }

    pub fn spoil(&self, request: &mut Request) {
        if let Some((body, path)) = request.body.as_mut().zip(self.drop_field.as_ref()) {
            super::mask::apply(body, &Value::Null, path);
        }
    }
}
