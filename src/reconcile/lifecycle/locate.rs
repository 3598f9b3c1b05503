//! Finding an object's resource, and telling it from one that someone else made in its place.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::cached::{display_name_claim, own_parent};
use super::seats;
use super::{Context, EventReason, Flow, Ledger, Next, claim, handover, members};
use crate::model::api::status::Status;
use crate::model::api::{AdoptionPolicy, PendingCreate, Reason, time};
use crate::model::kinds;
use crate::model::resource::{Create, Holds, Kind, Live, ResourceName};
use crate::reconcile::diff::{Bounds, Diff};

/// How far Google's clock may be from this one.
const CLOCK_SKEW: Duration = Duration::from_secs(300);

pub struct Place {
    pub parent: ResourceName,
    /// `None` until Google has picked an id.
    pub name: Option<ResourceName>,
}

/// Only ids are taken from status, so that status can't point at another project.
pub fn known_place(cx: &Context) -> Option<Place> {
    let parent =
        own_parent(cx.kind, cx.common, cx.ledger).or_else(|| cx.view.cache.parent_of(cx.me))?;
    let recorded = cx.ledger.name();
    let written = cx.kind.address.written_id(cx.common, &cx.me.key.name);
    let name = match written.or(recorded.as_ref().map(ResourceName::id)) {
        Some(id) => Some(cx.kind.address.name(&parent, id).ok()?),
        None => None,
    };
    Some(Place { parent, name })
}

pub fn place(cx: &Context) -> Flow<Place> {
    let message = "The spec and its references give no valid resource name. Correct the ids.";
    known_place(cx).map_or_else(|| Reason::Invalid.end(message), Ok)
}

/// Reads the resource, and brings the ledger in line with what is there. Unless the object only observes, it is then
/// the one that may write there.
pub fn locate<'a>(cx: &Context<'a>, place: &Place) -> Flow<Option<&'a Live>> {
    let located = match &place.name {
        Some(name) => by_name(cx, place, name),
        None => by_title(cx, &place.parent).map(|()| None),
    };
    // While Google refuses to be read, the create's result can't be told from what people make meanwhile.
    if matches!(&located, Err(Next::Report(condition, _)) if condition.reason == Reason::PermissionDenied)
        && is_create_overdue(cx)
        && !cx.ledger.awaits_accepted_create()
        && cx.kind.address.uid_label().is_none()
    {
        match &place.name {
            Some(name) => give_up(cx, name, cx.ledger.without_create())?,
            None => cx.record(cx.ledger.without_create())?,
        }
    }
    located
}

fn by_name<'a>(cx: &Context<'a>, place: &Place, name: &ResourceName) -> Flow<Option<&'a Live>> {
    cx.lock(name)?;
    members::lock(cx, &place.parent)?;
    let live = read(cx, name)?;
    if let Some(live) = live
        && shares_only_the_display_name(cx, live)?
    {
        cx.record(cx.ledger.with_name(None))?;
    }
    claim::claim(cx, name)?;
    match live {
        Some(live) => recognize(cx, live)?,
        None => note_absence(cx, name)?,
    }
    Ok(live)
}

pub fn read<'a>(cx: &Context<'a>, name: &ResourceName) -> Flow<Option<&'a Live>> {
    let role = match cx.kind.gives_seats() {
        true => seats::subscription_name(cx)?,
        false => cx.common.role.clone(),
    };
    if let Some(request) = cx.kind.read_request(name, role.as_deref()) {
        return cx.get(request);
    }
    let parent = cx.kind.address.parent_of(name);
    let mut listed = members(cx, cx.kind, &parent)?.unwrap_or_default().iter();
    Ok(listed.find(|live| live.name.local_path() == name.local_path()))
}

fn is_found_by_title(cx: &Context) -> bool {
    let written = cx.kind.address.written_id(cx.common, &cx.me.key.name);
    written.is_none()
}

/// What was found by its title alone may be anyone's.
fn shares_only_the_display_name(cx: &Context, live: &Live) -> Flow<bool> {
    let was_found_by_title = is_found_by_title(cx) && !cx.ledger.holds();
    Ok(was_found_by_title && !has_our_label(cx, live) && !may_adopt_by_display_name(cx, live)?)
}

/// A resource with the same display name may be anyone's, so it is adopted only if it already matches the manifest.
/// That is how a rebuilt cluster finds its agents.
fn may_adopt_by_display_name(cx: &Context, live: &Live) -> Flow<bool> {
    if cx.common.observes() || cx.kind.is_known_by_title() {
        return Ok(true);
    }
    let may_adopt =
        cx.common.adoption_policy == AdoptionPolicy::Adopt && !claim::is_taken(cx, &live.name);
    let Some(desired) = cx.observed.applicable().filter(|_| may_adopt) else {
        return Ok(false);
    };
    let bounds = Bounds::default();
    let diff = Diff::new(desired, &live.fields, None, cx.view.projects, &bounds);
    match diff.unsure.first() {
        Some(project) => Err(cx.look_up(project)),
        None => Ok(diff.changes.is_empty()),
    }
}

