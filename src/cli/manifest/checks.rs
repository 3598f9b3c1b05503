//! Warnings of checks that an engine, as its manifest has it, could never pass as meant.

use serde_json::{Value, json};

use super::validate::warning;
use crate::model::json::{Path, items};
use crate::model::resource::{Answers, Kind};
use crate::model::schema::conform::Diagnostic;

pub fn warnings(kind: &Kind, spec: &Value) -> Vec<Diagnostic> {
    let (verify, mut found) = (&spec["verify"], Vec::new());
    let checks = items(&verify["checks"]);
    if checks.is_empty() || !matches!(kind.answers, Some(Answers::Serve { .. })) {
        return found;
    }
    let add_ons = items(&spec["searchEngineConfig"]["searchAddOns"]);
    if kind.has_predefined_agent() && !add_ons.contains(&json!("SEARCH_ADD_ON_LLM")) {
        let message = "needs generated answers, or Google refuses every check; add SEARCH_ADD_ON_LLM to spec.searchEngineConfig.searchAddOns";
        found.push(warning(Path::parse("spec.verify"), message));
    }
    let remembers = verify["agentic"] == false
        || !spec["reasoningEngine"].is_null()
        || !spec["reasoningEngineRef"].is_null();
    for (index, check) in checks.iter().enumerate() {
        if !remembers && !items(&check["followUps"]).is_empty() {
            let path = Path::parse("spec.verify.checks")
                .index(index)
                .field("followUps");
            let message = "are asked without their earlier turns, which an engine's agent keeps only in a reasoning engine; set spec.reasoningEngineRef";
            found.push(warning(path, message));
        }
    }
    found
}
