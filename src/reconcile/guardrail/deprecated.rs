//! Deprecated fields that Google still takes, and that do the job of a newer one. Neither a floor nor a rule about the
//! newer field would hold if anyone could set the deprecated one.

use serde_json::{Value, json};

use super::ValidationError;
use crate::model::json::{self, entries, items, segments, text};
use crate::model::kinds;
use crate::model::resource::Kind;
use crate::model::schema::field_schema::FREE;
use crate::reconcile::diff::{Field, Minimum, Wiring, is_zero};

const INSTRUCTION: &str = "generationConfig.systemInstruction.additionalSystemInstruction";
const FAILURE_MODE: &str = "customerPolicy.modelArmorConfig.failureMode";

/// Each deprecated field of a kind, with the field that has replaced it.
fn replacements(kind: &Kind) -> Vec<(&str, String)> {
    let listed: &[_] = match kind.name {
        "Assistant" => &[
            ("googleSearchGroundingEnabled", "webGroundingType"),
            ("enabledActions", "enabledTools"),
            ("styleAndFormattingInstructions", INSTRUCTION),
            (
                "vertexAiSearchToolConfig.llmSystemInstructions",
                INSTRUCTION,
            ),
        ],
        "Control" => &[("boostAction.boost", "boostAction.fixedBoost")],
        "DataConnector" => &[(
            "identityRefreshInterval",
            "identityScheduleConfig.refreshInterval",
        )],
        _ => &[],
    };
    let mut all = Vec::from_iter(listed.iter().map(|(old, new)| (*old, new.to_string())));
    if kind.name == "WidgetConfig" {
        // These settings were once at the top level.
        for group in ["accessSettings", "uiSettings"] {
            let names = kind.spec().properties[group].properties.keys();
            all.extend(names.map(|name| (name.as_str(), format!("{group}.{name}"))));
        }
    }
    all
}

/// The resource as it is if Google goes by its deprecated fields; `None` if that makes no difference.
pub fn other_reading(kind: &Kind, resource: &Value) -> Option<Value> {
    let mut changed = resource.clone();
    for (old, new) in replacements(kind) {
        let value = json::get(resource, &segments(old));
        let Some(value) = value.filter(|it| !is_zero(&FREE, it)) else {
            continue;
        };
        let mirrored = kind
            .spec()
            .member(old)
            .unwrap_or(&FREE)
            .rules
            .mirrors
            .as_ref();
        let value = match (mirrored, json::get(&changed, &segments(&new))) {
            (Some((_, meaning)), _) => meaning.clone(),
            (_, Some(own)) if new == INSTRUCTION => {
                format!("{}\n{}", text(own), text(value)).into()
            }
            _ if new == "enabledTools" => entries(value)
                .map(|(name, it)| (name.clone(), as_tools(it)))
                .collect(),
            _ => value.clone(),
        };
        json::set(&mut changed, &segments(&new), value);
    }
    (changed != *resource).then_some(changed)
}

fn as_tools(actions: &Value) -> Value {
    let tool = |action: &Value| json!({"toolName": action["actionName"], "toolDisplayName": action["actionDisplayName"]});
    json!({"toolInfo": items(&actions["actionInfo"]).iter().map(tool).collect::<Value>()})
}

/// What else must hold for a floor's own values to have their effect. A value that the floor sets itself wins.
pub fn implied_by(floor: &[Minimum], wiring: &Wiring) -> Vec<Minimum> {
    let kind = kinds::assistants();
    let mut implied: Vec<Minimum> = Vec::new();
    for minimum in floor {
        let mut replaced = replacements(kind);
        replaced.retain(|(_, new)| *new == minimum.field.path);
        let paths = replaced.into_iter().map(|(old, _)| old);
        let paths = paths.chain(minimum.template().map(|_| FAILURE_MODE));
        for field in paths.filter_map(|it| Field::at(kind, wiring, it)) {
            let rules = &field.schema.rules;
            let value = match &rules.mirrors {
                Some((_, meaning)) if *meaning == minimum.value => continue,
                Some(_) => json!(false),
                None if field.schema.values.is_some() => json!({}),
                None => rules.assumed.clone().unwrap_or(json!("")),
            };
            if floor.iter().chain(&implied).all(|it| it.field != field) {
                implied.push(Minimum {
                    field,
                    value,
                    ..minimum.clone()
                });
            }
        }
    }
    implied
}

/// Refuses the deprecated fields of a floor that a team could overrule. Instructions only add up, so they may stay.
pub fn errors_in(floor: &[Minimum]) -> Vec<ValidationError> {
    let sets = |path: &str| floor.iter().any(|it| it.field.path == path);
    let mut replaced = replacements(kinds::assistants());
    replaced.retain(|(old, new)| sets(old) && !sets(new) && new != INSTRUCTION);
    let error = |(old, new)| ValidationError {
        kind: kinds::assistants().name.into(),
        field: format!("assistant.{old}"),
        message: format!(
            "is deprecated, and a team could overrule it with {new}; set that instead"
        ),
    };
    replaced.into_iter().map(error).collect()
}
