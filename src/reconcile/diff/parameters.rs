//! Finds drift in a map of parameters, of which Google returns only some.

use serde_json::{Map, Value};

use super::compare::Comparison;
use super::desired::DesiredField;
use crate::model::json::text;
use crate::model::schema::field_schema::FREE;

/// A parameter whose name ends like this is never repaired, since Google may have renewed the credential.
const CREDENTIAL_WORDS: [&str; 5] = ["secret", "token", "password", "key", "credential"];

/// The manifest's parameters for which Google returns another value.
pub fn differing(
    desired: &DesiredField,
    live: &Value,
    comparison: &mut Comparison,
) -> Map<String, Value> {
    let returned = desired.field.value_in(live);
    let mut differs = |key: &String, value: &Value| {
        let name = key.to_lowercase();
        let is_a_credential = desired.keys_from_secrets.contains(key)
            || CREDENTIAL_WORDS.iter().any(|word| name.ends_with(word));
        let is_masked = text(&returned[key]).starts_with("***");
        let is_shown = !returned[key].is_null() && !is_masked;
        is_shown && !is_a_credential && !comparison.same(&FREE, value, &returned[key])
    };
    let mut differing = desired.value.as_object().cloned().unwrap_or_default();
    differing.retain(|key, value| differs(key, value));
    differing
}
