//! Finding an object's resource, and telling it from one that someone else made in its place.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::ledger::Ledger;
use super::members;
use super::notice::Topic;
use super::peer::{namesakes, own_parent};
use super::situation::{Flow, Next, Situation};
use super::{claim, handover};
use crate::model::api::problem::Reason;
use crate::model::api::spec::AdoptionPolicy;
use crate::model::api::status::PendingCreate;
use crate::model::api::time;
use crate::model::kinds;
use crate::model::resource::kind::{Holds, Kind};
use crate::model::resource::live::Live;
use crate::model::resource::methods::Create;
use crate::model::resource::name::ResourceName;
use crate::reconcile::diff::{Bounds, Diff};

/// How far Google's clock may be from this one.
const CLOCK_SKEW: Duration = Duration::from_secs(300);

pub struct Place {
    pub parent: ResourceName,
    /// `None` until Google has picked an id.
    pub name: Option<ResourceName>,
}

/// Only ids are taken from status, so that status can't point at another project.
pub fn known_place(s: &Situation) -> Option<Place> {
    let parent =
        own_parent(s.kind, s.common, s.ledger).or_else(|| s.view.roster.parent_of(s.me))?;
    let recorded = s.ledger.name();
    let written = s.kind.address.written_id(s.common, &s.me.key.name);
    let name = match written.or(recorded.as_ref().map(ResourceName::id)) {
        Some(id) => Some(s.kind.address.name(&parent, id).ok()?),
        None => None,
    };
    Some(Place { parent, name })
}

pub fn place(s: &Situation) -> Flow<Place> {
    match known_place(s) {
        Some(place) => Ok(place),
        None => Reason::Invalid
            .end("The spec and its references give no valid cloud name. Correct the ids."),
    }
}

/// Reads the resource, and brings the ledger in line with what is there. Unless the object only observes, it is then
/// the one that may write there.
pub fn locate<'a>(s: &Situation<'a>, place: &Place) -> Flow<Option<&'a Live>> {
    let located = match &place.name {
        Some(name) => by_name(s, place, name),
        None => by_title(s, &place.parent).map(|()| None),
    };
    // While Google refuses to be read, the create's result can't be told from what people make meanwhile.
    if matches!(&located, Err(Next::Report(problem, _)) if problem.reason == Reason::PermissionDenied)
        && is_create_overdue(s)
        && !s.ledger.awaits_accepted_create()
        && s.kind.address.uid_label().is_none()
    {
        match &place.name {
            Some(name) => give_up(s, name, s.ledger.without_create())?,
            None => s.record(s.ledger.without_create())?,
        }
    }
    located
}

fn by_name<'a>(s: &Situation<'a>, place: &Place, name: &ResourceName) -> Flow<Option<&'a Live>> {
    s.lock(name)?;
    members::lock(s, &place.parent)?;
    let live = read(s, &place.parent, name)?;
    if let Some(live) = live
        && is_only_a_namesake(s, live)?
    {
        s.record(s.ledger.sighted(None))?;
    }
    claim::claim(s, name)?;
    match live {
        Some(live) => recognize(s, live)?,
        None => note_absence(s, place, name)?,
    }
    Ok(live)
}

fn read<'a>(
    s: &Situation<'a>,
    parent: &ResourceName,
    name: &ResourceName,
) -> Flow<Option<&'a Live>> {
    if let Some(request) = s.kind.read_request(name, s.common.role.as_deref()) {
        return s.get(request);
    }
    let mut listed = members(s, s.kind, parent)?.unwrap_or_default().iter();
    Ok(listed.find(|live| live.name.local_path() == name.local_path()))
}

fn is_found_by_title(s: &Situation) -> bool {
    let written = s.kind.address.written_id(s.common, &s.me.key.name);
    written.is_none()
}

/// What was found by its title alone may be anyone's.
fn is_only_a_namesake(s: &Situation, live: &Live) -> Flow<bool> {
    let was_found_by_title = is_found_by_title(s) && !s.ledger.holds();
    Ok(was_found_by_title && !has_our_label(s, live) && !may_take_namesake(s, live)?)
}

/// A namesake may be anyone's, which does no harm if nothing is written to it. So a rebuilt cluster finds its agents.
fn may_take_namesake(s: &Situation, live: &Live) -> Flow<bool> {
    if s.common.observes() || s.kind.is_known_by_title() {
        return Ok(true);
    }
    let may_adopt =
        s.common.adoption_policy == AdoptionPolicy::Adopt && !claim::is_taken(s, &live.name);
    let resolved = s.facts.resolved.as_ref();
    let Some(resolved) = resolved.filter(|it| may_adopt && it.obstacle.is_none()) else {
        return Ok(false);
    };
    let bounds = Bounds::default();
    let diff = Diff::new(
        &resolved.desired,
        &live.fields,
        None,
        s.view.projects,
        &bounds,
    );
    match diff.unsure.first() {
        Some(project) => Err(s.look_up(project)),
        None => Ok(diff.changes.is_empty()),
    }
}