fn has_our_label(cx: &Context, live: &Live) -> bool {
    let label = cx.kind.address.uid_label();
    label.is_some_and(|label| live.fields["labels"][label] == cx.me.object.uid())
}

fn recognize(cx: &Context, live: &Live) -> Flow<()> {
    if cx.ledger.origin.is_some() && is_the_recorded_one(cx, live) {
        let create = cx.ledger.pending_create.as_ref();
        let repeated = create.filter(|it| it.earlier_try.is_some());
        if !cx.may_still_land(repeated.map(|it| it.time)) {
            cx.record(cx.ledger.without_create())?;
        }
        return cx.record(cx.ledger.with_name(Some(&live.name)));
    }
    let is_our_create =
        |create| cx.ledger.awaits_accepted_create() || could_result_from(cx, create, live);
    if cx.kind.matches(&live.fields) && cx.ledger.pending_create.as_ref().is_some_and(is_our_create)
    {
        return record_created(cx, live);
    }
    if cx.ledger.holds() {
        return give_up(cx, &live.name, cx.ledger.lost());
    }
    Ok(())
}

/// Whether the resource is a replacement of the recorded one, as far as Google says when each was made.
pub fn was_made_again(record: &Status, live: &Live) -> bool {
    let times = record.create_time.as_deref().zip(live.create_time());
    times.is_some_and(|(recorded, shown)| time::parse(recorded) != time::parse(shown))
}

fn is_the_recorded_one(cx: &Context, live: &Live) -> bool {
    cx.ledger.missing_since.is_none()
        && !was_made_again(cx.ledger, live)
        && cx.kind.matches(&live.fields)
}

/// For a create with no known result: the resource has its title, and is neither older than it nor too young.
fn could_result_from(cx: &Context, create: &PendingCreate, live: &Live) -> bool {
    let window = cx.grace() + CLOCK_SKEW;
    let made = live.create_time().map(time::parse);
    let first_sent = create.first_sent().timestamp();
    let was_made_in_time = |made: Timestamp| {
        time::left(made, window, first_sent).is_some()
            && create.time.left_of(window, made).is_some()
    };
    cx.kind.has_title(&live.fields, &create.display_name) != Some(false)
        && !create.namesakes.iter().any(|id| id == live.name.id())
        && made.is_none_or(was_made_in_time)
}

fn record_created(cx: &Context, live: &Live) -> Flow<()> {
    let fields: Vec<_> = cx.ledger.owned_fields.iter().map(String::as_str).collect();
    let with = if fields.is_empty() { "" } else { " with " };
    let created = format!("Created {}{with}{}.", live.name, fields.join(", "));
    let event = match cx.ledger.data_loss_in_words() {
        Some(loss) => EventReason::Recreated.says(format!("{loss} {created}")),
        None => EventReason::Created.says(created),
    };
    cx.announce(cx.ledger.created(live, cx.view.now), event)
}

/// Whether an open create can no longer take effect: its grace is over, or Google has just refused the same request.
fn is_create_overdue(cx: &Context) -> bool {
    let create = cx.ledger.pending_create.as_ref();
    create.is_some_and(|create| !cx.may_still_land(create.time) || cx.observed.refusal.is_some())
}

/// One 404 changes no record. A list must agree first.
fn note_absence(cx: &Context, name: &ResourceName) -> Flow<()> {
    if !cx.ledger.holds() {
        // An upsert would overwrite what a stray 404 has hidden.
        if is_found_by_title(cx) || cx.kind.methods.create == Create::Upsert {
            confirm_absence(cx, cx.kind, name)?;
        }
        return cx.record(cx.ledger.with_name(None));
    }
    let is_news = cx.ledger.origin.is_some() && cx.ledger.missing_since.is_none();
    let was_just_deleted = cx.observed.wrote && cx.ledger.is_deleting();
    if (is_news && !was_just_deleted) || is_create_overdue(cx) {
        confirm_absence(cx, cx.kind, name)?;
    }
    if is_create_overdue(cx) {
        return give_up(cx, name, cx.ledger.without_create());
    }
    if cx.ledger.awaits_accepted_create() {
        return Reason::Progressing.end("Google accepted the create but doesn't show it yet.");
    }
    if !is_news || cx.me.object.is_deleting() {
        return Ok(());
    }
    let ledger = match cx.kind.holds {
        Holds::Data => cx.ledger.with_data_lost(cx.view.now),
        Holds::Settings => cx.ledger.clone(),
    };
    // Google never uses an id of its own again, so that record could serve nothing.
    let parent_kind = kinds::of_collection(name.parent().collection());
    if cx.kind.address.is_assigned() || parent_kind.is_some_and(|it| it.address.is_assigned()) {
        give_up(cx, name, ledger.lost())
    } else {
        cx.record(ledger.missing(cx.view.now))
    }
}

