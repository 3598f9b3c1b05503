//! What a whole location shares: keys and licences.

use k8s_openapi::jiff::Span;
use k8s_openapi::jiff::civil::Date;
use serde_json::{Value, json};

use super::error::Refusal;
use super::resources::parent_of;
use super::{Request, World, text};

impl World {
    pub(super) fn take_default_switch(
        &self,
        request: &Request,
        config: &mut Value,
    ) -> Result<(), Refusal> {
        let name = text(&config["name"]);
        if !["us", "eu"]
            .iter()
            .any(|location| parent_of(name).ends_with(&format!("/{location}")))
        {
            return Err(Refusal::invalid("CMEK is supported only in us and eu."));
        }
        let old = self.resources.get(name);
        if old.is_some_and(|old| old["kmsKey"] != config["kmsKey"]) {
            return Err(Refusal::immutable("kmsKey"));
        }
        let is_default = match request.parameter("setDefault") {
            "" => {
                !self.settings.omitted_set_default_unsets
                    && old.is_some_and(|old| old["isDefault"] == true)
            }
            given => given == "true",
        };
        if is_default {
            config["isDefault"] = json!(true);
        }
        config["state"] = json!("ACTIVE");
        Ok(())
    }

    pub(super) fn check_key_delete(&self, config: &Value) -> Result<(), Refusal> {
        if config["isDefault"] == true {
            return Err(Refusal::precondition(
                "The default CmekConfig must be unset before it is deleted.",
            ));
        }
        match self
            .resources
            .values()
            .filter(|other| other["cmekConfig"]["kmsKey"] == config["kmsKey"])
            .count()
        {
            0 => Ok(()),
            count => Err(Refusal::precondition(format!(
                "There are currently {count} datastore(s) connected"
            ))),
        }
    }
}

pub fn fill_licence(licence: &mut Value) {
    let months = match text(&licence["subscriptionTerm"]) {
        "SUBSCRIPTION_TERM_ONE_YEAR" => 12,
        "SUBSCRIPTION_TERM_THREE_YEARS" => 36,
        _ => 1,
    };
    let part = |name: &str| licence["startDate"][name].as_i64().unwrap_or(1);
    let start = Date::new(part("year") as i16, part("month") as i8, part("day") as i8);
    let end = start.and_then(|start| start.checked_add(Span::new().months(months)));
    if let (Ok(end), Value::Null) = (end, &licence["endDate"]) {
        licence["endDate"] = json!({"year": end.year(), "month": end.month(), "day": end.day()});
    }
    licence["earlyTerminationDate"] = json!({});
    licence["state"] = json!("ACTIVE");
}
