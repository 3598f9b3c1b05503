//! What the controls of a serving config do to one query.

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use super::bm25::words;
use crate::emulator::resources::parent_of;
use crate::emulator::{World, list, text};

fn holds(condition: &Value, query: &str, now: Timestamp) -> bool {
    let query = query.trim().to_lowercase();
    let has_term = |term: &Value| match term["fullMatch"] == true {
        true => query == text(&term["value"]),
        false => query.contains(text(&term["value"])),
    };
    let is_now = |range: &Value| {
        let time = |field: &str| text(&range[field]).parse::<Timestamp>().ok();
        time("startTime").is_none_or(|start| start <= now)
            && time("endTime").is_none_or(|end| now <= end)
    };
    let (terms, ranges) = (
        list(&condition["queryTerms"]),
        list(&condition["activeTimeRange"]),
    );
    (terms.is_empty() || terms.iter().any(has_term))
        && (ranges.is_empty() || ranges.iter().any(is_now))
}

/// The controls that a serving config lists, and whose condition holds.
pub struct Controls<'a>(Vec<&'a Value>);

impl World {
    pub(super) fn controls(&self, serving_config: &str, query: &str) -> Controls<'_> {
        let config = self.resources.get(serving_config);
        let fields = config.and_then(Value::as_object).into_iter().flatten();
        let listed = fields
            .filter(|(field, _)| field.ends_with("ControlIds"))
            .flat_map(|(_, ids)| list(ids))
            .map(|id| format!("{}/controls/{}", parent_of(serving_config), text(id)))
            .filter_map(|name| self.resources.get(&name));
        let active =
            listed.filter(|control| holds(&control["conditions"][0], query, (self.clock)()));
        Controls(active.collect())
    }
}

impl Controls<'_> {
    /// The actions of one type on the documents of a store.
    pub fn on_store(&self, action: &str, store: &str) -> impl Iterator<Item = &Value> {
        let actions = self.0.iter().filter_map(move |control| control.get(action));
        actions.filter(move |action| World::spelled_by_number(text(&action["dataStore"])) == store)
    }

    /// The query's words, and those of their synonyms.
    pub fn terms(&self, query: &str) -> Vec<String> {
        let asked = words(query);
        let is_asked = |phrase: &Value| {
            let phrase = words(text(phrase));
            !phrase.is_empty() && asked.windows(phrase.len()).any(|part| part == phrase)
        };
        let mut terms = asked.clone();
        for control in &self.0 {
            let (both_ways, one_way) =
                (&control["synonymsAction"], &control["onewaySynonymsAction"]);
            for (from, to) in [
                (&both_ways["synonyms"], &both_ways["synonyms"]),
                (&one_way["queryTerms"], &one_way["synonyms"]),
            ] {
                if list(from).iter().any(is_asked) {
                    terms.extend(list(to).iter().flat_map(|phrase| words(text(phrase))));
                }
            }
        }
        terms.sort();
        terms.dedup();
        terms
    }

    pub fn redirect(&self) -> Option<&Value> {
        let mut controls = self.0.iter();
        controls.find_map(|control| control["redirectAction"].get("redirectUri"))
    }
}
