//! What Google refuses in each collection.

use std::time::Duration;

use k8s_openapi::jiff::tz::TimeZone;
use serde_json::Value;
use tokio::time::Instant;

use super::collections::Collection;
use super::error::Refusal;
use super::identity_mappings::ENTRIES;
use super::resources::parent_of;
use super::{Request, World, list, mask, text};

pub fn authorizations(agent: &Value) -> impl Iterator<Item = &str> {
    let config = &agent["authorizationConfig"];
    list(&config["toolAuthorizations"])
        .iter()
        .chain([&config["agentAuthorization"]])
        .filter_map(Value::as_str)
}

pub fn data_stores(engine: &Value) -> impl Iterator<Item = String> {
    list(&engine["dataStoreIds"]).iter().map(|id| {
        format!(
            "{}/dataStores/{}",
            parent_of(text(&engine["name"])),
            text(id)
        )
    })
}

impl World {
    pub(super) fn is_immutable(&self, collection: &Collection, path: &str) -> bool {
        let (field, settings) = (path.split('.').next().unwrap_or_default(), &self.settings);
        field == "name"
            || collection.immutable.contains(&field)
            || (field == "disableAnalytics" && settings.immutable_analytics)
            || (field == "useCases" && settings.immutable_use_cases)
            || (field == "advancedSiteSearchConfig" && settings.immutable_site_search_config)
            || (!settings.patch_frames
                && settings.answer_agent_path.split('.').next() == Some(field))
    }

    fn lingers(&self, name: &str) -> bool {
        self.lingering
            .get(name)
            .is_some_and(|until| Instant::now() < *until)
    }

    /// `patched` holds the mask's paths, and is `None` for a create.
    pub(super) fn check(
        &self,
        collection: &Collection,
        resource: &Value,
        patched: Option<&[String]>,
    ) -> Result<(), Refusal> {
        if let Some(path) = collection
            .required
            .iter()
            .find(|path| resource.pointer(&mask::pointer(path)).is_none())
        {
            return Err(Refusal::required(path));
        }
        if text(&resource["displayName"]).chars().count() > collection.max_display_name {
            return Err(Refusal::invalid(format!(
                "Field \"display_name\" is longer than {} characters.",
                collection.max_display_name
            )));
        }
        let name = text(&resource["name"]);
        match collection.message {
            "Assistant" => self.check_assistant(resource, patched.is_none()),
            "Engine" => self.check_engine(resource, patched.is_none()),
            "DataStore" if patched.is_none() && self.lingers(name) => {
                Err(Refusal::precondition(format!(
                    "DataStore {name} is being deleted, please wait for deletion to complete before recreating with the same ID. The deletion could take a couple of hours."
                )))
            }
            "Agent" => self.check_agent(resource),
            "Control" => {
                self.check_control(resource)?;
                self.check_action_fits_app(resource)
            }
            "LicenseConfig" => self.check_start_date(resource),
            "ServingConfig" => super::tuning::check_ranking(text(&resource["rankingExpression"])),
            "Session" => self.check_session(name),
            "Schema" => self.check_schema(resource),
            "TargetSite" => self.check_target_site(resource),
            "Sitemap" => self.check_advanced(name),
            _ => Ok(()),
        }
    }

    fn check_assistant(&self, assistant: &Value, is_new: bool) -> Result<(), Refusal> {
        let name = text(&assistant["name"]);
        let engine_fits = self.settings.assistants_on_any_engine
            || self.existing(parent_of(name))?["appType"] == "APP_TYPE_INTRANET";
        if is_new
            && !(engine_fits
                && (self.settings.custom_assistant_ids || name.ends_with("/default_assistant")))
        {
            return Err(Refusal::invalid("Only default_assistant is allowed."));
        }
        Ok(())
    }

    fn check_engine(&self, engine: &Value, is_new: bool) -> Result<(), Refusal> {
        let (count, is_intranet) = (
            list(&engine["dataStoreIds"]).len(),
            engine["appType"] == "APP_TYPE_INTRANET",
        );
        if engine["solutionType"] == "SOLUTION_TYPE_AI_MODE" && !self.settings.ai_mode_allowlisted {
            return Err(Refusal::invalid(
                "SOLUTION_TYPE_AI_MODE is not available to this project.",
            ));
        }
        if engine["solutionType"] == "SOLUTION_TYPE_SEARCH" && !is_intranet && count == 0 {
            return Err(Refusal::invalid(
                "At least one data store id or one data store must be present",
            ));
        }
        if engine["solutionType"] == "SOLUTION_TYPE_CHAT"
            && is_new
            && engine.get("chatEngineConfig").is_none()
        {
            return Err(Refusal::invalid("chat_engine_config is required."));
        }
        if engine["solutionType"] == "SOLUTION_TYPE_RECOMMENDATION" && count != 1 {
            return Err(Refusal::invalid(
                "A recommendation engine takes exactly one data store.",
            ));
        }
        data_stores(engine).try_for_each(|store| self.check_store_of(engine, &store))
    }

