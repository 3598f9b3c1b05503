//! A state together with the lifecycle that moves it.

use serde_json::json;

use super::calls::Call;
use super::catalogue::Catalogue;
use super::state::{Object, State};
use super::subject::{LONG_AGO, NOW};
use crate::model::api::status::Status;
use crate::reconcile::lifecycle::Ledger;

/// The promise that was broken.
pub type Broken = &'static str;

pub struct World<'a> {
    pub state: State,
    pub catalogue: &'a mut Catalogue,
    /// Google answers every write with an operation.
    pub is_slow: bool,
    /// Set while a history is told.
    pub story: Option<&'a mut String>,
}

pub fn require(holds: bool, promise: Broken) -> Result<(), Broken> {
    if holds { Ok(()) } else { Err(promise) }
}

impl World<'_> {
    pub fn tell(&mut self, words: impl FnOnce() -> String) {
        if let Some(story) = &mut self.story {
            story.push(' ');
            story.push_str(&words());
        }
    }

    pub fn tell_call(&mut self, call: Call) {
        let Call::Store(status, _) = call else {
            return self.tell(|| format!("{call:?}"));
        };
        let Some(story) = &mut self.story else { return };
        let status = &self.catalogue.statuses[status];
        let reason = status.conditions.first().map_or("", |ready| &ready.reason);
        let ledger = json!(*Ledger::of(status)).to_string();
        let parts = [
            &*self.catalogue.subject.collection_path,
            "\"observedGeneration\":0,",
            "\"",
        ];
        let brief = parts
            .iter()
            .fold(ledger, |text, part| text.replace(part, ""));
        let brief = regex::Regex::new(r"appliedDigests:\{[^}]*\},?|parent:[^,]*,")
            .unwrap()
            .replace_all(&brief, "");
        story.push_str(&format!(
            " Store {reason} {}",
            brief.replace(NOW, "now").replace(LONG_AGO, "long ago")
        ));
    }

    pub fn status(&self, object: Object) -> &Status {
        &self.catalogue.statuses[object.status]
    }

    /// The resource of which an object has a settled record.
    pub fn recorded(&self, object: Object) -> Option<u8> {
        let status = self.status(object);
        let name = status
            .resource_name
            .as_ref()
            .filter(|_| status.origin.is_some())?;
        Some(self.catalogue.subject.id(name))
    }
}
