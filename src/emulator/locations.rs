//! What a whole location shares: keys and licences.

use k8s_openapi::jiff::Span;
use k8s_openapi::jiff::civil::Date;
use k8s_openapi::jiff::tz::TimeZone;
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

    /// Protects a new data store or identity mapping store with the key that its create asks for.
    pub(super) fn take_key(&self, request: &Request, store: &mut Value) -> Result<(), Refusal> {
        let asked = match request.parameter("cmekConfigName") {
            "" => store["kmsKeyName"].as_str(),
            config => self.existing(&Self::spelled_by_number(config))?["kmsKey"].as_str(),
        };
        if asked.is_none() && request.parameter("disableCmek") == "true" {
            return Ok(());
        }
        if let Some(key) = self.key_for(text(&store["name"]), asked) {
            store["cmekConfig"] = key;
        }
        Ok(())
    }

    /// The `cmekConfig` of a new store: the key that was asked for, or else its location's default.
    pub(super) fn key_for(&self, store: &str, asked: Option<&str>) -> Option<Value> {
        let location: Vec<_> = store.split('/').take(4).collect();
        let registered = self
            .members(&format!("{}/cmekConfigs", location.join("/")))
            .find(|(_, config)| match asked {
                Some(key) => config["kmsKey"] == key,
                None => config["isDefault"] == true,
            });
        match registered {
            Some((name, config)) => {
                Some(json!({"name": name, "kmsKey": config["kmsKey"], "state": "ACTIVE"}))
            }
            None => asked.map(|key| json!({"kmsKey": key, "state": "ACTIVE"})),
        }
    }

    pub(super) fn check_start_date(&self, licence: &Value) -> Result<(), Refusal> {
        let is_needed = licence["freeTrial"] != true || self.settings.trials_need_start_date;
        if is_needed && licence.get("startDate").is_none() {
            return Err(Refusal::required("startDate"));
        }
        Ok(())
    }

    /// A trial starts at once, whatever its first day.
    pub(super) fn licence_state(&self, licence: &Value) -> &'static str {
        let clock = || (self.clock)().to_zoned(TimeZone::UTC).date();
        let today = self.settings.today.unwrap_or_else(clock);
        let is_early = date(&licence["startDate"]).is_some_and(|start| today < start);
        let is_late = date(&licence["endDate"]).is_some_and(|end| today > end);
        if is_early && licence["freeTrial"] != true {
            "NOT_STARTED"
        } else if is_late && licence["autoRenew"] != true {
            "EXPIRED"
        } else {
            "ACTIVE"
        }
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

fn date(parts: &Value) -> Option<Date> {
    let part = |name: &str| parts[name].as_i64();
    Date::new(
        part("year")?.try_into().ok()?,
        part("month")?.try_into().ok()?,
        part("day")?.try_into().ok()?,
    )
    .ok()
}

pub fn fill_licence(licence: &mut Value) {
    let months = match text(&licence["subscriptionTerm"]) {
        "SUBSCRIPTION_TERM_ONE_YEAR" => 12,
        "SUBSCRIPTION_TERM_THREE_YEARS" => 36,
        _ => 1,
    };
    let start = date(&licence["startDate"]);
    let end = start.and_then(|start| start.checked_add(Span::new().months(months)).ok());
    if let (Some(end), Value::Null) = (end, &licence["endDate"]) {
        licence["endDate"] = json!({"year": end.year(), "month": end.month(), "day": end.day()});
    }
    licence["earlyTerminationDate"] = json!({});
}
