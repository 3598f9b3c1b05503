//! What tunes an app: controls, serving configs, and the widget.

use serde_json::{Value, json};

use super::collections::Collection;
use super::error::Refusal;
use super::resources::parent_of;
use super::{World, list, mask, text};

/// Only what Google takes as an expression's first word is known.
pub fn check_ranking(expression: &str) -> Result<(), Refusal> {
    let first = expression
        .split([' ', '(', '*', '+'])
        .next()
        .unwrap_or_default();
    if ["", "relevance_score", "dotProduct"].contains(&first) || first.parse::<f64>().is_ok() {
        return Ok(());
    }
    Err(Refusal::invalid(format!(
        "ServingConfig ranking expression \"{expression}\" is invalid: line 1:0 [{first}] mismatched input '{first}' \
         expecting {{'relevance_score', 'dotProduct', NUM}}."
    )))
}

impl World {
    /// The ids of the serving configs that list a control.
    pub(super) fn serving_configs_of(&self, control: &str) -> Vec<&str> {
        let id = json!(control.rsplit('/').next());
        let lists_it = |config: &Value| {
            let mut fields = config.as_object().into_iter().flatten();
            fields.any(|(field, ids)| field.ends_with("ControlIds") && list(ids).contains(&id))
        };
        let configs = self.members(&format!("{}/servingConfigs", parent_of(control)));
        configs
            .filter(|(_, config)| lists_it(config))
            .filter_map(|(name, _)| name.rsplit('/').next())
            .collect()
    }

    pub(super) fn check_control(&self, control: &Value) -> Result<(), Refusal> {
        let fields = control.as_object().into_iter().flatten();
        if fields
            .filter(|(field, _)| field.ends_with("Action"))
            .count()
            != 1
        {
            return Err(Refusal::invalid(
                "A control needs exactly one action, and its type can't be changed.",
            ));
        }
        if control["solutionType"] == "SOLUTION_TYPE_SEARCH"
            && list(&control["useCases"]).len() != 1
        {
            return Err(Refusal::invalid(
                "A search control needs exactly one use case.",
            ));
        }
        if control.get("synonymsAction").is_some()
            && control["conditions"][0].get("queryTerms").is_some()
        {
            return Err(Refusal::invalid("A synonyms control takes no query terms."));
        }
        Ok(())
    }

    pub(super) fn check_mask(
        &self,
        collection: &Collection,
        paths: &[String],
        body: &Value,
    ) -> Result<(), Refusal> {
        for path in paths {
            let is_whole_action =
                path.ends_with("Action") || path == "promoteAction.searchLinkPromotion";
            match collection.message {
                "Control"
                    if path.starts_with("promoteAction")
                        && self.settings.promote_action_masks_whole =>
                {
                    let is_whole = path == "promoteAction";
                    is_whole.then_some(()).ok_or_else(|| mask::unknown(path))?;
                }
                "Control" if is_whole_action || path.ends_with(".dataStore") => {
                    return Err(Refusal::immutable(path));
                }
                "WidgetConfig"
                    if self.settings.widget_masks_only_autocomplete
                        && path != "enableAutocomplete" =>
                {
                    return Err(mask::unknown(path));
                }
                "Template" if path == "templateMetadata" && body.get(path).is_none() => {
                    return Err(Refusal::invalid("template_metadata is missing.")
                        .with_reason("REQUEST_FIELD_MISSING"));
                }
                _ => {}
            }
        }
        Ok(())
    }

    pub(super) fn check_tuning_delete(
        &self,
        collection: &Collection,
        resource: &Value,
    ) -> Result<(), Refusal> {
        let name = text(&resource["name"]);
        match collection.message {
            "Control"
                if !self.settings.attached_control_deletable
                    && !self.serving_configs_of(name).is_empty() =>
            {
                Err(Refusal::precondition(format!(
                    "Control {name} is attached to a serving config."
                )))
            }
            "ServingConfig"
                if !self.settings.default_serving_config_deletable
                    && self.automatic(name).is_some() =>
            {
                Err(Refusal::precondition(
                    "The default serving config cannot be deleted.",
                ))
            }
            _ => Ok(()),
        }
    }
}
