mod floors;
mod repairs;
mod rules;
mod writes;

use serde_json::{Value, json};

use super::*;

const OFF: &str = "WEB_GROUNDING_TYPE_DISABLED";
const ON: &str = "WEB_GROUNDING_TYPE_GOOGLE_SEARCH";

fn wiring() -> Wiring {
    Wiring {
        answer_agent_path: "engineConfig.answerAgent".into(),
    }
}

fn kind(name: &str) -> &'static Kind {
    kinds::named(name).unwrap()
}

/// It is enforced in project 1, unless the spec says otherwise.
fn guardrail(name: &str, spec: Value) -> Guardrail {
    let mut whole = json!({"action": "Enforce", "projects": [1]});
    json_patch::merge(&mut whole, &spec);
    Guardrail::new(name, &whole, &wiring()).unwrap()
}

/// They are named g0, g1 and so on.
fn guardrails(specs: &[Value]) -> Guardrails {
    let each = specs.iter().enumerate();
    Guardrails::new(
        each.map(|(index, spec)| Arc::new(guardrail(&format!("g{index}"), spec.clone()))),
    )
}

fn floors(floors: &[Value]) -> Guardrails {
    guardrails(&Vec::from_iter(
        floors.iter().map(|it| json!({"assistant": it})),
    ))
}

fn rule(kind: &str, expression: &str) -> Value {
    json!({"rules": [{"kind": kind, "expression": expression}]})
}
