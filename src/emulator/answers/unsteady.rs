//! The ways in which answers don't follow from the stored settings alone: they lag behind a write, and they vary.

use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use crate::emulator::{Answered, Request, World};

/// A resource as it was before a write.
pub struct OldValue {
    name: String,
    resource: Value,
    served_until: Instant,
}

impl World {
    /// Call it before a resource is replaced.
    pub(in crate::emulator) fn keep_serving(&mut self, name: &str) {
        let lag = Duration::from_millis(self.settings.serving_lag_ms);
        if !lag.is_zero()
            && !name.contains("/sessions/")
            && let Some(resource) = self.resources.get(name)
        {
            self.old_values.push(OldValue {
                name: name.into(),
                resource: resource.clone(),
                served_until: Instant::now() + lag,
            });
        }
    }

    /// Routes a question with the old values in place. Of several for one resource, the oldest counts.
    pub(in crate::emulator) fn route_question(&mut self, request: &Request) -> Answered {
        let quota = self.settings.questions_per_minute;
        self.count_call(request, "LLM query requests", quota)?;
        let mut old_values = std::mem::take(&mut self.old_values);
        old_values.retain(|old| Instant::now() < old.served_until);
        let swap = |world: &mut Self, old: &mut OldValue| {
            if let Some(resource) = world.resources.get_mut(&old.name) {
                std::mem::swap(resource, &mut old.resource);
            }
        };
        old_values.iter_mut().rev().for_each(|old| swap(self, old));
        let answered = self.route(request);
        old_values.iter_mut().for_each(|old| swap(self, old));
        self.old_values = old_values;
        answered
    }

    /// Leaves out each text of the `noise` setting, unless this answer is one of those that have it.
    pub(super) fn with_noise(&mut self, mut said: String) -> String {
        for (text, share) in &self.settings.noise {
            if said.contains(text) && self.dice.f64() >= *share {
                said = said.replace(text, "…");
            }
        }
        said
    }
}
