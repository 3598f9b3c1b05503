//! The kinds that are searched, and how the model's small values look as real manifests and resources.

use std::time::Duration;

use serde_json::{Value, json};

use super::google::Resource;
use super::state::{Age, Deletion, Spec, Word};
use crate::model::json::{self, segments};
use crate::model::kinds;
use crate::model::resource::{Holds, Kind};
use crate::reconcile::diff::Wiring;
use crate::reconcile::guardrail::{Guardrail, Guardrails};

pub const NOW: &str = "2030-01-02T00:00:00Z";
pub const LONG_AGO: &str = "2030-01-01T00:00:00Z";
pub const ENGINE: &str = "projects/1/locations/global/collections/default_collection/engines/app";
const FLOOR: &str = "Floor";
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
    pub guardrails: Guardrails,
}

impl Age {
    pub fn stamp(self) -> &'static str {
        match self {
            Self::Fresh => NOW,
            Self::Old => LONG_AGO,
        }
    }
}

pub fn wiring() -> Wiring {
    Wiring {
        answer_agent_path: "answerAgent".into(),
    }
}

pub fn object_name(object: usize) -> &'static str {
    ["a", "b"][object]
}

impl Subject {
    /// The caller picks its id, Google gives it no creation time, and it holds data.
    pub fn engine() -> Self {
        let path = ENGINE.trim_end_matches("/app").into();
        Self::new(
            "SearchEngine",
            json!({"id": "app"}),
            path,
            "commonConfig.companyName",
        )
    }

    /// The caller picks its id, and it is deleted by default.
    pub fn canned_query() -> Self {
        let texts = json!({"title": "t", "suggestedPrompts": [{"promptText": "p"}]});
        let spec = json!({"engine": "app", "id": "query", "defaultTexts": texts});
        let path = format!("{ENGINE}/assistants/default_assistant/cannedQueries");
        Self::new("CannedQuery", spec, path, "defaultTexts.prefix")
    }

    /// So that an object can be gone while its writes are still on their way.
    pub fn with_no_handover_grace() -> Self {
        Self {
            handover_grace: Duration::ZERO,
            ..Self::canned_query()
        }
    }

    pub fn engine_with_checks() -> Self {
        let mut subject = Self::engine();
        subject.spec["verify"] =
            json!({"onFailure": "Rollback", "checks": [{"name": "c", "query": "q"}]});
        subject
    }

    /// Its value is a banned phrase, to which a guardrail adds another. It has checks.
    pub fn guarded_assistant() -> Self {
        let spec = json!({"engine": "app", "id": "default_assistant", "verify": Self::engine_with_checks().spec["verify"]});
        let floor = json!({"customerPolicy": {"bannedPhrases": [{"phrase": FLOOR}]}});
        let guardrail = Guardrail::new(
            "g",
            &json!({"action": "Enforce", "projects": [1], "assistant": floor}),
            &wiring(),
        );
        Self {
            guardrails: Guardrails::new(guardrail.map(Into::into)),
            ..Self::new(
                "Assistant",
                spec,
                format!("{ENGINE}/assistants"),
                "customerPolicy.bannedPhrases",
            )
        }
    }

    pub fn is_guarded(&self) -> bool {
        !self.guardrails.all().is_empty()
    }

    pub fn has_floor(&self, body: &Value) -> bool {
        json::strings(&body[self.mask][self.field]).contains(&FLOOR)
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
            guardrails: Guardrails::default(),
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
        self.write_value(&mut manifest, spec.value, None);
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
        self.write_value(
            &mut fields,
            resource.value,
            resource.has_floor.then_some(FLOOR),
        );
        fields
    }

    fn write_value(&self, into: &mut Value, value: Option<Word>, floor: Option<&str>) {
        let words: Vec<_> = value
            .map(|word| format!("{word:?}"))
            .into_iter()
            .chain(floor.map(String::from))
            .collect();
        let written = match words.first() {
            None => return,
            Some(_) if self.is_guarded() => {
                words.iter().map(|word| json!({"phrase": word})).collect()
            }
            Some(word) => json!(word),
        };
        json::set(into, &segments(&self.value_path()), written);
    }

    pub fn read_value(&self, body: &Value) -> Option<Word> {
        word_in(&body[self.mask][self.field])
    }
}

pub fn word_in(value: &Value) -> Option<Word> {
    let texts = json::strings(value);
    [Word::One, Word::Two, Word::Console]
        .into_iter()
        .find(|word| texts.contains(&format!("{word:?}").as_str()))
}
