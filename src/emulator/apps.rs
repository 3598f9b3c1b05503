//! What an app may be made of: how many data stores, of which sort, and with which controls.

use std::collections::BTreeSet;

use serde_json::Value;

use super::error::Refusal;
use super::resources::parent_of;
use super::rules::data_stores;
use super::{Request, World, list, text};

const ACTIONS_OF_BLENDED_SEARCH: [&str; 3] = ["boostAction", "filterAction", "synonymsAction"];

/// Only the console converts an app to or from a single data store.
pub fn check_store_change(request: &Request, old: &Value, new: &Value) -> Result<(), Refusal> {
    let [old, new] = [old, new].map(|engine| BTreeSet::from_iter(data_stores(engine)));
    match (old.len(), new.len()) {
        _ if old == new || request.user.is_some() => Ok(()),
        (1, _) => Err(Refusal::precondition(
            "Engines with a single data store cannot add or remove data stores.",
        )),
        (_, 0 | 1) => Err(Refusal::precondition(
            "Engines with multiple data stores can not remove data stores such that <2 data stores remain linked.",
        )),
        _ => Ok(()),
    }
}

impl World {
    pub(super) fn check_store_of(&self, engine: &Value, store: &str) -> Result<(), Refusal> {
        let is_website = self.existing(store)?["contentConfig"] == "PUBLIC_WEBSITE";
        if is_website && engine["appType"] == "APP_TYPE_INTRANET" {
            return Err(Refusal::invalid(
                "Website data stores cannot be connected to a Gemini Enterprise app.",
            ));
        }
        Ok(())
    }

    /// The console always chooses a vertical.
    pub(super) fn check_vertical(&self, request: &Request, engine: &Value) -> Result<(), Refusal> {
        let is_missing = engine.get("industryVertical").is_none() && request.user.is_none();
        if is_missing && self.settings.engines_need_vertical {
            return Err(Refusal::required("industryVertical"));
        }
        Ok(())
    }

    pub(super) fn check_action_fits_app(&self, control: &Value) -> Result<(), Refusal> {
        let app = self.existing(parent_of(text(&control["name"])))?;
        let is_supported = |action: &&str| control.get(action).is_some();
        if list(&app["dataStoreIds"]).len() < 2
            || ACTIONS_OF_BLENDED_SEARCH.iter().any(is_supported)
        {
            return Ok(());
        }
        Err(Refusal::invalid(
            "This type of control is not supported for engines with multiple data stores.",
        ))
    }
}
