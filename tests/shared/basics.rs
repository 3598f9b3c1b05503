//! Small helpers that the end-to-end tests, the simulation and the benchmark share.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};

use super::{Cluster, eventually};

pub const API_VERSION: &str = "discoveryengine.deop.dev/v1alpha1";

pub const LOCATION: &str = "projects/acme/locations/global";

/// Long enough for a loaded machine. No test waits it out unless it fails.
pub const LONGEST_WAIT: Duration = Duration::from_secs(90);

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

pub struct Output {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Output {
    #[track_caller]
    pub fn expect(self, code: i32) -> Self {
        assert_eq!(
            self.code, code,
            "wrong exit code\n{}\n{}",
            self.out, self.err
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out)
            .unwrap_or_else(|error| panic!("{error}\n{}\n{}", self.out, self.err))
    }
}

#[track_caller]
pub fn until(what: &str, mut check: impl FnMut() -> bool) {
    eventually(|| if check() { Ok(()) } else { Err(what.into()) });
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn write(folder: &Path, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
    let file = folder.join(name);
    std::fs::create_dir_all(file.parent().unwrap())
        .and_then(|()| std::fs::write(&file, content))
        .unwrap();
    file
}

/// The project is `acme` unless the spec says otherwise.
pub fn object(kind: &str, name: &str, mut spec: Value) -> Value {
    if spec["project"].is_null() && kind != "Guardrail" {
        spec["project"] = json!("acme");
    }
    json!({"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

impl Cluster {
    /// With an empty name, the path of the list.
    pub fn path(namespace: &str, kind: &str, name: &str) -> String {
        let prefix = match kind {
            "Guardrail" => return format!("/apis/{API_VERSION}/guardrails/{name}"),
            "ProjectAccess" => return format!("/apis/{API_VERSION}/projectaccesses/{name}"),
            "Namespace" => return format!("/api/v1/namespaces/{name}"),
            "ConfigMap" | "Secret" | "Event" => "/api/v1".into(),
            "ControllerRevision" => "/apis/apps/v1".into(),
            "Lease" => "/apis/coordination.k8s.io/v1".into(),
            _ => format!("/apis/{API_VERSION}"),
        };
        let plural = format!("{}s", kind.to_lowercase()).replace("querys", "queries");
        format!("{prefix}/namespaces/{namespace}/{plural}/{name}")
            .trim_end_matches('/')
            .into()
    }

    pub fn try_apply(&self, namespace: &str, object: &Value) -> Result<Value, String> {
        let path = Self::path(
            namespace,
            text(&object["kind"]),
            text(&object["metadata"]["name"]),
        );
        match self.call(
            "APPLY",
            &format!("{path}?fieldManager=test&force=true"),
            object,
        ) {
            (200 | 201, stored) => Ok(stored),
            (_, refusal) => Err(text(&refusal["message"]).into()),
        }
    }

    pub fn new_namespace(&self) -> String {
        let name = format!("test-{:08x}", fastrand::u32(..));
        self.try_apply(
            "",
            &json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}),
        )
        .unwrap();
        name
    }
}

/// The spec of a LicenseConfig.
pub fn subscription(seats: usize) -> Value {
    json!({
        "licenseCount": seats,
        "subscriptionTier": "SUBSCRIPTION_TIER_SEARCH_AND_ASSISTANT",
        "subscriptionTerm": "SUBSCRIPTION_TERM_THREE_YEARS",
        "startDate": {"year": 2026, "month": 1, "day": 1},
        "autoRenew": true,
    })
}
