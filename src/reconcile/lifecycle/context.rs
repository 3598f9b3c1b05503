//! What a decision can see, and how it asks for more.
//!
//! A decision changes nothing. It reads the context, and stops with `Err(Next)` as soon as something must happen.
//! When that has happened the reconcile decides again from the top, and gets further.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use super::{
    Again, CachedObject, CheckRun, Checked, Event, Gate, Intent, Ledger, Observation, Observed,
    Purpose, RetryState, Step, Trigger, View, Write,
};
use crate::model::api::{Common, Condition, Reason, Time};
use crate::model::resource::address::DEFAULT_GRACE;
use crate::model::resource::request::BATCHES_TIME;
use crate::model::resource::{BadName, Error, Kind, Listing, Live, Request, ResourceName};
use crate::reconcile::diff::Desired;

pub struct Context<'a> {
    pub view: View<'a>,
    /// The object, as the reconcile found it.
    pub me: &'a CachedObject,
    pub kind: &'static Kind,
    pub common: &'a Common,
    pub trigger: Trigger,
    pub ledger: &'a Ledger,
    /// Whether the API server has this ledger, or is about to get it with an intent.
    pub is_stored: bool,
    /// Whether the API server has Ready for this generation.
    pub shows_ready: bool,
    pub observed: &'a Observed,
    pub retry_state: &'a RetryState,
    /// No read of this reconcile is older, so waits are measured up to here.
    pub started: Timestamp,
}

pub type Flow<T> = Result<T, Next>;

#[derive(Debug)]
pub enum Next {
    Ask(Box<Step>),
    Learn(Box<Observation>),
    Record(Box<Ledger>, Option<Event>),
    Inherit(Box<Ledger>, Event),
    /// Record this, and end with the condition that led to it.
    Abandon(Box<Ledger>, Condition),
    /// Store the ledger now. The text says what the object is doing.
    Store(&'static str),
    /// Store the write's intent, then send it.
    Write(Box<Write>),
    /// Let the deleted object go.
    Release(Option<Event>),
    Report(Condition, Again),
    /// Decide again after a wait that is too short to be worth a write of status.
    Postpone(Duration),
    Unchanged,
}

impl From<Step> for Next {
    fn from(step: Step) -> Self {
        Self::Ask(step.into())
    }
}

impl From<Condition> for Next {
    fn from(condition: Condition) -> Self {
        Self::Report(condition, Again::AsUsual)
    }
}

impl From<Error> for Next {
    fn from(error: Error) -> Self {
        Condition::from(error).into()
    }
}

impl From<BadName> for Next {
    fn from(error: BadName) -> Self {
        Condition::from(error).into()
    }
}

impl From<Observation> for Next {
    fn from(observation: Observation) -> Self {
        Self::Learn(observation.into())
    }
}

impl Reason {
    /// Ends the reconcile with this reason.
    pub(super) fn end<T>(self, message: impl Into<String>) -> Flow<T> {
        Err(self.because(message).into())
    }
}

impl<'a> Context<'a> {
    /// Goes on once the ledger is like this.
    pub fn record(&self, ledger: Ledger) -> Flow<()> {
        self.announce(ledger, None)
    }

    /// As `record`, and tells people about the change.
    pub fn announce(&self, ledger: Ledger, event: impl Into<Option<Event>>) -> Flow<()> {
        if ledger == *self.ledger {
            return Ok(());
        }
        Err(Next::Record(ledger.into(), event.into()))
    }

    pub fn store(&self, doing: &'static str) -> Flow<()> {
        if self.is_stored {
            Ok(())
        } else {
            Err(Next::Store(doing))
        }
    }

    /// An object that only observes writes nothing, and needs no lock.
    pub fn lock(&self, name: &ResourceName) -> Flow<()> {
        if self.common.observes() || self.observed.lock.as_ref() == Some(name) {
            return Ok(());
        }
        Err(Step::Lock(name.clone()).into())
    }

    pub fn lock_also(&self, name: &ResourceName) -> Flow<()> {
        if self.observed.second_lock.as_ref() == Some(name) {
            return Ok(());
        }
        Err(Step::LockAlso(name.clone()).into())
    }

    /// The reply to a read, with NOT_FOUND as `None`; or the step that asks for it.
    fn answer<Q: PartialEq, A>(
        &self,
        known: &'a [(Q, Result<A, Error>)],
        question: Q,
        ask: fn(Q) -> Step,
    ) -> Flow<Option<&'a A>> {
        match known.iter().find(|(asked, _)| *asked == question) {
            None => Err(ask(question).into()),
            Some((_, Ok(answer))) => Ok(Some(answer)),
            Some((_, Err(error))) if error.is_not_found() => Ok(None),
            Some((_, Err(error))) => Err(self.observed.redacted(self.kind, error.clone()).into()),
        }
    }

