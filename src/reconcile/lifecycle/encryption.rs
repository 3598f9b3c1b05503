//! The key that a manifest chooses is sent only with a create. An adopted resource must show that it has it.

use serde_json::Value;

use super::{Context, Flow};
use crate::model::api::Reason;
use crate::model::kinds;
use crate::model::resource::Live;
use crate::reconcile::diff::{Comparison, Desired, DesiredField};

/// Each field that chooses a key, and the member of `cmekConfig` that shows the choice.
const CHOICES: [(&str, &str); 3] = [
    ("kmsKeyName", "kmsKey"),
    ("cmekConfigName", "name"),
    ("disableCmek", "kmsKey"),
];

pub fn confirm(cx: &Context, desired: &Desired, live: &Live) -> Flow<()> {
    for (field, shown_as) in CHOICES {
        let is_unconfirmed = |chosen: &&DesiredField| {
            let was_never_sent = cx.common.observes() || cx.ledger.never_sent.contains(field);
            let is_hidden = chosen.field.write_only && !desired.is_ignored(&chosen.field);
            was_never_sent && is_hidden && chosen.value != false
        };
        let Some(chosen) = desired.fields.get(field).filter(is_unconfirmed) else {
            continue;
        };
        let key = match &chosen.value {
            Value::Bool(true) => &Value::Null,
            key => key,
        };
        for protected in protected(cx, live)? {
            let mut comparison = Comparison::new(cx.view.projects);
            let shown = &protected.fields["cmekConfig"][shown_as];
            if comparison.same(chosen.field.schema, key, shown) {
                continue;
            }
            if let Some(project) = comparison.unsure.first() {
                return Err(cx.look_up(project));
            }
            let reason = if cx.common.observes() {
                Reason::Drifted
            } else {
                Reason::ImmutableField
            };
            return reason.end(format!(
                "{} is not encrypted as {field} says, and Google can't change that once it exists. Correct the \
                 manifest, or make a new object with another id.",
                protected.name
            ));
        }
        cx.record(cx.ledger.confirmed(field))?;
    }
    Ok(())
}

/// A connector keeps its data in its data stores.
fn protected<'a>(cx: &Context<'a>, live: &'a Live) -> Flow<Vec<&'a Live>> {
    let Some(data_stores) = cx.kind.data_stores else {
        return Ok(vec![live]);
    };
    let stores = kinds::data_stores();
    let root = cx.common.root()?;
    let collection = root.child("collections", &cx.common.collection)?;
    let mut found = Vec::new();
    for id in data_stores(&live.fields) {
        found.extend(cx.get(stores.get_request(&stores.address.name(&collection, &id)?))?);
    }
    if found.is_empty() {
        return Reason::WaitingForDependency
            .end("It has no data store yet that could show which key it has.");
    }
    Ok(found)
}