/// An inherited record stays until the predecessor has seen it, even if it has turned out to be worth nothing.
fn give_up(cx: &Context, name: &ResourceName, rest: Ledger) -> Flow<()> {
    if !rest.holds() {
        handover::await_predecessor(cx, name)?;
    }
    cx.record(rest)
}

pub fn confirm_absence(cx: &Context, kind: &Kind, name: &ResourceName) -> Flow<()> {
    let parent = &kind.address.parent_of(name);
    if kind.methods.create == Create::Preexisting {
        // It is gone only if its parent is.
        return match kinds::of_collection(parent.collection()) {
            Some(above) => confirm_absence(cx, above, parent),
            None => Reason::Retrying.end(format!(
                "Google answered 404 for {name}, which it always has."
            )),
        };
    }
    let mut listed = members(cx, kind, parent)?.unwrap_or_default().iter();
    if listed.any(|live| live.name.local_path() == name.local_path()) {
        return Reason::Retrying.end(format!(
            "Google answered 404 for {name}, but still lists it."
        ));
    }
    Ok(())
}

/// The resources of a kind under a parent; `None` if the parent is surely gone.
pub fn members<'a>(
    cx: &Context<'a>,
    kind: &Kind,
    parent: &ResourceName,
) -> Flow<Option<&'a [Live]>> {
    let Some(listing) = kind.listing(parent) else {
        return Ok(Some(&[]));
    };
    if let Some(listed) = cx.list(listing)? {
        return Ok(Some(listed));
    }
    let Some(parent_kind) = kinds::of_collection(parent.collection()) else {
        let collection = kind.address.collection();
        return Reason::Retrying.end(format!(
            "Google answered 404 for the list of {collection} under {parent}."
        ));
    };
    confirm_absence(cx, parent_kind, parent).and(Ok(None))
}

/// Looks for a resource whose id Google picked. It succeeds if there is none; one that is found is recorded.
fn by_title(cx: &Context, parent: &ResourceName) -> Flow<()> {
    let create = cx.ledger.pending_create.as_ref();
    let own_title = cx.desired().map(|it| &*it.title);
    let title = create.map_or(own_title.unwrap_or_default(), |it| &it.display_name);
    let stand_in = display_name_claim(cx.kind, parent, title);
    cx.lock(&stand_in)?;
    let listed = members(cx, cx.kind, parent)?.unwrap_or_default();
    claim::await_others_with_its_display_name(cx, &stand_in)?;
    let label = cx.kind.address.uid_label();
    let is_ours =
        |live: &&Live| has_our_label(cx, live) || cx.common.id.as_deref() == Some(live.name.id());
    let labelled: Vec<_> = listed.iter().filter(is_ours).collect();
    let is_free_and_alike = |live: &&Live| {
        let is_free = cx.kind.is_known_by_title() || !claim::is_taken(cx, &live.name);
        cx.kind.has_title(&live.fields, title) == Some(true) && is_free
    };
    let mut alike: Vec<_> = listed.iter().filter(is_free_and_alike).collect();
    let Some(create) = create else {
        return match (labelled.as_slice(), alike.as_slice()) {
            ([], []) => Ok(()),
            ([own], _) => cx.record(cx.ledger.with_name(Some(&own.name))),
            ([], [only]) if may_adopt_by_display_name(cx, only)? => {
                cx.record(cx.ledger.with_name(Some(&only.name)))
            }
            ([], several) | (several, _) => ask_for_id(cx, parent, title, several),
        };
    };
    alike.retain(|live| could_result_from(cx, create, live));
    match if label.is_some() { labelled } else { alike }.as_slice() {
        [] if is_create_overdue(cx) => cx.record(cx.ledger.without_create()),
        [] => await_create(cx),
        [made] => record_created(cx, made),
        several => ask_for_id(cx, parent, title, several),
    }
}

/// Waits out the time in which a create with no known result may still take effect.
pub fn await_create<T>(cx: &Context) -> Flow<T> {
    let wait = humantime::format_duration(cx.grace());
    Reason::Progressing.end(format!(
        "A create had no reply. Waiting up to {wait} for its result to appear."
    ))
}

fn ask_for_id(cx: &Context, parent: &ResourceName, title: &str, found: &[&Live]) -> Flow<()> {
    let ids: Vec<_> = found.iter().map(|live| live.name.id()).collect();
    Reason::Conflict.end(format!(
        "Google already has {} named {title:?} under {parent}, with id {}. Set spec.id to adopt one, \
         or change {} to create another.",
        cx.kind.address.collection(),
        ids.join(", "),
        cx.kind.title_field()
    ))
}
