//! Making Google match an object: decide, record the intent, write once, read back.

use serde_json::Value;

use super::pass::{Halt, Pass};
use crate::api::problem::{Problem, Reason};
use crate::api::spec::Common;
use crate::api::status::{Action, Origin, PendingCreate, Status, age, now};
use crate::diff::{Decision, Desired, Step};
use crate::google::{Caller, Error};
use crate::json::text;
use crate::lifecycle::calls::Written;
use crate::lifecycle::observe;
use crate::resource::name::ResourceName;

impl Pass<'_> {
    pub async fn apply(&mut self, common: &Common) -> Result<(), Halt> {
        let google = self.google(common)?;
        self.take_request();
        let mut written = self
            .status
            .pending_operation
            .as_ref()
            .is_some_and(|operation| operation.action == Action::Update);
        self.await_operation(&google, common).await?;
        let wanted = self.desired().await?;
        self.status
            .reasoning_engine
            .clone_from(&wanted.reasoning_engine);
        let mut live = self.locate(&google, &wanted).await?;
        loop {
            let held = wanted.held(&self.status);
            let (resource, corrected) = self
                .converge(
                    &google,
                    held.as_ref().unwrap_or(&wanted),
                    live,
                    held.is_some(),
                    written,
                )
                .await?;
            written = false;
            self.ensure_grant(&google, &wanted).await?;
            if (!corrected.is_empty() || self.last_reason() != Some(Reason::Progressing))
                && self.pace.is_contested(corrected.clone())
            {
                return Err(Reason::Conflict.because(format!(
                    "Something keeps changing {} back, perhaps deop in another cluster. Stop the other writer, or list the field in ignoreDrift.",
                    corrected.join(", ")
                )).into());
            }
            self.check_health(&resource)?;
            if !self.verify(&google, &wanted).await? {
                return Ok(());
            }
            live = google
                .read(
                    self.kind.address.service,
                    &ResourceName::of(&resource).map_err(Problem::from)?,
                )
                .await?;
        }
    }

    /// Returns the resource once a read shows that it matches, and the fields that had drifted.
    async fn converge(
        &mut self,
        google: &Caller,
        desired: &Desired,
        mut live: Option<Value>,
        rolling_back: bool,
        mut written: bool,
    ) -> Result<(Value, Vec<String>), Halt> {
        let mut corrected = Vec::new();
        loop {
            self.settle_create(live.as_ref());
            let decision = observe::decide(google, desired, live.as_ref(), &self.status).await?;
            let foreign = matches!(&decision.step, Step::Blocked(problem) if problem.reason == Reason::Conflict);
            if !foreign && (live.is_some() || self.status.pending_create.is_none()) {
                self.bind(live.as_ref().and_then(|live| ResourceName::of(live).ok()));
            }
            self.status.drift = if live.is_some() {
                decision.paths()
            } else {
                Vec::new()
            };
            let name = match &decision.step {
                Step::Blocked(problem) => return Err(problem.clone().into()),
                Step::Nothing => {
                    if !desired.common.observes() {
                        self.set_finalizer(true).await?;
                        self.adopt(&decision, desired);
                        let grace = self.grace();
                        self.status.pending_update.take_if(|time| age(time) > grace);
                        match self.status.pending_update {
                            Some(_) => desired.record_sent(&mut self.status),
                            None => desired.record_synced(&mut self.status),
                        }
                    }
                    self.pace.mismatches = 0;
                    return Ok((live.unwrap_or_default(), corrected));
                }
                _ if written => return Err(self.mismatch(&decision).into()),
                Step::Create { body } => self.create(google, desired, body).await?,
                Step::Patch { mask, body } => {
                    let name =
                        ResourceName::of(&live.unwrap_or_default()).map_err(Problem::from)?;
                    corrected = self
                        .patch(
                            google,
                            desired,
                            &decision,
                            (&name, mask, body),
                            rolling_back,
                        )
                        .await?;
                    name
                }
            };
            live = google.read(self.kind.address.service, &name).await?;
            written = true;
        }
    }

    fn adopt(&mut self, decision: &Decision, desired: &Desired) {
        if decision.adopts {
            self.status.origin = Some(Origin::Adopted);
            self.status.owned_fields.clear();
            desired.record_sent(&mut self.status);
            if self.last_reason() != Some(Reason::Rejected) {
                self.note(
                    "Adopted",
                    &format!(
                        "Adopted {}.",
                        self.status.resource_name.as_deref().unwrap_or_default()
                    ),
                );
            }
        }
    }

    /// One mismatch may be a slow read or a race with the console. Two in a row are Google's doing.
    fn mismatch(&mut self, decision: &Decision) -> Problem {
        self.pace.mismatches += 1;
        match &decision.step {
            Step::Patch { .. } if self.pace.mismatches > 1 || self.last_reason() == Some(Reason::NotConverging) => {
                Reason::NotConverging.because(format!(
                    "Google accepts {} but doesn't keep the value. It may be hidden from this project: remove it, or list it in ignoreDrift.",
                    decision.paths().join(", ")
                ))
            }
            _ => Reason::Progressing.because("Google accepted the write but doesn't show it yet."),
        }
    }

    async fn create(
        &mut self,
        google: &Caller,
        desired: &Desired,
        body: &Value,
    ) -> Result<ResourceName, Halt> {
        self.await_parent(google, desired).await?;
        self.reserve_write(google, &desired.parent).await?;
        let mut before = self.status.clone();
        if self.kind.address.is_assigned() {
            // Its grace period has passed, or this pass would not be here.
            before.pending_create = None;
        }
        let (parent, display_name) = (desired.parent.to_string(), desired.display_name.clone());
        self.status.pending_create = Some(PendingCreate {
            time: now(),
            parent,
            display_name,
        });
        self.bind(None);
        (self.status.origin, self.status.verification) = (None, None);
        self.context.checks.cancel(self.key);
        // An earlier create may still land, so what it carried stays owned.
        if before.pending_create.is_none() {
            self.status.owned_fields.clear();
        }
        desired.record_sent(&mut self.status);
        self.commit("Creating it in Google.").await?;
        let reply = google
            .create(self.kind, &desired.parent, desired.name.as_ref(), body)
            .await;
        if reply
            .as_ref()
            .is_err_and(|error| error.is("ALREADY_EXISTS"))
        {
            self.take_back(before);
            return Err(Reason::Progressing
                .because("Google says that it exists already; waiting to read it.")
                .into());
        }
        let reply = reply.map_err(|error| self.failed(error, desired, before))?;
        let created = self.finished(reply, Action::Create)?;
        let name = ResourceName::of(&created).ok();
        self.bind(name.clone());
        name.or(desired.name.clone()).ok_or_else(|| {
            Reason::Progressing
                .because("Google's reply has no name; looking for it.")
                .into()
        })
    }

    /// Returns the fields that had drifted.
    async fn patch(
        &mut self,
        google: &Caller,
        desired: &Desired,
        decision: &Decision,
        (name, mask, body): (&ResourceName, &[String], &Value),
        rolling_back: bool,
    ) -> Result<Vec<String>, Halt> {
        self.reserve_write(google, &desired.parent).await?;
        let (before, drift) = (
            self.status.clone(),
            std::mem::replace(&mut self.status.drift, self.saved.drift.clone()),
        );
        self.adopt(decision, desired);
        desired.record_intent(&mut self.status, &decision.changes);
        let unanswered = before.pending_update.clone();
        if self.status.owned_fields != before.owned_fields {
            self.status.pending_update = Some(now());
        }
        // A field that Google keeps dropping is no new change to check.
        if !rolling_back && self.last_reason() != Some(Reason::NotConverging) {
            self.expect_verdict(desired, &decision.changes);
        }
        self.commit("Updating it in Google.").await?;
        self.status.drift = drift;
        let reply = google
            .patch(self.kind, name, mask, body)
            .await
            .map_err(|error| self.failed(error, desired, before))?;
        self.status.pending_update = unanswered;
        let drifted: Vec<_> = decision
            .changes
            .iter()
            .filter(|change| change.drift)
            .map(|change| change.slot.path.clone())
            .collect();
        let summary = format!(
            "{} (update mask {}).",
            decision.paths().join(", "),
            mask.join(",")
        );
        if self.pace.mismatches == 0 || drifted.len() < decision.changes.len() {
            self.status.changed(Action::Update, mask.to_vec());
            if drifted.len() == decision.changes.len() {
                self.context.metrics.corrected(self.kind);
                self.note("DriftCorrected", &format!("Restored {summary}"));
            } else {
                self.note("Updated", &format!("Updated {summary}"));
            }
        }
        self.finished(reply, Action::Update)?;
        desired.record_sent(&mut self.status);
        Ok(drifted)
    }

    /// An intent that surely had no effect is withdrawn, so that nothing is later cleared or deleted on its account.
    fn failed(&mut self, error: Error, desired: &Desired, before: Status) -> Halt {
        if error.surely_had_no_effect() {
            self.take_back(before);
        }
        desired
            .secrets()
            .fold(error, |error, secret| error.without(text(&secret.value)))
            .into()
    }

    fn take_back(&mut self, before: Status) {
        self.status = Status {
            conditions: std::mem::take(&mut self.status.conditions),
            ..before
        };
    }

    /// Unwraps a finished write. An operation that still runs is recorded, and polled by later passes.
    pub fn finished(&mut self, reply: Written, action: Action) -> Result<Value, Problem> {
        match reply {
            Written::Done(resource) => Ok(resource),
            Written::Running(operation) => Err(self.await_later(&operation, action)),
        }
    }

    pub async fn reserve_write(
        &mut self,
        google: &Caller,
        place: &ResourceName,
    ) -> Result<(), Problem> {
        let Some(per_minute) = self.kind.writes_per_minute else {
            return Ok(());
        };
        let quota = format!(
            "{}/{}/{}",
            self.kind.name,
            place.project(),
            place.location()
        );
        google
            .reserve_write(&quota, per_minute)
            .await
            .map_err(|wait| {
                self.retry_in = Some(wait.mul_f64(1.0 + fastrand::f64() / 10.0));
                Reason::Progressing
                    .because("Waiting for a turn in Google's quota of writes a minute.")
            })
    }

    async fn ensure_grant(&mut self, google: &Caller, desired: &Desired) -> Result<(), Problem> {
        let (Some(grant), project) = (&desired.grant, &desired.common.project) else {
            return Ok(());
        };
        if !desired.common.observes() {
            if google.grant(project, grant).await? {
                self.note(
                    "Granted",
                    &format!("Granted {} to Google's service agent.", grant.role),
                );
            }
        } else if !google.is_granted(project, grant).await? {
            self.status.drift = vec![grant.field.into()];
            return Err(observe::ungranted(grant));
        }
        Ok(())
    }

    fn check_health(&mut self, resource: &Value) -> Result<(), Problem> {
        let Some(health) = self.kind.health.map(|health| health(resource)) else {
            return Ok(());
        };
        let status = if health.deployed { "True" } else { "False" };
        self.status.set_condition(
            "Deployed",
            status,
            self.object.generation(),
            &health.state,
            &health.message,
        );
        health
            .holds_back
            .map_or(Ok(()), |reason| Err(reason.because(health.message)))
    }
}
