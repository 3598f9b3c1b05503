//! Raises one assistant to the floor, in the same steps as an object's reconcile: lock, read, write, and read again.

use super::Guardrail;
use crate::model::api::{Condition, Reason};
use crate::model::resource::{Error, Kind, Live};
use crate::reconcile::diff::{Change, Comparison, Desired, Floor, Patch};
use crate::reconcile::lifecycle::{Intent, Reply, Step, Update, View, Write};

pub struct Repair {
    kind: &'static Kind,
    /// As it was last read.
    live: Live,
    stage: Stage,
    looked_up: Vec<String>,
    sent: Vec<(Update, Option<Error>)>,
}

enum Stage {
    /// It is known only from a scan, and an object may have written to it since.
    Unlocked,
    MustRead,
    HasRead,
    Gone,
    Unreadable(Error),
}

impl Repair {
    pub fn new(kind: &'static Kind, scanned: Live) -> Self {
        Self {
            kind,
            live: scanned,
            stage: Stage::Unlocked,
            looked_up: Vec::new(),
            sent: Vec::new(),
        }
    }

    /// `None` when it has ended. Whoever sends a write must ask again at the last moment.
    pub fn next(&self, view: View) -> Option<Step> {
        let Self { kind, live, .. } = self;
        let mut comparison = Comparison::new(view.projects);
        let changes = self.lacking(view, &mut comparison);
        match self.stage {
            Stage::MustRead => return Some(Step::Get(kind.get_request(&live.name))),
            _ if changes.is_empty() || self.has_sent(&changes) => return None,
            Stage::Unlocked => return Some(Step::Lock(live.name.clone())),
            _ => {}
        }
        // If a look-up fails, the write that follows is at worst needless.
        let mut unsure = comparison.unsure.into_iter();
        if let Some(project) = unsure.find(|it| !self.looked_up.contains(it)) {
            return Some(Step::LookUp(project));
        }
        let nothing = Desired::nothing(kind, &view.settings.wiring);
        let patch = Patch::new(&nothing, &live.fields, &changes);
        Some(Step::Write(Box::new(Write {
            request: patch.request(kind, live),
            intent: Intent::Update(Update::new(&nothing, &changes, patch).into()),
            event: None,
        })))
    }

    pub fn take(&mut self, reply: Reply) {
        self.stage = Stage::MustRead;
        match reply {
            Reply::Got(Ok(live), _) => (self.live, self.stage) = (live, Stage::HasRead),
            Reply::Got(Err(error), _) if error.is_not_found() => self.stage = Stage::Gone,
            Reply::Got(Err(error), _) => self.stage = Stage::Unreadable(error),
            Reply::LookedUp(_, project) => self.looked_up.push(project),
            Reply::Written(result, write) => {
                if let Intent::Update(update) = write.intent {
                    self.sent.push((*update, result.err()));
                }
            }
            _ => {}
        }
    }

    /// `None` if it is gone.
    pub fn into_resource(self) -> Option<Live> {
        (!matches!(self.stage, Stage::Gone)).then_some(self.live)
    }

    /// Once it has ended: why the assistant may still be below the floor.
    pub fn failure(&self, view: View) -> Option<Condition> {
        let left = self.lacking(view, &mut Comparison::new(view.projects));
        let dropped = "Google accepts the floor, but doesn't keep it.";
        match (&self.stage, self.sent.last()) {
            (Stage::Unreadable(error), _) => Some(error.clone().into()),
            _ if !self.has_sent(&left) => None,
            (_, Some((_, Some(error)))) => Some(error.clone().into()),
            _ => Some(Reason::NotConverging.because(dropped)),
        }
    }

    /// Once it has ended: the changes that it made for this guardrail's sake.
    pub fn made_for(&self, guardrail: &Guardrail, view: View) -> Vec<&Change> {
        let left = self.lacking(view, &mut Comparison::new(view.projects));
        let floor = Floor::of(&guardrail.floor, view.projects);
        let is_enforced = guardrail.is_enforced_in(self.live.name.project(), view.projects);
        let sent = self.sent.iter();
        sent.filter(|(_, error)| !error.as_ref().is_some_and(Error::surely_had_no_effect))
            .flat_map(|(update, _)| &update.changes)
            .filter(|change| left.iter().all(|it| it.field != change.field))
            .filter(|change| is_enforced && floor.needs(change, view.projects))
            .collect()
    }

    fn lacking(&self, view: View, comparison: &mut Comparison) -> Vec<Change> {
        if let Stage::Gone | Stage::Unreadable(_) = self.stage {
            return Vec::new();
        }
        let (guardrails, live) = (&view.cache.guardrails, &self.live);
        let policy = guardrails.in_force(live.name.project(), view.projects);
        policy.floor(self.kind).shortfalls(&live.fields, comparison)
    }

    /// No field is sent twice.
    fn has_sent(&self, changes: &[Change]) -> bool {
        let mut sent = self.sent.iter().flat_map(|(update, _)| &update.changes);
        sent.any(|sent| changes.iter().any(|it| it.field == sent.field))
    }
}