    fn check_agent(&self, agent: &Value) -> Result<(), Refusal> {
        let own = text(&agent["name"]);
        for name in authorizations(agent).map(Self::spelled_by_number) {
            let others = self.resources.iter().filter(|(other, _)| *other != own);
            if self.lingers(&name)
                || others
                    .flat_map(|(_, other)| authorizations(other))
                    .any(|used| Self::spelled_by_number(used) == name)
            {
                return Err(Refusal::precondition(format!(
                    "The authorization {name} is used by another agent."
                )));
            }
        }
        Ok(())
    }

    pub(super) fn check_detached(&self, store: &str, collection: &str) -> Result<(), Refusal> {
        let mut engines = self.members(&format!("{collection}/engines"));
        if engines.any(|(_, engine)| data_stores(engine).any(|used| used == store)) {
            return Err(Refusal::precondition(format!(
                "DataStore {store} is still associated with Engines."
            )));
        }
        Ok(())
    }

    /// What the query of a write says about the resource.
    pub(super) fn take_query(
        &mut self,
        request: &Request,
        collection: &Collection,
        resource: &mut Value,
    ) -> Result<(), Refusal> {
        match collection.message {
            "DataStore" => {
                self.take_key(request, resource)?;
                self.take_store_switches(request, resource)
            }
            "Engine" => self.check_vertical(request, resource),
            "IdentityMappingStore" => self.take_key(request, resource),
            "CmekConfig" => self.take_default_switch(request, resource),
            _ => Ok(()),
        }
    }

    pub(super) fn check_delete(
        &self,
        collection: &Collection,
        resource: &Value,
        request: &Request,
    ) -> Result<(), Refusal> {
        let name = text(&resource["name"]);
        let is_automatic = || {
            self.resources
                .get(parent_of(name))
                .is_some_and(|engine| engine["appType"] == "APP_TYPE_INTRANET")
        };
        let has_sessions = || {
            self.resources
                .values()
                .any(|session| session["reasoningEngine"] == name)
        };
        match collection.message {
            "DataStore" => self.check_detached(name, parent_of(name)),
            "CmekConfig" => self.check_key_delete(resource),
            "IdentityMappingStore" if !list(&resource[ENTRIES]).is_empty() => Err(
                Refusal::precondition("The identity mapping store is not empty."),
            ),
            "Control" | "ServingConfig" => self.check_tuning_delete(collection, resource),
            "Sitemap" if request.path != name => {
                Err(Refusal::invalid("The name must have the project's number."))
            }
            "Assistant" if !self.settings.automatic_assistant_deletable && is_automatic() => Err(
                Refusal::precondition("The default assistant cannot be deleted."),
            ),
            "ReasoningEngine" if request.parameter("force") != "true" && has_sessions() => {
                Err(Refusal::precondition(format!(
                    "The ReasoningEngine \"{name}\" contains child resources: sessions."
                )))
            }
            _ => Ok(()),
        }
    }

    /// The quota starts anew at midnight, Pacific time.
    pub(super) fn count_agent_create(&mut self, name: &str) -> Result<(), Refusal> {
        let pacific = TimeZone::posix("PST8PDT,M3.2.0,M11.1.0").expect("a valid rule");
        let today = (self.clock)().to_zoned(pacific).date();
        let project = name.split('/').nth(1).unwrap_or_default();
        let day = self.settings.today.unwrap_or(today);
        let count = self.agent_creates.entry((project.into(), day)).or_default();
        if (1..=*count).contains(&self.settings.agent_creates_per_day) {
            let message = "Agent creation quota exceeded.";
            return Err(Refusal::new(429, "RESOURCE_EXHAUSTED", message));
        }
        *count += 1;
        Ok(())
    }

    pub(super) fn count_write(
        &mut self,
        collection: &Collection,
        path: &str,
    ) -> Result<(), Refusal> {
        let limit = self.settings.reasoning_engine_writes_per_minute;
        if collection.message != "ReasoningEngine" || limit == 0 {
            return Ok(());
        }
        let writes = self
            .recent_writes
            .entry(path.split('/').take(4).collect())
            .or_default();
        writes.retain(|time| time.elapsed() < Duration::from_secs(60));
        if writes.len() >= limit {
            return Err(Refusal::over_quota("Reasoning Engine write requests"));
        }
        writes.push(Instant::now());
        Ok(())
    }
}
