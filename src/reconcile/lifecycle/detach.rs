//! What must be undone before Google lets a resource be deleted.

use http::Method;
use serde_json::{Value, json};

use super::converge::send_withdrawal;
use super::{Context, EventReason, Flow, Intent, Next, guardrails};
use crate::model::api::Reason;
use crate::model::json::{entries, items};
use crate::model::resource::{Kind, Live, Request};
use crate::reconcile::diff::Patch;
use crate::reconcile::diff::uses::kind_named_by_id;

/// Takes the resource out of a sibling that lists it, as a serving config lists a control.
pub fn detach<T>(cx: &Context, kind: &'static Kind, holder: &Live, id: &str) -> Flow<T> {
    let mut patch = Patch {
        body: json!({}),
        ..Patch::default()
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

/// deop doesn't purge entries itself: if the delete then failed, a store that is in use would have lost them.
pub fn await_empty(cx: &Context, live: &Live) -> Flow<()> {
    let Some(held) = cx.kind.must_be_empty_of else {
        return Ok(());
    };
    let verb = format!(":{}", held.list_verb);
    let list = Request::new(Method::GET, cx.kind.address.service, &live.name, &verb);
    match cx.fetch(list.with_parameter("pageSize", "1")) {
        Ok(Some(page)) if !items(&page[held.field]).is_empty() => {
            Reason::DeletionBlocked.end(format!(
                "It still has entries, and Google deletes it only when it is empty. Remove them with {}:{}.",
                live.name, held.purge_verb
            ))
        }
        // If they can't be read, Google's answer to the delete will tell.
        Ok(_) | Err(Next::Report(..)) => Ok(()),
        Err(next) => Err(next),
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
        patch.request(kind, holder),
        Intent::Detach(after.into()),
        Some(EventReason::Detached.says(format!("Took it out of {}.", holder.name))),
    )
}
