//! Making a resource that doesn't exist.

use super::guardrails;

use super::converge::note;
use super::intent::{Applied, Creation};
use super::locate::{Place, await_create, members};
use super::observed::Seen;
use super::{Context, Flow, Intent, app_limits, costly, handover, location, rollout};
use crate::model::api::Reason;
use crate::model::kinds;
use crate::model::resource::Live;
use crate::reconcile::diff::{Desired, Diff};

pub fn create<T>(cx: &Context, place: &Place, desired: &Desired) -> Flow<T> {
    let name = place.name.as_ref();
    let what = name.map_or_else(|| format!("{:?}", desired.title), ToString::to_string);
    if cx.common.observes() {
        note(cx, Seen::default())?;
        return Reason::NotFound.end(format!(
            "{what} does not exist. With managementPolicy Observe, it is not created."
        ));
    }
    if cx.kind.address.is_assigned() && place.name.is_some() {
        return Reason::Invalid.end(format!(
            "spec.id: {what} does not exist, and Google picks this kind's ids. Delete this object, then apply it \
             with the right id, or with none to create a new resource."
        ));
    }
    let diff = Diff::of_create(desired);
    let costly = costly::paths(cx.kind, &diff.changes);
    let seen = Seen {
        diff,
        ..Seen::default()
    };
    note(cx, seen)?;
    let body = guardrails::allow_create(cx, desired.create_body(), place)?;
    app_limits::allow_create(cx, &place.parent, &body)?;
    let fields = desired.fields.iter();
    let fields = fields.map(|(path, field)| (path.clone(), Applied::of(field)));
    let creation = Creation {
        parent: place.parent.clone(),
        name: place.name.clone(),
        title: desired.title.clone(),
        namesakes: ids_with_title(cx, place, &desired.title)?,
        fields: fields.collect(),
        costly,
        uses: desired.uses(),
        verification: rollout::after_create(cx),
        is_repeated: cx.ledger.pending_create.is_some(),
    };
    if !is_safe_beside_an_open_create(cx, &creation) {
        return await_create(cx);
    }
    handover::await_late_predecessor(cx, place, desired)?;
    let parent = &place.parent;
    let Some(request) = cx.kind.create_request(parent, name, body) else {
        let message = match name.and_then(|name| name.ancestor("userStores")) {
            Some(store) => format!(
                "{store} does not exist yet. Google makes it along with the first engine in that location."
            ),
            None => format!("{what} does not exist yet. Google makes it along with {parent}."),
        };
        return Reason::WaitingForDependency.end(message);
    };
    location::await_settings(cx)?;
    await_parent(cx, place)?;
    cx.write(request, Intent::Create(creation.into()), None)
}

/// Their owners may be gone by the time that the create's result is looked for.
fn ids_with_title(cx: &Context, place: &Place, title: &str) -> Flow<Vec<String>> {
    if place.name.is_some() {
        return Ok(Vec::new());
    }
    let listed = members(cx, cx.kind, &place.parent)?.unwrap_or_default();
    let is_alike = |live: &&Live| cx.kind.has_title(&live.fields, title) == Some(true);
    let alike = listed.iter().filter(is_alike);
    Ok(alike.map(|live| live.name.id().into()).collect())
}

/// The same create of the same name can take effect only once, and it doesn't matter which try did.
fn is_safe_beside_an_open_create(cx: &Context, creation: &Creation) -> bool {
    let Some(open) = &cx.ledger.pending_create else {
        return true;
    };
    let digests = creation.fields.iter().map(|(path, it)| (path, &it.digest));
    open.display_name == creation.title && digests.eq(&cx.ledger.applied_digests)
}

/// While the parent is known to be missing, a read replaces the create and the two status writes around it.
fn await_parent(cx: &Context, place: &Place) -> Flow<()> {
    let parent_kind = kinds::of_collection(place.parent.collection());
    let Some(kind) = parent_kind.filter(|_| cx.retry_state.parent_missing) else {
        return Ok(());
    };
    if cx.get(kind.get_request(&place.parent))?.is_some() {
        return Ok(());
    }
    Reason::WaitingForDependency.end(format!(
        "{} does not exist yet. Create it, or correct its name.",
        place.parent
    ))
}
