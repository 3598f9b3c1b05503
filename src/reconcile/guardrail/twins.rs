//! Deprecated fields that Google still takes, and that do the job of a newer one. Neither a floor nor a rule about the
//! newer field would hold if its twin were free.

use serde_json::{Value, json};

use crate::model::json::{self, entries, items, segments, text};
use crate::model::kinds;
use crate::model::resource::Kind;
use crate::model::schema::field_schema::FREE;
use crate::reconcile::diff::{Field, Minimum, Wiring, is_zero};

const INSTRUCTION: &str = "generationConfig.systemInstruction.additionalSystemInstruction";
const MODEL_ARMOR: &str = "customerPolicy.modelArmorConfig";

/// A kind, a deprecated field, and the field that has replaced it.
const TWINS: &[(&str, &str, &str)] = &[
    (
        "Assistant",
        "googleSearchGroundingEnabled",
        "webGroundingType",
    ),
    ("Assistant", "enabledActions", "enabledTools"),
    ("Assistant", "styleAndFormattingInstructions", INSTRUCTION),
    (
        "Assistant",
        "vertexAiSearchToolConfig.llmSystemInstructions",
        INSTRUCTION,
    ),
    ("Control", "boostAction.boost", "boostAction.fixedBoost"),
    (
        "DataConnector",
        "identityRefreshInterval",
        "identityScheduleConfig.refreshInterval",
    ),
];

/// Each deprecated field of a kind, with its replacement.
fn twins_of(kind: &Kind) -> Vec<(String, String)> {
    let listed = TWINS.iter().filter(|(name, ..)| *name == kind.name);
    let mut twins: Vec<_> = listed
        .map(|(_, old, new)| (old.to_string(), new.to_string()))
        .collect();
    if kind.name == "WidgetConfig" {
        // These settings were once at the top level.
        for group in ["accessSettings", "uiSettings"] {
            let names = kind.spec().properties[group].properties.keys();
            twins.extend(names.map(|name| (name.clone(), format!("{group}.{name}"))));
        }
    }
    twins
}

/// The resource as it is if Google goes by its deprecated fields; `None` if that makes no difference.
pub fn by_deprecated_fields(kind: &Kind, resource: &Value) -> Option<Value> {
    let mut changed = resource.clone();
    for (old, new) in twins_of(kind) {
        let Some(value) = json::get(resource, &segments(&old)).filter(|it| !is_zero(&FREE, it))
        else {
            continue;
        };
        let mirrored = kind
            .spec()
            .member(&old)
            .and_then(|it| it.rules.mirrors.as_ref());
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
    let mut implied: Vec<Minimum> = Vec::new();
    for minimum in floor {
        let path = &minimum.field.path;
        let twins = twins_of(kinds::assistants())
            .into_iter()
            .filter(|(_, new)| new == path);
        let mut paths: Vec<_> = twins.map(|(old, _)| old).collect();
        if minimum.template().is_some() {
            paths.push(format!("{MODEL_ARMOR}.failureMode"));
        }
        for field in paths
            .iter()
            .filter_map(|it| Field::at(kinds::assistants(), wiring, it))
        {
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

/// The deprecated fields of a floor that a team could overrule, each with its replacement. Instructions only add up.
pub fn overrulable(floor: &[Minimum]) -> Vec<(String, String)> {
    let sets = |path: &String| floor.iter().any(|it| it.field.path == *path);
    let mut twins = twins_of(kinds::assistants());
    twins.retain(|(old, new)| sets(old) && !sets(new) && new != INSTRUCTION);
    twins
}
