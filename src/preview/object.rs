//! The plan for one object.

use serde_json::{Value, json};

use super::earlier::Earlier;
use super::lookup::UNKNOWN_ID;
use super::{Claim, Effect, FieldChange, Item, Planner, Request};
use crate::api::object::ObjectKey;
use crate::api::problem::{Problem, Reason};
use crate::api::status::{Origin, Status};
use crate::api::verify::Phase;
use crate::diff::{Desired, Manifest, Removal, Step, removal};
use crate::lifecycle::observe::{self, Search};
use crate::resource::kind::Kind;
use crate::resource::name::ResourceName;

/// What the controller would know of an object.
#[derive(Default)]
struct Record {
    status: Status,
    /// The display name under which a resource that Google named is looked for, when status can't name it.
    namesake: Option<String>,
}

impl Planner<'_> {
    pub(super) async fn item(&self, kind: &'static Kind, key: &ObjectKey) -> Item {
        let mut item = Item::new(key);
        let result = match (self.files.objects.get(key), self.earlier.manifest(key)) {
            (Some(written), _) if !written.errors.is_empty() => {
                Err(Reason::Invalid.because(written.errors.join("\n")))
            }
            (Some(written), _) => self.applied(key, &written.manifest, &mut item).await,
            (None, Some(manifest)) => self.removed(kind, key, manifest, &mut item).await,
            (None, None) => Ok(()),
        };
        if let Err(problem) = result {
            item.block(problem);
        }
        item
    }

    async fn record(&self, key: &ObjectKey, desired: Option<&Desired>) -> Result<Record, Problem> {
        let mut record = Record::default();
        match (self.earlier, self.earlier.manifest(key)) {
            (Earlier::Cluster(cluster), Some(_)) => {
                record.status = cluster.objects[key].status.clone()
            }
            (Earlier::Base(base), Some(manifest)) => {
                let before = self.desired(key, manifest, base).await?;
                record.namesake = Some(before.display_name.clone());
                if !before.common.observes() {
                    before.record_synced(&mut record.status);
                    let adopted = before.kind.address.is_assigned() && before.name.is_some();
                    record.status.origin = Some(if adopted {
                        Origin::Adopted
                    } else {
                        Origin::Created
                    });
                    // A Secret that the base doesn't hold can't be seen to change.
                    let unread = |path: &String| {
                        before
                            .fields
                            .get(path)
                            .is_some_and(|wanted| wanted.digest.is_none())
                    };
                    let secrets = desired
                        .into_iter()
                        .flat_map(Desired::secrets)
                        .filter(|secret| unread(&secret.slot.path));
                    record
                        .status
                        .applied_digests
                        .extend(secrets.filter_map(|secret| {
                            Some((secret.slot.path.clone(), secret.digest.clone()?))
                        }));
                }
            }
            // With nothing to go by, the object is taken to be applied already, just as it is now.
            (Earlier::Unknown, _) => {
                desired.inspect(|desired| desired.record_synced(&mut record.status));
                record.status.origin = Some(Origin::Adopted);
                record.namesake = desired.map(|desired| desired.display_name.clone());
            }
            _ => {}
        }
        Ok(record)
    }

    async fn locate(
        &self,
        desired: &Desired,
        record: &Record,
        item: &mut Item,
    ) -> Result<Option<Value>, Problem> {
        if let Some(name) = observe::known_name(desired, &record.status)? {
            let unasked = || self.coming.get(&self.identity(&name)).cloned().flatten();
            let live = self
                .google
                .read(desired.kind.address.service, &name)
                .await?
                .or_else(unasked);
            if live.is_some() || desired.name.is_some() {
                return Ok(live);
            }
        }
        let owned = |name: &ResourceName| {
            !desired.common.observes() && self.earlier.holders().any(|(_, held)| held == *name)
        };
        let display_name = record.namesake.as_ref().unwrap_or(&desired.display_name);
        let search = Search {
            kind: desired.kind,
            parent: &desired.parent,
            uid: &desired.uid,
            display_name,
            taken: &owned,
        };
        let guess = record.namesake.is_some()
            || record.status.pending_create.is_some()
            || desired.common.observes();
        let live = search.lookalike(self.google, guess).await?;
        if live.is_some() && matches!(self.earlier, Earlier::Unknown) {
            item.notes
                .push("Found by its display name. If this object is new, it will stall until spec.id is set.".into());
        }
        Ok(live)
    }

    async fn applied(
        &self,
        key: &ObjectKey,
        manifest: &Manifest,
        item: &mut Item,
    ) -> Result<(), Problem> {
        let mut manifest = manifest.clone();
        if let Some(before) = self.earlier.manifest(key) {
            let whole = |manifest: &Manifest| json!({"metadata": {"name": manifest.name}, "spec": manifest.spec});
            let refused = self.validator.borrow_mut().rules(
                manifest.kind,
                &whole(&manifest),
                Some(&whole(before)),
                true,
            );
            if let Some(fault) = refused.first() {
                return Err(Reason::Invalid.because(format!(
                    "The API server will refuse this edit. {}: {}",
                    fault.path, fault.message
                )));
            }
            manifest.uid.clone_from(&before.uid);
        }
        let mut desired = self.desired(key, &manifest, self.files).await?;
        let record = self.record(key, Some(&desired)).await?;
        item.target = observe::known_name(&desired, &record.status)?;
        item.resource_name = item.target.as_ref().map(ToString::to_string);
        if desired.common.suspend {
            item.notes
                .push("It is suspended, so Google was not read and nothing is sent.".into());
            return Ok(());
        }
        if let Some(held) = desired.held(&record.status) {
            let rolled_back = record
                .status
                .verification
                .as_ref()
                .is_some_and(|v| v.phase == Phase::RolledBack);
            item.notes.push(format!(
                "These values failed their checks and {} rolled back.",
                if rolled_back { "stay" } else { "are being" }
            ));
            desired = held;
        }
        let live = self.locate(&desired, &record, item).await?;
        let found = live.as_ref().and_then(|live| ResourceName::of(live).ok());
        item.resource_name = found
            .as_ref()
            .or(desired.name.as_ref())
            .map(ToString::to_string);
        item.target = Some(match found.or(desired.name.clone()) {
            Some(name) => name,
            None => desired
                .parent
                .child(desired.kind.address.collection(), UNKNOWN_ID)?,
        });
        if !desired.common.observes() {
            item.claim = if record.status.holds() && !matches!(self.earlier, Earlier::Unknown) {
                Claim::Holds
            } else {
                Claim::Wants
            };
        }
        self.describe(&desired, live.as_ref(), &record.status, item)
            .await?;
        self.describe_grant(&desired, item).await
    }

    async fn describe(
        &self,
        desired: &Desired,
        live: Option<&Value>,
        status: &Status,
        item: &mut Item,
    ) -> Result<(), Problem> {
        let decision = observe::decide(self.google, desired, live, status).await?;
        // Google answers with the project's number, which would show as a difference of its own.
        let project = &desired.common.project;
        let number = format!(
            "\"projects/{}/",
            self.google.projects().number(project).unwrap_or(project)
        );
        let respell = |value: Value| {
            serde_json::from_str(
                &value
                    .to_string()
                    .replace(&number, &format!("\"projects/{project}/")),
            )
            .unwrap_or(value)
        };
        for change in decision.changes {
            let sensitive = change.slot.shape.traits.secret;
            item.changes.push(FieldChange {
                path: change.slot.path,
                old: respell(change.old),
                new: respell(change.new),
                sensitive,
            });
        }
        match decision.step {
            Step::Blocked(Problem {
                reason: reason @ (Reason::Drifted | Reason::NotFound),
                message,
            }) => {
                (item.reason, item.message) = (Some(reason), Some(message));
            }
            Step::Blocked(problem) => return Err(problem),
            Step::Nothing => {}
            Step::Create { body } => {
                item.action = Effect::Create;
                let path = format!("{}/{}", desired.parent, desired.kind.address.collection());
                item.requests.push(Request {
                    method: "POST",
                    path,
                    body: desired.redacted(&body),
                });
                let needs_parent = desired.kind.is_child()
                    && !self.coming.contains_key(&self.identity(&desired.parent));
                if needs_parent
                    && self
                        .google
                        .read(desired.kind.address.service, &desired.parent)
                        .await?
                        .is_none()
                {
                    item.notes.push(format!(
                        "{} does not exist, so the create will wait for it.",
                        desired.parent
                    ));
                }
            }
            Step::Patch { mask, body } => {
                (item.action, item.update_mask) = (Effect::Update, mask);
                let path = item.resource_name.clone().unwrap_or_default();
                item.requests.push(Request {
                    method: "PATCH",
                    path,
                    body: desired.redacted(&body),
                });
            }
        }
        if decision.adopts {
            item.action = Effect::Adopt;
        }
        Ok(())
    }

    async fn describe_grant(&self, desired: &Desired, item: &mut Item) -> Result<(), Problem> {
        let (Some(grant), project) = (&desired.grant, &desired.common.project) else {
            return Ok(());
        };
        if self.google.is_granted(project, grant).await? {
            return Ok(());
        }
        item.notes.push(format!(
            "Google's service agent lacks {} on the project.",
            grant.role
        ));
        if !desired.common.observes() {
            item.requests.push(Request {
                method: "POST",
                path: format!("projects/{project}:setIamPolicy"),
                body: Value::Null,
            });
            if item.action == Effect::NoChange {
                item.action = Effect::Update;
            }
        }
        Ok(())
    }

    async fn removed(
        &self,
        kind: &'static Kind,
        key: &ObjectKey,
        manifest: &Manifest,
        item: &mut Item,
    ) -> Result<(), Problem> {
        let (common, record) = (manifest.common()?, self.record(key, None).await?);
        let live = match self.earlier {
            Earlier::Base(base) => {
                let before = self.desired(key, manifest, base).await?;
                if before.parent.id() == UNKNOWN_ID {
                    return Err(Reason::WaitingForDependency.because(
                        "Its parent is in neither revision. Add it to --base, or use --cluster.",
                    ));
                }
                self.locate(&before, &record, item).await?
            }
            _ => match record.status.name() {
                Some(name) => {
                    self.google
                        .read(kind.address.service, &name.rebased(&common.root()?))
                        .await?
                }
                None => None,
            },
        };
        item.target = live
            .as_ref()
            .filter(|live| kind.matches(live))
            .and_then(|live| ResourceName::of(live).ok());
        item.resource_name = item.target.as_ref().map(ToString::to_string);
        item.action = Effect::Release;
        match (
            removal(kind, &common, &record.status),
            item.resource_name.clone(),
        ) {
            (_, None) => item.notes.push("Google has nothing to delete.".into()),
            (Removal::Release(why), _) => item
                .notes
                .push(format!("The resource stays in Google, because {why}.")),
            (Removal::Delete, _) if common.suspend => {
                return Err(Reason::Suspended.because(
                    "It is suspended, so its deletion will wait. Clear spec.suspend first.",
                ));
            }
            (Removal::Delete, Some(path)) => {
                (item.action, item.claim) = (Effect::Delete, Claim::Holds);
                item.requests.push(Request {
                    method: "DELETE",
                    path,
                    body: Value::Null,
                });
                if common.deletion_policy.is_none() && matches!(self.earlier, Earlier::Base(_)) {
                    item.notes
                        .push("If this object adopted the resource, it is left instead; --cluster can tell.".into());
                }
            }
        }
        Ok(())
    }
}
