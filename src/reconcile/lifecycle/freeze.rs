//! Whether an object's app is frozen, and the reconcile that it then gets: it reads and compares, and sends nothing.

use std::collections::BTreeMap;
use std::time::Duration;

use super::admit::admit;
use super::converge::{compare, note};
use super::locate::{locate, place, read as read_by_name};
use super::observed::Seen;
use super::resolve::resolve;
use super::{Again, CachedObject, Context, EventReason, Flow, Next, ObjectCache, listed, rollout};
use crate::model::api::{Freeze, FreezeStatus, Reason};
use crate::model::json::digest;
use crate::model::resource::{Live, Projects, ResourceName};
use crate::reconcile::diff::{Cause, Change, is_zero};

/// Stands for the fields of a resource that was deleted in the console.
const WHOLE_RESOURCE: &str = "(deleted)";
const POLL: Duration = Duration::from_secs(2);

impl ObjectCache {
    /// Its own, or that of another object of one of its apps.
    pub fn freeze_of<'a>(
        &'a self,
        cached: &'a CachedObject,
        projects: &Projects,
    ) -> Option<&'a Freeze> {
        if cached.freeze.is_some() || self.frozen.is_empty() {
            return cached.freeze.as_deref();
        }
        let request = cached.object.freeze_request.as_ref();
        let ended = request.map(|it| &it.freeze);
        self.apps_of(cached, projects).iter().find_map(|engine| {
            let mut carriers = self.frozen.get(&engine.local_path().into());
            carriers.find_map(|carrier| {
                let freeze = carrier.freeze.as_deref().filter(|it| Some(*it) != ended)?;
                (carrier.is_in(engine, projects) && self.reaches(carrier, cached, engine))
                    .then_some(freeze)
            })
        })
    }

    /// Only an engine's own object can freeze another namespace's objects, and only those under that engine.
    fn reaches(
        &self,
        carrier: &CachedObject,
        cached: &CachedObject,
        engine: &ResourceName,
    ) -> bool {
        let owns_the_engine = || {
            let is_it = |name: ResourceName| name.local_path() == engine.local_path();
            carrier.holds()
                && self.identity(carrier).is_some()
                && self.name_of(carrier).is_some_and(is_it)
        };
        let is_under_it = || {
            self.parent_of(cached)
                .is_some_and(|it| it.is_within(engine))
        };
        carrier.key.namespace == cached.key.namespace || (owns_the_engine() && is_under_it())
    }

    /// How many objects have asked for a freeze of this app.
    pub fn count_frozen(&self, engine: &ResourceName) -> usize {
        self.frozen.get(&engine.local_path().into()).count()
    }
}

/// Comes first in every reconcile, and is the whole of it for a frozen object. A plan shows what follows the freeze.
pub fn follow(cx: &Context) -> Flow<()> {
    match cx.view.cache.freeze_of(cx.me, cx.view.projects) {
        _ if cx.is_plan() => Ok(()),
        Some(freeze) => Reason::Suspended.end(hold(cx, freeze)?),
        None if cx.ledger.freeze.is_none() => Ok(()),
        None => {
            let event = EventReason::Unfrozen.says("The freeze has ended.");
            cx.announce(rollout::resumed(cx).with_freeze(None), event)
        }
    }
}

/// Gives the object's message.
fn hold(cx: &Context, freeze: &Freeze) -> Flow<String> {
    let shown = cx.me.object.status();
    let mut status = FreezeStatus {
        freeze: freeze.clone(),
        inherited: cx.me.freeze.is_none(),
        ready_generation: Some(shown.observed_generation)
            .filter(|it| shown.has_applied(*it))
            .or(shown.freeze.and_then(|it| it.ready_generation)),
        matched: cx
            .ledger
            .freeze
            .as_ref()
            .map(|it| it.matched.clone())
            .unwrap_or_default(),
        ..FreezeStatus::default()
    };
    if cx.ledger.freeze.as_ref().map(|it| &it.freeze) != Some(freeze) {
        await_unanswered_writes(cx, freeze)?;
        let event = EventReason::Frozen.says(freeze.to_string());
        cx.announce(cx.ledger.with_freeze(Some(status.clone())), event)?;
    }
    // `deop freeze` waits for this, and must not wait for a slow read too.
    if cx.observed.resolved.is_none() && !cx.me.is_frozen {
        cx.store("It is frozen.")?;
    }
    let can_write = !cx.common.suspend && !cx.common.observes();
    let finding = match read(cx, &mut status.matched) {
        Ok((finding, edits)) => {
            status.console_edits = Some(if can_write { edits } else { Vec::new() });
            finding
        }
        Err(Next::Report(cause, _)) => {
            let may_overwrite = can_write
                && (cx.ledger.holds() || cause.reason == Reason::Retrying || has_a_predecessor(cx));
            status.console_edits = (!may_overwrite).then(Vec::new);
            format!("It was not compared with Google. {cause}")
        }
        Err(next) => return Err(next),
    };
    let request = cx.me.object.freeze_request.as_ref();
    status.read = request.and_then(|it| it.read.clone());
    cx.record(cx.ledger.with_freeze(Some(status)))?;
    Ok(format!("{freeze} {finding}"))
}