fn has_our_label(s: &Situation, live: &Live) -> bool {
    let label = s.kind.address.uid_label();
    label.is_some_and(|label| live.fields["labels"][label] == s.me.object.uid())
}

fn recognize(s: &Situation, live: &Live) -> Flow<()> {
    if s.ledger.origin.is_some() && is_the_recorded_one(s, live) {
        let may_land_again =
            |create: &PendingCreate| create.earlier_try.is_some() && s.may_still_land(&create.time);
        if !s.ledger.pending_create.as_ref().is_some_and(may_land_again) {
            s.record(s.ledger.without_create())?;
        }
        return s.record(s.ledger.sighted(Some(&live.name)));
    }
    let is_our_create =
        |create| s.ledger.awaits_accepted_create() || could_result_from(s, create, live);
    if s.kind.matches(&live.fields) && s.ledger.pending_create.as_ref().is_some_and(is_our_create) {
        return record_created(s, live);
    }
    if s.ledger.holds() {
        return give_up(s, &live.name, s.ledger.lost());
    }
    Ok(())
}

fn is_the_recorded_one(s: &Situation, live: &Live) -> bool {
    let times = s.ledger.create_time.as_deref().zip(live.create_time());
    let was_made_again =
        times.is_some_and(|(recorded, shown)| time::parse(recorded) != time::parse(shown));
    s.ledger.missing_since.is_none() && !was_made_again && s.kind.matches(&live.fields)
}

/// For a create with no known result: the resource has its title, and is neither older than it nor too young.
fn could_result_from(s: &Situation, create: &PendingCreate, live: &Live) -> bool {
    let window = s.grace() + CLOCK_SKEW;
    let first_sent = time::parse(create.first_sent());
    let was_made_in_time = |made: Timestamp| {
        time::left(made, window, first_sent).is_some()
            && time::left(time::parse(&create.time), window, made).is_some()
    };
    s.kind.has_title(&live.fields, &create.display_name) != Some(false)
        && !create.namesakes.iter().any(|id| id == live.name.id())
        && live
            .create_time()
            .map(time::parse)
            .is_none_or(was_made_in_time)
}

fn record_created(s: &Situation, live: &Live) -> Flow<()> {
    let fields: Vec<_> = s.ledger.owned_fields.iter().map(String::as_str).collect();
    let with = if fields.is_empty() {
        String::new()
    } else {
        format!(" with {}", fields.join(", "))
    };
    let created = format!("Created {}{with}.", live.name);
    let notice = match s.ledger.data_loss_in_words() {
        Some(loss) => Topic::Recreated.says(format!("{loss} {created}")),
        None => Topic::Created.says(created),
    };
    s.announce(s.ledger.created(live, s.view.now), notice)
}

/// Whether an open create can no longer take effect: its grace is over, or Google has just refused the same request.
fn is_create_overdue(s: &Situation) -> bool {
    let create = s.ledger.pending_create.as_ref();
    create.is_some_and(|create| !s.may_still_land(&create.time) || s.facts.refusal.is_some())
}

/// One 404 changes no record. A list must agree first.
fn note_absence(s: &Situation, place: &Place, name: &ResourceName) -> Flow<()> {
    if !s.ledger.holds() {
        // An upsert would overwrite what a stray 404 has hidden.
        if is_found_by_title(s) || s.kind.methods.create == Create::Upsert {
            confirm_absence(s, s.kind, &place.parent, name)?;
        }
        return s.record(s.ledger.sighted(None));
    }
    let is_news = s.ledger.origin.is_some() && s.ledger.missing_since.is_none();
    let was_just_deleted = s.facts.wrote && s.ledger.is_deleting();
    if (is_news && !was_just_deleted) || is_create_overdue(s) {
        confirm_absence(s, s.kind, &place.parent, name)?;
    }
    if is_create_overdue(s) {
        return give_up(s, name, s.ledger.without_create());
    }
    if s.ledger.awaits_accepted_create() {
        return Reason::Progressing.end("Google accepted the create but doesn't show it yet.");
    }
    if !is_news || s.me.object.is_deleting() {
        return Ok(());
    }
    let ledger = match s.kind.holds {
        Holds::Data => s.ledger.with_data_lost(s.view.now),
        Holds::Settings => s.ledger.clone(),
    };
    // Google never uses an id of its own again, so that record could serve nothing.
    if s.kind.address.is_assigned() {
        give_up(s, name, ledger.lost())
    } else {
        s.record(ledger.missing(s.view.now))
    }
}

