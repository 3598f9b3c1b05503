//! A floor's list of allowed models also limits the default model, which would otherwise answer whatever the list says.

use serde_json::json;

use crate::model::json::items;
use crate::model::kinds;
use crate::reconcile::diff::{Field, Minimum, Wiring};

const ALLOWED: &str = "generationConfig.allowedModelIds";
const DEFAULT: &str = "generationConfig.defaultModelId";

/// The default may be any allowed model, or be left to Google. A default that the floor sets itself wins.
pub fn limit_on_the_default(floor: &[Minimum], wiring: &Wiring) -> Option<Minimum> {
    let at = |path: &str| floor.iter().find(|it| it.field.path == path);
    let allowed = at(ALLOWED).filter(|_| at(DEFAULT).is_none())?;
    let (first, others) = items(&allowed.value).split_first()?;
    Some(Minimum {
        field: Field::at(kinds::assistants(), wiring, DEFAULT)?,
        value: first.clone(),
        alternatives: [others, &[json!("")]].concat(),
        ..allowed.clone()
    })
}
