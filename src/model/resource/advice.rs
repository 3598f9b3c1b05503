//! The condition that an error of Google's leads to, with what a person can do about it. Google tells many causes
//! apart only in its message, so that is read here.

use super::Error;
use crate::model::api::{Condition, Reason};
use crate::model::app_limits::HOW_TO_DETACH;
use crate::model::text::shorten;

impl Error {
    fn advice(&self) -> (Reason, &'static str) {
        let denied = |fix| (Reason::PermissionDenied, fix);
        let rejected = |fix| (Reason::Rejected, fix);
        let (code, reason, message) = match self {
            Self::Api {
                code,
                reason,
                message,
                ..
            } => (*code, reason.as_str(), message.to_lowercase()),
            Self::Unsent(_) | Self::Unanswered(_) | Self::Withdrawn => {
                return (Reason::Retrying, "");
            }
            Self::Unfinished { cause, .. } => {
                let rest = (Reason::Progressing, "The rest follow.");
                return cause.as_ref().map_or(rest, |cause| cause.advice());
            }
            Self::Endless(_) => return rejected("Check --endpoint, and any proxy on the way."),
            Self::Credentials(message) => return denied(credentials_advice(message)),
        };
        let says = |words: &str| message.contains(words);
        let refused = if code == 403 {
            Reason::PermissionDenied
        } else {
            Reason::Rejected
        };
        match code {
            _ if self.is_transient() => (Reason::Retrying, ""),
            401 => denied(CREDENTIALS),
            _ if self.is_over_the_daily_agent_quota() => rejected(
                "A project can create only so many agents each day, depending on its licences. The count starts anew \
                 at midnight Pacific time, and deop then goes on by itself. For more, give the project more licences.",
            ),
            _ if says("enableagentinvocation") || (says("allowlist") && says("agentic")) => (
                refused,
                "Agentic retrieval needs the project on Google's allowlist. To ask a SearchEngine without it, set \
                 spec.verify.agentic: false, or pass --no-agent to deop ask.",
            ),
            _ if says("allowlist") || (code == 400 && says("solution_type_ai_mode")) => (
                refused,
                "AI mode and agentic retrieval need the project on Google's allowlist; ask Google support.",
            ),
            _ if says("service account credentials is not supported") => (
                refused,
                "Google Workspace data stores answer only people, and no role changes that. Ask with a person's \
                 credentials, as with deop verify on your own machine, and remove spec.verify from this app.",
            ),
            _ if reason.starts_with("LICENSE_") || says("license_without_subscription_tier") => (
                refused,
                "The account that asks has no Gemini Enterprise seat in this project and location, and no role \
                 changes that. Give it one, or ask as a person who has one; deop doctor names the account.",
            ),
            400 if says("large language model add-on") => rejected(
                "Add SEARCH_ADD_ON_LLM to the engine's spec.searchEngineConfig.searchAddOns. If it has that, \
                 wait: a new app can take five minutes to answer.",
            ),
            _ if reason == "BILLING_DISABLED" => denied(
                "Link a billing account: gcloud billing projects link PROJECT --billing-account ID",
            ),
            _ if reason == "SECURITY_POLICY_VIOLATED" => denied(
                "VPC Service Controls refused it. Run deop inside the perimeter, or add an ingress rule for its account.",
            ),
            _ if reason == "CONSUMER_INVALID" => denied(
                "The project or the quota project doesn't exist, or was deleted; correct its id.",
            ),
            403 if says("quota project") => {
                denied("Pass --quota-project, or set quotaProject in the ProjectAccess.")
            }
            403 if reason == "USER_PROJECT_DENIED" => {
                denied("Grant roles/serviceusage.serviceUsageConsumer on the quota project.")
            }
            403 if reason == "SERVICE_DISABLED" && says("aiplatform") => {
                denied("Run: gcloud services enable aiplatform.googleapis.com")
            }
            403 if reason == "SERVICE_DISABLED" && says("discoveryengine") => {
                denied("Run: gcloud services enable discoveryengine.googleapis.com")
            }
            403 if reason == "SERVICE_DISABLED" => {
                denied("Enable that API with gcloud services enable.")
            }
            403 if says("iampolicy") && !says("discoveryengine") => {
                denied("Grant roles/resourcemanager.projectIamAdmin, or add the binding by hand.")
            }
            403 if says("resourcemanager.") => {
                denied("Grant roles/browser, or spell the project as Google does.")
            }
            403 if says("storage.") || says("bigquery.") => denied(
                "Google reads the source as its service agent, service-PROJECT_NUMBER@gcp-sa-discoveryengine.iam.gserviceaccount.com. \
                 Grant that roles/storage.objectViewer, or roles/bigquery.dataViewer and roles/bigquery.jobUser.",
            ),
            403 if says("pubsub.") => denied("Grant roles/pubsub.subscriber on the subscription."),
            403 if says("modelarmor.") => denied("Grant roles/modelarmor.admin on the project."),
            403 if says("aiplatform.") => denied("Grant roles/aiplatform.user on the project."),
            403 => denied(
                "Grant roles/discoveryengine.admin on the project; the editor role is not enough.",
            ),
            _ if says("still associated with") => (Reason::WaitingForDependency, HOW_TO_DETACH),
            _ if says("is being deleted") || says("used by another agent") => {
                (Reason::WaitingForDependency, "deop waits for that to pass.")
            }
            404 if says("/sessions/") => rejected("deop sessions list shows those that exist."),
            404 if self.is_not_found() => (
                Reason::WaitingForDependency,
                "Create it, or correct its name.",
            ),
            404 => rejected("That is not Google's own answer; check the location and --endpoint."),
            _ if says("unknown name") && (says("engineconfig") || says("answeragent")) => rejected(
                "AI mode needs the project on Google's allowlist; if it is, try another --answer-agent-path.",
            ),
            _ if says("unknown name") => {
                rejected("Remove the field, or ask Google to show it to this project.")
            }
            _ if says("immutable path") => (Reason::ImmutableField, "Set the field back."),
            _ if says("subscription reaches the limit") => {
                rejected("Buy more seats, or take some users off a list.")
            }
            _ if says("license") => {
                rejected("Give the account that deop uses a Gemini Enterprise licence.")
            }
            _ => rejected("Correct what Google names."),
        }
    }
}

