//! What Google lets an app be made of. The operator, `deop plan` and `deop validate` all go by this.

use serde_json::Value;

use crate::model::json::{entries, items};

/// An engine's list of data stores.
pub const STORES: &str = "dataStoreIds";

pub const ONLY_STORE: &str = "Only Google's console can add, remove or replace a data store of an app that has one \
    data store. Create it with two or more to be able to change them here.";

pub const FIRST_STORES: &str = "Attaching an app's first data stores can't be undone, even by a rollback: from then on, \
    only Google's console can leave it with fewer than two.";

pub const HOW_TO_DETACH: &str = "Google keeps a data store while an app has it, and only its console can leave an app \
    with fewer than two.";

const ACTIONS_WITH_SEVERAL_STORES: [&str; 3] = ["boostAction", "filterAction", "synonymsAction"];

/// Why Google's API can't give a field another value, and the ways out. `None` if nothing here speaks against it.
pub fn refused_change(path: &str, old: &Value, new: &Value) -> Option<String> {
    let (old, new) = (items(old), items(new));
    let why = match (old.len(), new.len()) {
        _ if path != STORES || old == new => return None,
        (1, _) => {
            "the app has one data store, and Google's API can't add to, remove or replace that"
        }
        (0, 1) => {
            "Google's API can't attach a single data store to an app that exists, only two or more"
        }
        (_, 0 | 1) => {
            "the app has several data stores, and Google's API must leave it at least two"
        }
        _ => return None,
    };
    Some(format!(
        "spec.{STORES}: {why}. Set it back, make this change in Google's console, or make a new object with another id."
    ))
}

/// Whether an engine could have several data stores. Recommendation, media and healthcare apps always have one.
pub fn may_have_several_stores(solution_type: &str, engine: &Value) -> bool {
    let vertical = engine["industryVertical"].as_str();
    solution_type != "SOLUTION_TYPE_RECOMMENDATION"
        && !matches!(vertical, Some("MEDIA" | "HEALTHCARE_FHIR"))
}

/// A control's action, if an app with several data stores doesn't take it.
pub fn action_needing_one_store(control: &Value) -> Option<&str> {
    let mut fields = entries(control).map(|(field, _)| field.as_str());
    fields.find(|field| field.ends_with("Action") && !ACTIONS_WITH_SEVERAL_STORES.contains(field))
}

pub fn unsupported_action(action: &str) -> String {
    let [boost, filter, synonyms] = ACTIONS_WITH_SEVERAL_STORES;
    format!(
        "an app with several data stores takes no {action}, only {boost}, {filter} and {synonyms}; remove the \
         control, or put it under an app with one data store"
    )
}

pub fn is_gemini_enterprise(engine: &Value) -> bool {
    engine["appType"] == "APP_TYPE_INTRANET"
}

pub fn is_website(store: &Value) -> bool {
    store["contentConfig"] == "PUBLIC_WEBSITE"
}

pub fn unsupported_website(id: &str) -> String {
    format!(
        "the data store {id} is a website, which a Gemini Enterprise app can't search; attach it to a SearchEngine \
         with no appType instead"
    )
}
