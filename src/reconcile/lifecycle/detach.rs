//! What must be undone before Google lets a resource be deleted.

use serde_json::{Value, json};

use super::converge::send_withdrawal;
use super::{Context, EventReason, Flow, Intent, guardrails};
use crate::model::api::Reason;
use crate::model::json::{entries, items};
use crate::model::resource::{Kind, Live};
use crate::reconcile::diff::Patch;
use crate::reconcile::diff::uses::kind_named_by_id;

/// Takes the resource out of a sibling that lists it, as a serving config lists a control.
pub fn detach<T>(cx: &Context, kind: &'static Kind, holder: &Live, id: &str) -> Flow<T> {
    let mut patch = Patch {
        mask: Vec::new(),
        body: json!({}),
    };
    for (field, list) in entries(&holder.fields) {
        if kind_named_by_id(kind, field) == Some(cx.kind) && items(list).contains(&json!(id)) {
            let others = items(list).iter().filter(|other| *other != id);
            patch.mask.push(field.clone());
            patch.body[field] = others.cloned().collect::<Value>();
        }
    }
    send(cx, kind, holder, patch)
}

/// Google doesn't delete a location's default key.
pub fn unset_default(cx: &Context, live: &Live) -> Flow<()> {
    match cx.kind.unset_before_delete {
        Some(path) => send_withdrawal(cx, live, path, &json!(false)),
        None => Ok(()),
    }
}

fn send<T>(cx: &Context, kind: &'static Kind, holder: &Live, patch: Patch) -> Flow<T> {
    if cx.observed.detached.contains(&holder.name) {
        return Reason::Retrying.end(format!("{} still lists it.", holder.name));
    }
    // Two controls that go at once would otherwise put each other back.
    cx.lock_also(&holder.name)?;
    let after = Live {
        name: holder.name.clone(),
        fields: patch.applied_to(kind, &holder.fields),
    };
    guardrails::allow_side_effect(cx, kind, holder, &after)?;
    cx.write(
        kind.update_request(holder, &patch.mask, patch.body),
        Intent::Detach(after.into()),
        Some(EventReason::Detached.says(format!("Took it out of {}.", holder.name))),
    )
}
