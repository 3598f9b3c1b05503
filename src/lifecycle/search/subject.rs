//! The kinds that are searched, and how the model's small values look as real manifests and resources.

use std::time::Duration;

use serde_json::{Value, json};

use super::google::Resource;
use super::state::{Age, Deletion, Spec, Word};
use crate::json::{self, segments};
use crate::kinds;
use crate::resource::kind::{Holds, Kind};

pub const NOW: &str = "2030-01-02T00:00:00Z";
pub const LONG_AGO: &str = "2030-01-01T00:00:00Z";
pub const ENGINE: &str = "projects/1/locations/global/collections/default_collection/engines/app";
const TITLE: &str = "Ours";

pub struct Subject {
    pub kind: &'static Kind,
    /// Without the value and the policies.
    spec: Value,
    pub collection_path: String,
    /// The mask path that holds both the value and its sibling.
    pub mask: &'static str,
    field: &'static str,
    pub handover_grace: Duration,
}

impl Age {
    pub fn stamp(self) -> &'static str {
        match self {
            Self::Fresh => NOW,
            Self::Old => LONG_AGO,
        }
    }
}

pub fn object_name(object: usize) -> &'static str {
    ["a", "b"][object]
}

impl Subject {
    /// The caller picks its id, Google gives it no creation time, and things live under it.
    pub fn engine() -> Self {
        let path = ENGINE.trim_end_matches("/app").into();
        Self::new(
            "SearchEngine",
            json!({"id": "app"}),
            path,
            "commonConfig.companyName",
        )
    }

    /// So that an object can be gone while its writes are still on their way.
    pub fn engine_with_no_handover_grace() -> Self {
        Self {
            handover_grace: Duration::ZERO,
            ..Self::engine()
        }
    }

    pub fn engine_with_checks() -> Self {
        let mut subject = Self::engine();
        subject.spec["verify"] =
            json!({"onFailure": "Rollback", "checks": [{"name": "c", "query": "q"}]});
        subject
    }

    pub fn has_checks(&self) -> bool {
        self.spec["verify"].is_object()
    }

    /// Google picks its id, and only its display name tells it from others.
    pub fn agent() -> Self {
        let definition = json!({"dialogflowAgent": "projects/1/locations/global/agents/flow"});
        let spec =
            json!({"engine": "app", "description": "d", "dialogflowAgentDefinition": definition});
        let path = format!("{ENGINE}/assistants/default_assistant/agents");
        Self::new("Agent", spec, path, "observabilityConfig.artifactGcsBucket")
    }

    /// Google picks its id, and it carries its maker's uid. It holds data.
    pub fn reasoning_engine() -> Self {
        let path = "projects/1/locations/us-central1/reasoningEngines".into();
        Self::new(
            "ReasoningEngine",
            json!({"location": "us-central1"}),
            path,
            "labels.owned",
        )
    }

    fn new(kind: &str, spec: Value, collection_path: String, path: &'static str) -> Self {
        let (mask, field) = path.split_once('.').unwrap();
        Self {
            kind: kinds::named(kind).unwrap(),
            spec,
            collection_path,
            mask,
            field,
            handover_grace: Duration::from_secs(5),
        }
    }

    pub fn picks_ids(&self) -> bool {
        self.kind.address.is_assigned()
    }

    /// Whether deleting an object with this spec is meant to delete what the object made.
    pub fn deletes(&self, spec: Spec) -> bool {
        let by_default = spec.deletion == Deletion::Unset && self.kind.holds == Holds::Settings;
        !spec.observes && (by_default || spec.deletion == Deletion::Delete)
    }

    pub fn value_path(&self) -> String {
        format!("{}.{}", self.mask, self.field)
    }

    pub fn name(&self, id: u8) -> String {
        match self.spec["id"].as_str() {
            Some(chosen) => format!("{}/{chosen}", self.collection_path),
            None => format!("{}/{id}", self.collection_path),
        }
    }

    pub fn id(&self, name: &str) -> u8 {
        name.rsplit('/').next().unwrap().parse().unwrap_or(0)
    }

    pub fn manifest(&self, spec: Spec) -> Value {
        let mut manifest = self.spec.clone();
        manifest["project"] = json!(1);
        manifest["displayName"] = json!(TITLE);
        manifest["revisionHistoryLimit"] = json!(0);
        if spec.is_broken {
            manifest["ignoreDrift"] = json!(["noSuchField"]);
        }
        manifest["suspend"] = json!(spec.suspended);
        manifest["managementPolicy"] = json!(if spec.observes { "Observe" } else { "Enforce" });
        manifest["adoptionPolicy"] = json!(if spec.never_adopts { "Never" } else { "Adopt" });
        if spec.deletion != Deletion::Unset {
            manifest["deletionPolicy"] = json!(format!("{:?}", spec.deletion));
        }
        self.write_value(&mut manifest, spec.value);
        manifest
    }

    pub fn resource(&self, id: u8, resource: Resource) -> Value {
        let mut fields = self.spec.clone();
        fields["name"] = json!(self.name(id));
        fields["displayName"] = json!(if resource.has_other_title {
            "Theirs"
        } else {
            TITLE
        });
        if let Some((field, value)) = self.kind.marker {
            fields[field] = json!(value);
        }
        if let Some((label, maker)) = self.kind.address.uid_label().zip(resource.maker) {
            fields["labels"][label] = json!(object_name(maker.into()));
        }
        if resource.has_sibling {
            fields[self.mask]["sibling"] = json!("console");
        }
        self.write_value(&mut fields, resource.value);
        fields
    }

    fn write_value(&self, into: &mut Value, value: Option<Word>) {
        if let Some(word) = value {
            json::set(
                into,
                &segments(&self.value_path()),
                json!(format!("{word:?}")),
            );
        }
    }

    pub fn read_value(&self, body: &Value) -> Option<Word> {
        let text = body[self.mask][self.field].as_str()?;
        [Word::One, Word::Two, Word::Console]
            .into_iter()
            .find(|word| format!("{word:?}") == text)
    }
}