fn has_a_predecessor(cx: &Context) -> bool {
    let rivals = cx.view.cache.rivals_of(cx.me);
    rivals
        .iter()
        .any(|it| it.holds() && it.object.is_deleting() && it.may_be_in(cx.me.project()))
}

/// The freeze doesn't hold while Google may still carry out a write that had no reply.
fn await_unanswered_writes(cx: &Context, freeze: &Freeze) -> Flow<()> {
    let create = cx.ledger.pending_create.as_ref().map(|it| it.time);
    let sent = [cx.ledger.pending_update, cx.ledger.pending_delete, create];
    if cx.ledger.pending_operation.is_some() || !sent.into_iter().any(|it| cx.may_still_land(it)) {
        return Ok(());
    }
    let waiting =
        format!("{freeze} That holds once an earlier write with no reply can't land any more.");
    Err(Next::Report(
        Reason::Progressing.because(waiting),
        Again::After(POLL),
    ))
}

/// Gives a sentence on how Google compares, and the fields whose values there are not deop's.
fn read(cx: &Context, matched: &mut BTreeMap<String, String>) -> Flow<(String, Vec<String>)> {
    if cx.me.object.is_deleting() {
        return Ok(("Its deletion waits.".into(), Vec::new()));
    }
    if cx.kind.is_import() {
        return Ok(("No import starts.".into(), Vec::new()));
    }
    admit(cx)?;
    let resolved = resolve(cx)?;
    if let Some(cause) = resolved
        .blocked_by
        .as_ref()
        .filter(|_| !cx.manages() || resolved.is_refused)
    {
        return Err(cause.clone().into());
    }
    let Some(live) = find(cx)? else {
        note(cx, Seen::default())?;
        let edits = cx.ledger.origin.map(|_| WHOLE_RESOURCE.into());
        return Ok(("Its resource does not exist.".into(), Vec::from_iter(edits)));
    };
    let goal = rollout::enforced(cx, &resolved.desired);
    let diff = compare(cx, &goal, live)?;
    // Google may spell an applied value in its own way, as with the order of data stores.
    for (path, it) in &goal.fields {
        let is_as_applied =
            it.compared && !it.is_edited_since(cx.ledger) && !diff.paths().contains(path);
        if is_as_applied && !it.field.schema.holds_secret() {
            matched.insert(path.clone(), digest(it.field.value_in(&live.fields)));
        }
    }
    let is_googles_own = |it: &Change| {
        it.cause == Cause::Edit && matched.get(&it.field.path) == Some(&digest(&it.old))
    };
    let edits = diff
        .changes
        .iter()
        .filter(|it| !is_googles_own(it) && is_a_console_edit(cx, it));
    let finding = match (diff.changes.is_empty(), &resolved.blocked_by) {
        (true, None) => "Google matches the manifest.".into(),
        (true, Some(cause)) => cause.message.clone(),
        (false, _) => format!("Google differs in {}.", listed(diff.paths())),
    };
    Ok((finding, edits.map(|it| it.field.path.clone()).collect()))
}

/// An object under a new name can't claim its resource yet, but its values are those that would be sent.
fn find<'a>(cx: &Context<'a>) -> Flow<Option<&'a Live>> {
    let place = place(cx)?;
    match &place.name {
        Some(name) if !cx.ledger.holds() => read_by_name(cx, name),
        _ => locate(cx, &place),
    }
}

/// Where the manifest has changed too, Google's value counts as someone's edit unless it surely is the applied one.
fn is_a_console_edit(cx: &Context, change: &Change) -> bool {
    let field = &change.field;
    match (change.cause, cx.ledger.applied_digests.get(&field.path)) {
        (Cause::Drift, _) => true,
        _ if field.is_hidden() => false,
        (Cause::Edit, Some(applied)) => *applied != digest(&change.old),
        (Cause::Edit, None) => !is_zero(field.schema, &change.old) && !cx.kind.lists_members(),
    }
}