/// An inherited record stays until the predecessor has seen it, even if it has turned out to be worth nothing.
fn give_up(s: &Situation, name: &ResourceName, rest: Ledger) -> Flow<()> {
    if !rest.holds() {
        handover::await_predecessor(s, name)?;
    }
    s.record(rest)
}

pub fn confirm_absence(
    s: &Situation,
    kind: &Kind,
    parent: &ResourceName,
    name: &ResourceName,
) -> Flow<()> {
    if kind.methods.create == Create::Preexisting {
        // It is gone only if its parent is.
        return match kinds::of_collection(parent.collection()) {
            Some(above) => confirm_absence(s, above, &above.address.parent_of(parent), parent),
            None => Reason::Retrying.end(format!(
                "Google answered 404 for {name}, which it always has."
            )),
        };
    }
    let mut listed = members(s, kind, parent)?.unwrap_or_default().iter();
    if listed.any(|live| live.name.local_path() == name.local_path()) {
        return Reason::Retrying.end(format!(
            "Google answered 404 for {name}, but still lists it."
        ));
    }
    Ok(())
}

/// The resources of a kind under a parent; `None` if the parent is surely gone.
pub fn members<'a>(
    s: &Situation<'a>,
    kind: &Kind,
    parent: &ResourceName,
) -> Flow<Option<&'a [Live]>> {
    let Some(listing) = kind.listing(parent) else {
        return Ok(Some(&[]));
    };
    if let Some(listed) = s.list(listing)? {
        return Ok(Some(listed));
    }
    let Some(parent_kind) = kinds::of_collection(parent.collection()) else {
        let collection = kind.address.collection();
        return Reason::Retrying.end(format!(
            "Google answered 404 for the list of {collection} under {parent}."
        ));
    };
    confirm_absence(
        s,
        parent_kind,
        &parent_kind.address.parent_of(parent),
        parent,
    )?;
    Ok(None)
}

/// Looks for a resource whose id Google picked. It succeeds if there is none; one that is found is recorded.
fn by_title(s: &Situation, parent: &ResourceName) -> Flow<()> {
    let create = s.ledger.pending_create.as_ref();
    let wanted = s.facts.resolved.as_ref().map(|it| &*it.desired.title);
    let title = create.map_or(wanted.unwrap_or_default(), |it| &it.display_name);
    let stand_in = namesakes(s.kind, parent, title);
    s.lock(&stand_in)?;
    let listed = members(s, s.kind, parent)?.unwrap_or_default();
    claim::take_turn(s, &stand_in)?;
    let label = s.kind.address.uid_label();
    let is_ours =
        |live: &&Live| has_our_label(s, live) || s.common.id.as_deref() == Some(live.name.id());
    let labelled: Vec<_> = listed.iter().filter(is_ours).collect();
    let is_free_namesake = |live: &&Live| {
        let is_free = s.kind.is_known_by_title() || !claim::is_taken(s, &live.name);
        s.kind.has_title(&live.fields, title) == Some(true) && is_free
    };
    let mut alike: Vec<_> = listed.iter().filter(is_free_namesake).collect();
    let Some(create) = create else {
        return match (labelled.as_slice(), alike.as_slice()) {
            ([], []) => Ok(()),
            ([own], _) => s.record(s.ledger.sighted(Some(&own.name))),
            ([], [namesake]) if may_take_namesake(s, namesake)? => {
                s.record(s.ledger.sighted(Some(&namesake.name)))
            }
            ([], several) | (several, _) => ask_for_id(s, parent, title, several),
        };
    };
    alike.retain(|live| could_result_from(s, create, live));
    match if label.is_some() { labelled } else { alike }.as_slice() {
        [] if is_create_overdue(s) => s.record(s.ledger.without_create()),
        [] => await_create(s),
        [made] => record_created(s, made),
        several => ask_for_id(s, parent, title, several),
    }
}

/// Waits out the time in which a create with no known result may still take effect.
pub fn await_create<T>(s: &Situation) -> Flow<T> {
    let wait = humantime::format_duration(s.grace());
    Reason::Progressing.end(format!(
        "A create had no reply. Waiting up to {wait} for its result to appear."
    ))
}

fn ask_for_id(s: &Situation, parent: &ResourceName, title: &str, found: &[&Live]) -> Flow<()> {
    let ids: Vec<_> = found.iter().map(|live| live.name.id()).collect();
    Reason::Conflict.end(format!(
        "Google already has {} named {title:?} under {parent}, with id {}. Set spec.id to adopt one, \
         or change {} to create another.",
        s.kind.address.collection(),
        ids.join(", "),
        s.kind.title_field()
    ))
}
