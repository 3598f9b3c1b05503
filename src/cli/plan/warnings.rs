//! The warnings about what a plan takes away or opens: deletions, revocations, access for everyone, and hidden text.

use std::collections::HashSet;

use serde_json::Value;

use super::item::PlanAction;
use super::protection;
use super::review::Review;
use crate::cli::manifest::foreign_names;
use crate::model::api::DeletionPolicy;
use crate::model::invisible;
use crate::model::json::{self, items, text};
use crate::model::resource::{Holds, Kind, MemberChange, ResourceName};
use crate::reconcile::diff::Change;
use crate::reconcile::field_diff::FieldChange;
use crate::reconcile::lifecycle::Intent;

const MEMBERS: &str = "members";
const TERMS_VERSION: &str = "dataUseTermsVersion";
const AGENT_SCOPE: &str = "sharingConfig.scope";

/// The members that stand for the public, and who that is.
const EVERYONE: [(&str, &str); 2] = [
    ("allUsers", "anyone, with no login"),
    ("allAuthenticatedUsers", "anyone with a Google account"),
];

/// How many invisible characters a warning spells out.
const CHARACTERS_SHOWN: usize = 5;

impl Review<'_> {
    pub async fn warnings(&self, action: PlanAction) -> Vec<String> {
        let mut warnings = Vec::from_iter(self.sent_changes().flat_map(|it| self.of_change(it)));
        if let Some(name) = self
            .object
            .status
            .name()
            .filter(|_| self.object.is_deleted())
        {
            warnings.extend(self.deletions(action, &name).await);
            if matches!(action, PlanAction::Delete | PlanAction::Release) {
                warnings.extend(self.left_open(&name).await);
            }
        }
        if self.prior.is_invalid(&self.object.key) {
            warnings.push("It is invalid in --base, so what it clears or revokes is not shown; --cluster can tell.".into());
        }
        if !self.object.is_deleted() {
            warnings.extend(self.of_edit(action));
        }
        warnings
    }

    /// What the two manifests show by themselves: lost protections, and names from another project.
    fn of_edit(&self, action: PlanAction) -> Vec<String> {
        let new = &self.object.manifest;
        let (mut warnings, mut known) = (Vec::new(), Vec::new());
        if let Some(old) = self.prior.manifest(&self.object.key) {
            warnings = protection::losses(&old.spec, &new.spec);
            known = foreign_names(old.kind, &old.spec);
        }
        let known: HashSet<_> = known.into_iter().map(|(_, warning)| warning).collect();
        for (path, warning) in foreign_names(new.kind, &new.spec) {
            if action != PlanAction::NoChange || !known.contains(&warning) {
                warnings.push(format!("{path} {warning}."));
            }
        }
        warnings
    }

    fn kind(&self) -> &'static Kind {
        self.object.manifest.kind
    }

    fn role(&self) -> Option<&str> {
        self.object.manifest.spec["role"].as_str()
    }

    /// The changes that are written to Google, which excludes observed drift and blocked edits.
    fn sent_changes(&self) -> impl Iterator<Item = &Change> {
        self.traces.iter().flat_map(|trace| {
            trace.writes.iter().flat_map(|write| match &write.intent {
                Intent::Create(_) => &trace.diff.changes[..],
                Intent::Update(update) => &update.changes,
                _ => &[],
            })
        })
    }

    fn of_change(&self, change: &Change) -> Vec<String> {
        if self.kind().lists_members() {
            return self.of_members(&change.members);
        }
        if self.kind().provisions() && change.field.path == TERMS_VERSION {
            return vec![format!(
                "This accepts Google's terms for data use, version {}, and nothing undoes that.",
                text(&change.new)
            )];
        }
        if change.field.path == AGENT_SCOPE && change.new == "ALL_USERS" {
            return vec![format!(
                "{AGENT_SCOPE} becomes ALL_USERS, so everyone in the app can use the agent."
            )];
        }
        let risk = change.field.schema.rules.risky.iter();
        risk.filter(|(value, _)| *value == change.new)
            .map(|(_, warning)| format!("{warning}."))
            .collect()
    }

    fn of_members(&self, change: &MemberChange) -> Vec<String> {
        let access = self.role().unwrap_or("the seat");
        let revoked = change.revoked.iter();
        let revoked = revoked.map(|member| format!("This revokes {access} from {member}."));
        let moved = change.moved.iter();
        let moved = moved.map(|user| format!("This moves {user} from another subscription."));
        let opened = EVERYONE
            .iter()
            .filter(|(member, _)| change.added.iter().any(|it| it == member))
            .map(|(member, who)| format!("This grants {access} to {member}, the public: {who}."));
        revoked.chain(moved).chain(opened).collect()
    }

    async fn deletions(&self, action: PlanAction, name: &ResourceName) -> Vec<String> {
        if self.goes_with_its_parent(action) {
            return vec!["It is deleted along with what it lives under.".into()];
        }
        if action != PlanAction::Delete || self.kind().lists_members() {
            return Vec::new();
        }
        let last = &self.traces[self.traces.len() - 1];
        let when = match last.outcome {
            Some(_) => "Once nothing uses it, this",
            None => "This",
        };
        let loss = match self.kind().holds {
            Holds::Settings => "",
            _ if self.kind().address.may_be_in_an_app() => {
                ", and its users' sessions, agents and analytics, which no manifest can make again"
            }
            _ => ", and all the data that it holds, which no manifest can make again",
        };
        let stores = self.data_stores(name).await.into_iter();
        let along = last.contents.iter().map(ToString::to_string);
        let along = along.chain(stores.map(|id| format!("the data store {id}")));
        std::iter::once(format!("{when} deletes {name}{loss}."))
            .chain(along.map(|name| format!("Google deletes {name} with it.")))
            .collect()
    }

    /// The data stores that a connector has made. Google deletes them with it, although their names are not under its.
    async fn data_stores(&self, name: &ResourceName) -> Vec<String> {
        let Some(data_stores) = self.kind().data_stores else {
            return Vec::new();
        };
        let request = self.kind().get_request(name);
        let read = self.google.get_unplanned(&request).await;
        read.map_or(Vec::new(), |live| data_stores(&live.fields))
    }

    /// The ways in which the public can use a resource that has these fields.
    fn public_access(&self, fields: &Value) -> Vec<String> {
        if let Some(role) = self.role() {
            // Only the members that this object lists are its concern.
            return public_members(&fields[MEMBERS])
                .filter(|(member, _)| has(&self.object.manifest.spec[MEMBERS], member))
                .map(|(member, _)| format!("{member} keeps {role}"))
                .collect();
        }
        let switch = self.kind().public_switch.map(json::segments);
        let is_public = switch.is_some_and(|path| json::get(fields, &path) == Some(&true.into()));
        Vec::from_iter(is_public.then(|| "the widget stays public, and needs no login".into()))
    }

    async fn left_open(&self, name: &ResourceName) -> Vec<String> {
        let (kind, spec) = (self.kind(), &self.object.manifest.spec);
        let can_be_public = self.kind().is_iam_binding() || kind.public_switch.is_some();
        let read = kind.read_request(name, self.role());
        let Some(read) = read.filter(|_| can_be_public) else {
            return Vec::new();
        };
        let left = match self.google.get(&read).await {
            Ok(live) => self.public_access(&live.fields),
            Err(error) if error.is_not_found() => return Vec::new(),
            // The operator needs no read to release a resource, so the plan goes on with the manifest's values.
            Err(_) => self.public_access(spec),
        };
        let is_closed_by_a_guess = self.prior.cluster().is_none()
            && self.object.manifest.deletion_policy() != Some(DeletionPolicy::Delete)
            && self.sent_changes().next().is_some();
        let unsure = self.public_access(spec).into_iter();
        let unsure = unsure.filter(|how| is_closed_by_a_guess && !left.contains(how));
        let unsure = unsure.map(|how| {
            format!("If it was open to the public before deop came, {how}; --cluster can tell.")
        });
        left.iter()
            .map(|how| format!("The object goes, and it is left open to the public: {how}."))
            .chain(unsure)
            .collect()
    }
}

fn has(list: &Value, member: &str) -> bool {
    items(list).iter().any(|item| item == member)
}

fn public_members(list: &Value) -> impl Iterator<Item = (&'static str, &'static str)> {
    EVERYONE.into_iter().filter(|(member, _)| has(list, member))
}

/// Warns of invisible characters, because a model obeys text that a reviewer can't see.
pub fn hidden_text(change: &FieldChange) -> Option<String> {
    let added = invisible::added(&change.old.to_string(), &change.new.to_string()).concat();
    let count = added.chars().count();
    let first: String = added.chars().take(CHARACTERS_SHOWN).collect();
    let mut shown = first.escape_unicode().to_string();
    if count > CHARACTERS_SHOWN {
        shown += &format!(" and {} more", count - CHARACTERS_SHOWN);
    }
    (count > 0).then(|| format!("{} gains invisible characters: {shown}.", change.path))
}