fn credentials_advice(message: &str) -> &'static str {
    if message.contains("getAccessToken") {
        "Grant roles/iam.serviceAccountTokenCreator on that service account."
    } else if message.contains("invalid_grant") || message.contains("reauth") {
        "The login has expired, or was revoked. A person renews it with: gcloud auth application-default login"
    } else {
        CREDENTIALS
    }
}

const CREDENTIALS: &str = "Check the credentials: Workload Identity, the credentials or token file, and any account to impersonate.";

impl From<Error> for Condition {
    fn from(error: Error) -> Self {
        let (reason, fix) = error.advice();
        let cause = shorten(&error.to_string(), 1500);
        let cause = cause.trim_end().trim_end_matches('.');
        reason.because(format!("{cause}. {fix}").trim_end())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn condition(code: u16, status: &str, reason: &str, message: &str) -> Condition {
        let body = json!([{"error": {"code": code, "status": status, "message": message, "details": [{"reason": reason}]}}]);
        Error::from_reply(code, body.to_string().as_bytes()).into()
    }

    #[test]
    fn each_error_has_its_reason_and_fix() {
        use Reason::*;
        for (code, status, reason, message, expected, fix) in [
            (
                403,
                "PERMISSION_DENIED",
                "SERVICE_DISABLED",
                "it requires a quota project",
                PermissionDenied,
                "--quota-project",
            ),
            (
                403,
                "PERMISSION_DENIED",
                "SERVICE_DISABLED",
                "apis/api/discoveryengine",
                PermissionDenied,
                "services enable",
            ),
            (
                403,
                "PERMISSION_DENIED",
                "",
                "'discoveryengine.engines.create' denied",
                PermissionDenied,
                "discoveryengine.admin",
            ),
            (
                400,
                "INVALID_ARGUMENT",
                "",
                "Unknown name \"engineConfig\"",
                Rejected,
                "allowlist",
            ),
            (
                400,
                "INVALID_ARGUMENT",
                "",
                "contains an immutable path",
                ImmutableField,
                "Set the field back",
            ),
            (
                400,
                "FAILED_PRECONDITION",
                "",
                "DataStore x is being deleted",
                WaitingForDependency,
                "waits",
            ),
            (
                429,
                "RESOURCE_EXHAUSTED",
                "",
                "Quota exceeded",
                Retrying,
                "Quota exceeded",
            ),
        ] {
            let condition = condition(code, status, reason, message);
            assert_eq!(condition.reason, expected, "{message}");
            assert!(
                condition.message.contains(message) && condition.message.contains(fix),
                "{}",
                condition.message
            );
        }
    }
}