    pub fn get(&self, request: Request) -> Flow<Option<&'a Live>> {
        self.answer(&self.observed.reads.resources, request, Step::Get)
    }

    pub fn list(&self, listing: Listing) -> Flow<Option<&'a [Live]>> {
        let listed = self.answer(&self.observed.reads.lists, listing, Step::List)?;
        Ok(listed.map(Vec::as_slice))
    }

    /// Whether Google has refused a list because its parent can't have such resources.
    pub fn is_inapplicable(&self, listing: &Listing) -> bool {
        let mut lists = self.observed.reads.lists.iter();
        lists.any(|(asked, result)| {
            asked == listing && result.as_ref().is_err_and(Error::is_inapplicable)
        })
    }

    pub fn fetch(&self, request: Request) -> Flow<Option<&'a Value>> {
        self.answer(&self.observed.reads.others, request, Step::Fetch)
    }

    pub fn check(&self, run: CheckRun) -> Flow<&'a Checked> {
        match &self.observed.checked {
            Some((id, checked)) if *id == run.id => Ok(checked),
            _ => Err(Step::Check(run.into()).into()),
        }
    }

    /// For a decision that can't go on until both spellings of a project are known.
    pub fn look_up(&self, project: &str) -> Next {
        let mut looked_up = self.observed.looked_up.iter();
        let unknown = format!("Can't tell yet which number project {project} has.");
        match looked_up.find(|(asked, _)| asked == project) {
            None => Step::LookUp(project.into()).into(),
            Some((_, Err(error))) => error.clone().into(),
            Some((_, Ok(()))) => Reason::Retrying.because(unknown).into(),
        }
    }

    /// Gives each resource name in a value the number of its project.
    fn spell_by_number(&self, value: &mut Value) -> Flow<()> {
        match value {
            Value::Array(items) => items.iter_mut().try_for_each(|it| self.spell_by_number(it)),
            Value::Object(fields) => fields
                .values_mut()
                .try_for_each(|it| self.spell_by_number(it)),
            Value::String(text) => {
                if let Ok(name) = text.parse::<ResourceName>() {
                    let spelled = self.view.projects.by_number(&name);
                    *text = spelled
                        .ok_or_else(|| self.look_up(name.project()))?
                        .to_string();
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// Waits for a token of the kind's quota, if it has one.
    pub fn write<T>(&self, mut request: Request, intent: Intent, event: Option<Event>) -> Flow<T> {
        // Only the request is respelled, since digests are made from what the user wrote.
        for field in self.kind.spec().fields_with(|it| it.by_project_number) {
            if let Some(value) = request.body.as_mut().and_then(|body| body.get_mut(field)) {
                self.spell_by_number(value)?;
            }
        }
        let write = Write {
            request,
            intent,
            event,
        };
        let Some(per_minute) = self.kind.writes_per_minute else {
            return Err(Next::Write(write.into()));
        };
        Err(match self.observed.reserved {
            None => {
                let project = &*self.common.project;
                let project = self.view.projects.number(project).unwrap_or(project);
                let location = if self.kind.is_import() {
                    ""
                } else {
                    &self.common.location
                };
                let quota = format!("{}/{project}/{location}", self.kind.name);
                Step::Reserve { quota, per_minute }.into()
            }
            Some(Ok(())) => Next::Write(write.into()),
            Some(Err(wait)) => {
                let waiting = Reason::Progressing
                    .because("Waiting for room in Google's quota of writes a minute.");
                Next::Report(waiting, Again::After(wait))
            }
        })
    }

    /// How long a write with no known result may still take effect.
    pub fn grace(&self) -> Duration {
        let recognition = self.kind.address.recognition();
        let own = recognition.map_or(DEFAULT_GRACE, |it| it.grace);
        // The time that is recorded is that of the first batch.
        let own = own + BATCHES_TIME * u32::from(self.kind.gives_seats());
        self.view.settings.create_grace.unwrap_or(own)
    }

    /// Whether a write that was sent at this time, with no known result, may take effect after this reconcile's reads.
    pub fn may_still_land(&self, sent: impl Into<Option<Time>>) -> bool {
        let left = |sent: Time| sent.left_of(self.grace(), self.started);
        sent.into().and_then(left).is_some()
    }

    pub fn is_plan(&self) -> bool {
        self.view.settings.purpose == Purpose::Plan
    }

    /// What the manifest asks for, once it is resolved.
    pub fn desired(&self) -> Option<&'a Desired> {
        self.observed.resolved.as_ref().map(|it| &it.desired)
    }

    /// How the object's changes are judged, once the manifest is resolved.
    pub fn gate(&self) -> Option<&'a Gate> {
        self.observed.resolved.as_ref()?.gate.as_ref()
    }

    /// Whether the object makes changes in Google, for checks to judge.
    pub fn makes_changes(&self) -> bool {
        self.manages() || (self.kind.is_import() && !self.common.observes())
    }

    /// Whether the object has the resource, and may write to it.
    pub fn manages(&self) -> bool {
        self.ledger.holds() && !self.common.observes()
    }
}
