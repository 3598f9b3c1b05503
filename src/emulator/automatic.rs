//! The resources that Google makes by itself. Each is stored only once someone changes it.

use serde_json::{Value, json};

use super::resources::parent_of;
use super::rules::data_stores;
use super::{Answered, Mark, World, text};

const WIDGET: &str = "widgetConfigs/default_search_widget_config";

/// Below their parent.
const ALL: [&str; 7] = [
    "aclConfig",
    "userStores/default_user_store",
    "schemas/default_schema",
    "servingConfigs/default_search",
    "servingConfigs/default_agent_answer",
    "completionConfig",
    WIDGET,
];

/// A recommendation engine's serving config has the engine's id.
fn namesake_config(engine: &str) -> String {
    let id = engine.rsplit('/').next().unwrap_or_default();
    format!("servingConfigs/{id}")
}

impl World {
    /// The resource as Google first makes it, if it does.
    pub(super) fn automatic(&self, name: &str) -> Option<Value> {
        let namesake = namesake_config(parent_of(name));
        let mut tails = ALL.into_iter().chain([namesake.as_str()]);
        let (parent, tail) =
            tails.find_map(|tail| Some((name.strip_suffix(tail)?.strip_suffix('/')?, tail)))?;
        let owner = || self.resources.get(parent);
        let solution = || {
            owner().map(|owner| {
                owner["solutionType"]
                    .as_str()
                    .unwrap_or("SOLUTION_TYPE_SEARCH")
            })
        };
        let serving_config = match solution() {
            Some("SOLUTION_TYPE_AI_MODE") => "servingConfigs/default_agent_answer",
            Some("SOLUTION_TYPE_RECOMMENDATION") => &namesake,
            _ => "servingConfigs/default_search",
        };
        let has_user_store = || {
            self.settings.provisioned || self.marks.contains(&(Mark::HasUserStore, parent.into()))
        };
        let mut resource = match tail {
            "aclConfig" => json!({"idpConfig": {}}),
            "userStores/default_user_store" if has_user_store() => json!({}),
            "schemas/default_schema" => {
                let document = json!({
                    "$schema": "https://json-schema.org/draft/2020-12/schema",
                    "type": "object",
                    "datetime_detection": true,
                    "geolocation_detection": true,
                });
                owner().map(|_| json!({"jsonSchema": document.to_string()}))?
            }
            _ if tail == serving_config => {
                json!({"displayName": "Default", "solutionType": solution()?})
            }
            "completionConfig" => owner().map(|_| json!({}))?,
            WIDGET => owner().map(|_| json!({"displayName": "Default"}))?,
            _ => return None,
        };
        resource["name"] = json!(name);
        Some(resource).filter(|_| !self.marks.contains(&(Mark::NotMade, name.into())))
    }

    /// Serves a call about a name or a collection, with what Google has made there.
    pub(super) fn with_automatic(
        &mut self,
        path: &str,
        serve: impl FnOnce(&mut Self) -> Answered,
    ) -> Answered {
        let namesake = namesake_config(path.rsplit_once('/').map_or("", |(parent, _)| parent));
        let ids = ALL
            .into_iter()
            .chain([namesake.as_str()])
            .filter_map(|tail| Some(format!("{path}/{}", tail.split_once('/')?.1)));
        let names = ids
            .chain([self.unaliased(path)])
            .filter(|name| !self.resources.contains_key(name));
        let made: Vec<_> = names
            .filter_map(|name| Some((self.automatic(&name)?, name)))
            .collect();
        for (resource, name) in &made {
            self.resources.insert(name.clone(), resource.clone());
        }
        let answered = serve(self);
        for (resource, name) in made {
            if self.resources.get(&name) == Some(&resource) {
                self.resources.remove(&name);
            }
        }
        answered
    }

    /// A data store's widget is that of its engine.
    pub(super) fn unaliased(&self, name: &str) -> String {
        let store = parent_of(name);
        if !name.ends_with(WIDGET) || !store.contains("/dataStores/") {
            return name.into();
        }
        let mut engines = self.members(&format!("{}/engines", parent_of(store)));
        let engine = engines.find(|(_, engine)| data_stores(engine).any(|used| used == store));
        engine.map_or(name.into(), |(_, engine)| {
            format!("{}/{WIDGET}", text(&engine["name"]))
        })
    }
}
