//! Deleting an object. It needs no reference, ConfigMap or Secret, which may be gone first.

use super::claims::{is_unnamed, recorded_name};
use super::pass::{Halt, Pass};
use crate::api::problem::{Problem, Reason};
use crate::api::spec::Common;
use crate::api::status::Action;
use crate::diff::{Removal, removal};
use crate::google::Caller;
use crate::lifecycle::observe::{Search, still_awaited};
use crate::resource::name::ResourceName;

const DEPENDENTS_SHOWN: usize = 10;

impl Pass<'_> {
    pub async fn remove(&mut self, common: &Common) -> Result<(), Halt> {
        self.context.checks.cancel(self.key);
        match removal(self.kind, common, &self.status) {
            Removal::Release(why) => {
                if let Some(name) = &self.status.resource_name {
                    self.note(
                        "Orphaned",
                        &format!("Left {name} in Google, because {why}."),
                    );
                }
            }
            Removal::Delete => self.delete(common).await.map_err(|halt| match halt {
                Halt::Problem(Problem { reason, message }) if reason != Reason::Progressing => {
                    let way_out =
                        "To let the object go and leave the resource, set deletionPolicy: Orphan.";
                    reason
                        .because(format!("Deletion waits. {message} {way_out}"))
                        .into()
                }
                other => other,
            })?,
        }
        self.set_finalizer(false).await
    }

    async fn delete(&mut self, common: &Common) -> Result<(), Halt> {
        let google = self.google(common)?;
        self.await_operation(&google, common).await?;
        let Some(name) = self.find_for_deletion(&google, common).await? else {
            return Ok(());
        };
        match self.claim(&google, &name).await {
            Err(problem) if problem.reason == Reason::Conflict => return Ok(()),
            other => other?,
        }
        let dependents = self.dependents(&name);
        if !dependents.is_empty() {
            let shown = dependents[..dependents.len().min(DEPENDENTS_SHOWN)].join(", ");
            let more = dependents
                .len()
                .checked_sub(DEPENDENTS_SHOWN + 1)
                .map(|n| format!(" and {} more", n + 1))
                .unwrap_or_default();
            return Err(Reason::WaitingForDependency
                .because(format!(
                    "It is still used by {shown}{more}. Delete or change those."
                ))
                .into());
        }
        self.reserve_write(&google, &name).await?;
        self.commit("Deleting it in Google.").await?;
        let reply = google.delete(self.kind, &name).await?;
        self.status.changed(Action::Delete, Vec::new());
        self.note("Deleted", &format!("Deleted {name}."));
        self.finished(reply, Action::Delete)?;
        match google.read(self.kind.address.service, &name).await? {
            Some(_) => Err(Reason::Retrying
                .because("Google accepted the delete but still shows the resource.")
                .into()),
            None => Ok(()),
        }
    }

    /// The resource, if it exists. A create with no known result is awaited, or it could land afterwards and leak.
    async fn find_for_deletion(
        &mut self,
        google: &Caller,
        common: &Common,
    ) -> Result<Option<ResourceName>, Problem> {
        let Some(name) = recorded_name(self.kind, &self.object, common, &self.status) else {
            return Ok(None);
        };
        let live = match &self.status.pending_create {
            Some(intent) if is_unnamed(&name) => {
                let (parent, taken) = (name.parent(), |name: &ResourceName| {
                    self.is_held_by_another(name)
                });
                let search = Search {
                    kind: self.kind,
                    parent: &parent,
                    uid: self.object.uid(),
                    display_name: "",
                    taken: &taken,
                };
                search.recover(google, intent, self.grace()).await?
            }
            Some(intent) => still_awaited(
                google.read(self.kind.address.service, &name).await?,
                intent,
                self.grace(),
            )?,
            None => google.read(self.kind.address.service, &name).await?,
        };
        let Some(live) = live.filter(|live| self.kind.matches(live)) else {
            return Ok(None);
        };
        let found = ResourceName::of(&live)?;
        self.settle_create(Some(&live));
        self.bind(Some(found.clone()));
        Ok(Some(found.rebased(&name)))
    }
}
