//! Raises one assistant to the floor, in the same steps as an object's reconcile: lock, read, write, and read again.

use super::{Guardrail, Policy};
use crate::model::api::condition::{Condition, Reason};
use crate::model::kinds::assistants;
use crate::model::resource::error::Error;
use crate::model::resource::live::Live;
use crate::reconcile::diff::{Change, Comparison, Desired, Patch};
use crate::reconcile::lifecycle::{Intent, Reply, Step, Update, View, Write};

pub struct Repair {
    /// As it was last read; `None` if it is gone.
    pub live: Option<Live>,
    stage: Stage,
    looked_up: Vec<String>,
    sent: Vec<Sent>,
}

enum Stage {
    /// It is known only from a scan, and an object may have written to it since.
    Unlocked,
    MustRead,
    HasRead,
    Unreadable(Error),
}

struct Sent {
    before: Live,
    update: Box<Update>,
    error: Option<Error>,
}

impl Repair {
    pub fn new(scanned: Live) -> Self {
        Self {
            live: Some(scanned),
            stage: Stage::Unlocked,
            looked_up: Vec::new(),
            sent: Vec::new(),
        }
    }

    /// `None` when it has ended. Whoever sends a write must ask again at the last moment.
    pub fn next(&self, view: View) -> Option<Step> {
        let live = self.live.as_ref()?;
        let mut comparison = Comparison::new(view.projects);
        let changes = self.lacking(view, &mut comparison);
        match self.stage {
            Stage::MustRead => return Some(Step::Get(assistants().get_request(&live.name))),
            Stage::Unreadable(_) => return None,
            _ if changes.is_empty() || self.has_tried(&changes).is_some() => return None,
            Stage::Unlocked => return Some(Step::Lock(live.name.clone())),
            Stage::HasRead => {}
        }
        // If a look-up fails, the write that follows is at worst needless.
        if let Some(project) = comparison
            .unsure
            .into_iter()
            .find(|it| !self.looked_up.contains(it))
        {
            return Some(Step::LookUp(project));
        }
        let nothing = Desired::nothing(assistants(), &view.settings.wiring);
        let patch = Patch::new(&nothing, &live.fields, &changes);
        Some(Step::Write(Box::new(Write {
            request: assistants().update_request(live, &patch.mask, patch.body.clone()),
            intent: Intent::Update(Update::new(&nothing, &changes, patch).into()),
            event: None,
        })))
    }

    pub fn take(&mut self, reply: Reply) {
        self.stage = Stage::MustRead;
        match reply {
            Reply::Got(Err(error), _) if !error.is_not_found() => {
                self.stage = Stage::Unreadable(error)
            }
            Reply::Got(read, _) => (self.live, self.stage) = (read.ok(), Stage::HasRead),
            Reply::LookedUp(_, project) => self.looked_up.push(project),
            Reply::Written(result, write) => {
                if let (Intent::Update(update), Some(before)) = (write.intent, self.live.clone()) {
                    self.sent.push(Sent {
                        before,
                        update,
                        error: result.err(),
                    });
                }
            }
            _ => {}
        }
    }

    /// Once it has ended: why the assistant is still below the floor.
    pub fn failure(&self, view: View) -> Option<Condition> {
        if let Stage::Unreadable(error) = &self.stage {
            return Some(error.clone().into());
        }
        let sent = self.has_tried(&self.lacking(view, &mut Comparison::new(view.projects)))?;
        let dropped =
            || Reason::NotConverging.because("Google accepts the floor, but doesn't keep it.");
        Some(sent.error.clone().map_or_else(dropped, Into::into))
    }

    /// Once it has ended: the changes that it made for this guardrail's sake, by the write that carried them.
    pub fn made_for(&self, guardrail: &Guardrail, view: View) -> Vec<(&Update, Vec<Change>)> {
        let left = self.lacking(view, &mut Comparison::new(view.projects));
        let mut made = Vec::new();
        for Sent {
            before,
            update,
            error,
        } in &self.sent
        {
            let is_enforced = guardrail.is_enforced_in(before.name.project(), view.projects);
            let own = Policy::of(guardrail, view.projects).shortfalls(assistants(), before);
            let has_landed = |change: &Change| match self.stage {
                Stage::Unreadable(_) => error.is_none(),
                _ => {
                    !error.as_ref().is_some_and(Error::surely_had_no_effect)
                        && left.iter().all(|it| it.field != change.field)
                }
            };
            let mut changes = update.changes.clone();
            changes.retain(|change| {
                has_landed(change) && own.iter().any(|it| it.field == change.field)
            });
            made.extend((is_enforced && !changes.is_empty()).then_some((&**update, changes)));
        }
        made
    }

    fn lacking(&self, view: View, comparison: &mut Comparison) -> Vec<Change> {
        let assistant = self
            .live
            .as_ref()
            .filter(|it| it.name.collection() == assistants().address.collection());
        assistant.map_or(Vec::new(), |live| {
            let policy = view
                .cache
                .guardrails
                .in_force(live.name.project(), view.projects);
            policy
                .floor(assistants())
                .shortfalls(&live.fields, comparison)
        })
    }

    /// No field is sent twice.
    fn has_tried(&self, changes: &[Change]) -> Option<&Sent> {
        let is_lacking = |path: &String| changes.iter().any(|it| it.field.path == *path);
        self.sent
            .iter()
            .find(|sent| sent.update.repairs.iter().any(is_lacking))
    }
}
