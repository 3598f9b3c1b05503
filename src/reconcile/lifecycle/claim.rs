//! One owner for each resource, across kinds and namespaces.
//!
//! An object that takes a resource records a tenure above that of every other record of it. The highest tenure has the
//! resource, and the others give up their records when they see it.

use std::cmp::Reverse;

use super::handover::await_prune_of_rival;
use super::locate::known_place;
use super::notice::Topic;
use super::peer::{Peer, Stance};
use super::situation::{Flow, Situation};
use crate::model::api::problem::Reason;
use crate::model::resource::name::ResourceName;

/// Whether a peer is in this object's project; `None` while one spells it by id and the other by an unknown number.
pub fn shares_project(s: &Situation, peer: &Peer) -> Option<bool> {
    let projects = s.view.projects;
    let spellings = |peer: &'_ Peer| {
        let as_google_has_it = peer
            .resource_name
            .as_ref()
            .map(|name| name.project().to_owned());
        [Some(peer.project().to_owned()), as_google_has_it]
            .into_iter()
            .flatten()
    };
    // A status has the number that Google gave, which spares a call to Resource Manager.
    spellings(s.me).find_map(|own| spellings(peer).find_map(|theirs| projects.same(&own, &theirs)))
}

/// Another object that may use its project. No other has any claim, and neither has a grant of another role.
pub fn counts(s: &Situation, peer: &Peer) -> bool {
    let roster = s.view.roster;
    // After a start, a holder must not lose its resource while its project's other spelling is looked up.
    let may_keep_it = || peer.record.is_some() && roster.unsure_access(peer).is_some();
    let is_another_role = peer.kind == s.kind && peer.role() != s.me.role();
    peer.key != s.me.key && !is_another_role && (roster.identity(peer).is_some() || may_keep_it())
}

/// The other objects at a spot that are surely in this project. This needs no call to Google.
pub fn known_rivals<'a>(s: &Situation<'a>, spot: &ResourceName) -> Vec<&'a Peer> {
    let mut found = s.view.roster.at(spot);
    found.retain(|peer| counts(s, peer) && shares_project(s, peer) == Some(true));
    found
}

/// All other objects at a spot that pass a test, after learning the project's other spelling if that matters.
pub fn rivals<'a>(
    s: &Situation<'a>,
    spot: &ResourceName,
    test: impl Fn(&Peer) -> bool,
) -> Flow<Vec<&'a Peer>> {
    let mut found = s.view.roster.at(spot);
    found.retain(|peer| counts(s, peer) && test(peer) && shares_project(s, peer) != Some(false));
    if found.iter().any(|peer| shares_project(s, peer).is_none()) {
        return Err(s.look_up(&s.common.project));
    }
    Ok(found)
}

/// Higher wins. Tenures are equal only in records of the first release, or after a status write with no reply.
pub fn rank(peer: &Peer, tenure: i64) -> impl Ord + use<'_> {
    (
        tenure,
        peer.stance != Stance::Observes,
        Reverse(peer.seniority()),
    )
}

fn outranks_me(s: &Situation, peer: &Peer) -> bool {
    peer.tenure()
        .is_some_and(|tenure| rank(peer, tenure) > rank(s.me, s.ledger.tenure))
}

/// Another's open create may yet be refused, so it doesn't end a record that can wait for the result.
fn has_taken_it(s: &Situation, peer: &Peer) -> bool {
    let can_wait = s.common.observes() || (s.ledger.origin.is_some() && !s.me.object.is_deleting());
    !can_wait || peer.record.is_some_and(|record| record.is_confirmed)
}

/// Gives up the record of a resource that another object has taken since.
pub fn yield_if_succeeded(s: &Situation) -> Flow<()> {
    let name = known_place(s).and_then(|place| place.name);
    let Some(name) = name.filter(|_| s.ledger.holds()) else {
        return Ok(());
    };
    match known_rivals(s, &name)
        .into_iter()
        .find(|peer| outranks_me(s, peer) && has_taken_it(s, peer))
    {
        Some(successor) => yield_to(s, successor, &name),
        None => Ok(()),
    }
}

fn yield_to(s: &Situation, successor: &Peer, name: &ResourceName) -> Flow<()> {
    let message = format!(
        "{} has {name} now, and this object no longer does.",
        successor.key
    );
    s.announce(s.ledger.lost(), Topic::HandedOver.says(message))
}

/// Succeeds if this object is the one that may write to the resource, or only observes it.
pub fn claim(s: &Situation, name: &ResourceName) -> Flow<()> {
    if s.common.observes() {
        return Ok(());
    }
    if s.ledger.holds() {
        let ahead = rivals(s, name, |peer| outranks_me(s, peer))?;
        return match ahead.first() {
            None => Ok(()),
            Some(successor) if has_taken_it(s, successor) => yield_to(s, successor, name),
            Some(other) => Reason::Progressing.end(format!(
                "Waiting for the result of {}'s create of {name}.",
                other.key
            )),
        };
    }
    let is_ahead =
        |peer: &Peer| peer.holds() || (peer.would_take_it() && peer.seniority() < s.me.seniority());
    let winner = rivals(s, name, is_ahead)?.into_iter();
    match winner.max_by_key(|peer| (peer.holds(), rank(peer, peer.tenure().unwrap_or_default()))) {
        Some(winner) if winner.object.is_deleting() => Reason::WaitingForDependency.end(format!(
            "{} has {name}, and is being deleted. Waiting for that to end.",
            winner.key
        )),
        Some(winner) => {
            await_prune_of_rival(s, winner)?;
            Reason::Conflict.end(format!(
                "{} already manages {name}. Delete one of the two, or set managementPolicy: Observe on this one.",
                winner.key
            ))
        }
        None => rank_last(s, name),
    }
}

/// An object that only observes, or has lost its ProjectAccess, may come back with its old record.
pub fn rank_last(s: &Situation, name: &ResourceName) -> Flow<()> {
    let mut others = s.view.roster.at(name);
    others.retain(|peer| peer.key != s.me.key && shares_project(s, peer) != Some(false));
    match others.iter().filter_map(|peer| peer.tenure()).max() {
        Some(tenure) => s.record(s.ledger.ranked_after(tenure)),
        None => Ok(()),
    }
}

/// Namesakes are created one at a time, so that each result can be told from the others.
pub fn take_turn(s: &Situation, stand_in: &ResourceName) -> Flow<()> {
    if s.common.observes() {
        return Ok(());
    }
    let goes_first = |peer: &Peer| !s.ledger.holds() || peer.seniority() < s.me.seniority();
    match rivals(s, stand_in, |peer| {
        peer.holds() && peer.id.is_none() && goes_first(peer)
    })?
    .first()
    {
        Some(other) => Reason::Progressing.end(format!(
            "Waiting for {}, which is creating one with the same display name.",
            other.key
        )),
        None => Ok(()),
    }
}

/// Whether another object has this resource.
pub fn is_taken(s: &Situation, name: &ResourceName) -> bool {
    // What an observer has on record may be adopted, but it is not the result of this object's create.
    let is_creating = s.ledger.pending_create.is_some();
    let has_it = |peer: &&Peer| {
        (peer.holds() || (is_creating && peer.record.is_some()))
            && counts(s, peer)
            && shares_project(s, peer) != Some(false)
    };
    (!s.common.observes() || s.ledger.holds()) && s.view.roster.at(name).iter().any(has_it)
}
