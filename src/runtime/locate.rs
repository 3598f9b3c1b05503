//! Finding an object's resource, including the outcome of a create or operation that an earlier pass began.

use std::time::Duration;

use serde_json::Value;

use super::claims::unnamed;
use super::pass::Pass;
use crate::api::problem::{Problem, Reason};
use crate::api::spec::Common;
use crate::api::status::{Action, Origin, PendingOperation};
use crate::diff::Desired;
use crate::google::Caller;
use crate::lifecycle::observe::{Search, known_name};
use crate::resource::live::Progress;
use crate::resource::name::ResourceName;

impl Pass<'_> {
    /// Reads the resource, and claims it unless the object only observes.
    pub async fn locate(
        &mut self,
        google: &Caller,
        desired: &Desired,
    ) -> Result<Option<Value>, Problem> {
        let enforces = !desired.common.observes();
        if let Some(name) = known_name(desired, &self.status)? {
            let live = google.read(self.kind.address.service, &name).await?;
            if live.is_none() && self.status.pending_create.is_none() {
                self.forget_resource();
            }
            if live.is_some() || desired.name.is_some() {
                if enforces {
                    self.claim(google, &name).await?;
                }
                return Ok(live);
            }
        }
        let intent = self.status.pending_create.as_ref();
        let display_name = intent.map_or(&desired.display_name, |intent| &intent.display_name);
        if let Some(stand_in) = unnamed(&desired.parent, display_name).filter(|_| enforces) {
            self.claim(google, &stand_in).await?;
        }
        let taken = |name: &ResourceName| enforces && self.is_held_by_another(name);
        let search = Search {
            kind: self.kind,
            parent: &desired.parent,
            uid: &desired.uid,
            display_name,
            taken: &taken,
        };
        let recovered = match intent {
            Some(intent) => search.recover(google, intent, self.grace()).await?,
            None => None,
        };
        if recovered.is_some() {
            return Ok(recovered);
        }
        if intent.is_some_and(|intent| intent.display_name != desired.display_name) {
            // The claim above was for the old display name.
            self.status.pending_create = None;
            return Err(
                Reason::Progressing.because("An earlier create had no effect; starting over.")
            );
        }
        search.lookalike(google, !enforces).await
    }

    /// Whatever has this name later is someone else's, until this object creates or adopts it.
    fn forget_resource(&mut self) {
        self.bind(None);
        self.status.origin = None;
        self.status.owned_fields.clear();
        self.status.applied_digests.clear();
    }

    pub fn grace(&self) -> Duration {
        self.context
            .settings
            .create_grace
            .unwrap_or(self.kind.grace())
    }

    /// A resource that appears after a recorded create is the result of that create.
    pub fn settle_create(&mut self, live: Option<&Value>) {
        let Some(live) = live else { return };
        if self.status.pending_create.take().is_some() && self.kind.matches(live) {
            self.status.origin = Some(Origin::Created);
            self.status.changed(Action::Create, Vec::new());
            let fields: Vec<_> = self
                .status
                .owned_fields
                .iter()
                .map(String::as_str)
                .collect();
            let with = if fields.is_empty() {
                String::new()
            } else {
                format!(" with {}", fields.join(", "))
            };
            self.note(
                "Created",
                &format!("Created {}{with}.", crate::json::text(&live["name"])),
            );
        }
    }

    pub fn bind(&mut self, name: Option<ResourceName>) {
        self.status.serving_config = name
            .as_ref()
            .and_then(|name| self.kind.serving_config(name))
            .map(|name| name.to_string());
        self.status.resource_name = name.map(|name| name.to_string());
    }

    /// While a parent is known to be missing, a read replaces the create and the two status writes around it.
    pub async fn await_parent(&self, google: &Caller, desired: &Desired) -> Result<(), Problem> {
        let was_missing =
            self.kind.is_child() && self.last_reason() == Some(Reason::WaitingForDependency);
        if was_missing
            && google
                .read(self.kind.address.service, &desired.parent)
                .await?
                .is_none()
        {
            let message = format!(
                "{} does not exist yet. Create it, or correct its name.",
                desired.parent
            );
            return Err(Reason::WaitingForDependency.because(message));
        }
        Ok(())
    }

    pub fn await_later(&mut self, operation: &ResourceName, action: Action) -> Problem {
        self.status.pending_operation = Some(PendingOperation {
            name: operation.to_string(),
            action,
        });
        Reason::Progressing.because(format!(
            "Waiting for Google to finish the {} operation.",
            format!("{action:?}").to_lowercase()
        ))
    }

    /// Polls the recorded operation once. It succeeds when there is none left to wait for.
    pub async fn await_operation(
        &mut self,
        google: &Caller,
        common: &Common,
    ) -> Result<(), Problem> {
        let Some(PendingOperation { name, action }) = self.status.pending_operation.clone() else {
            return Ok(());
        };
        // Whatever status says, the call goes to the object's own project.
        let name = name
            .parse::<ResourceName>()
            .ok()
            .filter(|name| name.collection() == "operations");
        let progress = match &name {
            Some(name) => {
                google
                    .poll(self.kind.address.service, &name.rebased(&common.root()?))
                    .await?
            }
            None => None,
        };
        self.status.pending_operation = None;
        match (progress, name) {
            (Some(Progress::Running(_)), Some(name)) => return Err(self.await_later(&name, action)),
            (Some(Progress::Failed(error)), _) => {
                self.status
                    .pending_create
                    .take_if(|_| action == Action::Create);
                return Err(error.into());
            }
            (Some(Progress::Done(made)), _) if action == Action::Create => self.bind(made),
            _ => {}
        }
        Ok(())
    }
}
