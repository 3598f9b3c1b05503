//! From an object's spec, and the objects, ConfigMaps and Secrets that it names, to what it asks of Google.

use serde_json::{Value, json};

use super::admit::admit_name;
use super::claim::shares_project;
use super::facts::{Finding, Resolved};
use super::pass::Occasion;
use super::peer::{Peer, recorded_parent};
use super::situation::{Flow, Next, Situation};
use super::step::Step;
use crate::model::api::problem::{Problem, Reason};
use crate::model::api::spec::DEFAULT_COLLECTION;
use crate::model::json::{Path, digest};
use crate::model::resource::address::Parent;
use crate::model::resource::name::ResourceName;
use crate::model::schema::conform::{Class, conform};
use crate::model::schema::shape::{Gives, Shape};
use crate::reconcile::diff::links::{self, Found, Need, Text};
use crate::reconcile::diff::uses::{as_name, names_in_spec};
use crate::reconcile::diff::{Manifest, faults, limits};

/// A link that can't be filled, or a fault in the spec, is an obstacle and no end: the rest is still resolved.
pub fn resolve<'a>(s: &Situation<'a>) -> Flow<&'a Resolved> {
    if let Some(resolved) = &s.facts.resolved {
        return Ok(resolved);
    }
    let mut spec = s.me.object.spec()?;
    let mut obstacles = Vec::from_iter(pruned_fields(s));
    let excess = limits::remove_excess(s.kind.spec(), &mut spec);
    obstacles
        .extend(excess.map(|(path, it)| Reason::Invalid.because(format!("spec.{path}: {it}"))));
    obstacles.extend(schema_fault(s, &mut spec));
    let needs = links::needs(s.kind, &spec);
    let texts = read_texts(s, &needs)?;
    let inputs = inputs(texts);
    if s.occasion == Occasion::Hint && s.memory.inputs.as_ref() == Some(&inputs) {
        return Err(Next::Unchanged);
    }
    let mut texts = texts.iter().cloned();
    let mut filled = Vec::new();
    let mut secrets = Vec::new();
    for need in needs {
        let found = if is_read(s, &need) {
            texts
                .next()
                .expect("each text has its reply")
                .map(Found::Text)
        } else if need.is_secret() {
            Ok(Found::Text(Text::unread()))
        } else {
            match learn_project_of_target(s, &need) {
                Ok(()) => target(s, &need),
                Err(Next::Report(problem, _)) => Err(problem),
                Err(next) => return Err(next),
            }
        };
        if let (true, Ok(Found::Text(secret))) = (need.is_secret(), &found) {
            secrets.push(secret.content().into());
        }
        obstacles.extend(found.as_ref().err().cloned());
        filled.push((need, found.unwrap_or(Found::Nothing)));
    }
    let refused = match admit_names(s, &spec, &secrets) {
        Err(Next::Report(problem, _)) => Some(problem),
        admitted => admitted.map(|()| None)?,
    };
    let wiring = &s.view.settings.wiring;
    let spec_faults = faults(s.kind, &spec, wiring).into_iter();
    obstacles.extend(
        spec_faults.map(|(path, fault)| Reason::Invalid.because(format!("spec.{path}: {fault}"))),
    );
    let manifest = Manifest {
        kind: s.kind,
        name: s.me.key.name.to_string(),
        uid: s.me.object.uid().into(),
        spec,
    };
    let mut desired = links::desire(manifest, filled, wiring);
    desired.recognize_secrets(s.ledger, &s.view.roster.secrets);
    secrets.extend(desired.written_secrets().map(String::from));
    let resolved = Resolved {
        desired,
        is_refused: refused.is_some(),
        obstacle: refused.into_iter().chain(obstacles).next(),
        inputs,
        secrets,
    };
    Err(Finding::Resolved(resolved.into()).into())
}

/// A reference needs no check, as its target has a grant of its own.
fn admit_names(s: &Situation, spec: &Value, secrets: &[String]) -> Flow<()> {
    if s.view.roster.grants.is_none() || s.common.observes() {
        return Ok(());
    }
    let parent = s.view.roster.parent_of(s.me);
    for (field, name) in names_in_spec(s.kind, parent.as_ref(), spec) {
        let is_secret = s.kind.spec().member(field).is_some_and(Shape::holds_secret);
        admit_name(s, field, &name, !is_secret)?;
    }
    for name in secrets.iter().filter_map(|secret| as_name(secret)) {
        admit_name(
            s,
            "paramsFrom, or another field from a Secret,",
            name,
            false,
        )?;
    }
    Ok(())
}

/// The API server hides the fields that its CRD lacks, which must not pass for their removal from the manifest.
fn pruned_fields(s: &Situation) -> Option<Problem> {
    (s.memory.spec_size > Some(s.me.spec_size)).then(|| {
        Reason::Invalid.because(
            "spec: fields have gone from it with no edit, so the CRD is older than the manifest. Nothing is cleared \
             in Google. Install this release's CRDs and apply the manifest again, or edit it to go on without them.",
        )
    })
}

/// The stored object may be older or newer than this operator's schema. This also fills its defaults.
fn schema_fault(s: &Situation, spec: &mut Value) -> Option<Problem> {
    let findings = conform(s.kind.spec(), spec, &Path::parse("spec"));
    let fault = findings
        .iter()
        .find(|finding| finding.class != Class::Warning)?;
    Some(Reason::Invalid.because(format!("{}: {}", fault.path, fault.message)))
}

/// A secret is never compared, so an object that only observes doesn't need it.
fn is_read(s: &Situation, need: &Need) -> bool {
    need.key.is_some() && !(need.is_secret() && s.common.observes())
}

fn read_texts<'a>(s: &Situation<'a>, needs: &[Need]) -> Flow<&'a [Result<Text, Problem>]> {
    let wanted: Vec<_> = needs
        .iter()
        .filter(|need| is_read(s, need))
        .cloned()
        .collect();
    match &s.facts.texts {
        Some(texts) => Ok(texts),
        None if wanted.is_empty() => Ok(&[]),
        None => Err(Step::ReadTexts(wanted).into()),
    }
}

/// What a hint may have changed. It is kept in memory only.
fn inputs(texts: &[Result<Text, Problem>]) -> String {
    let texts = texts.iter().map(|text| match text {
        Ok(text) => json!(text.value),
        Err(problem) => json!([problem.message]),
    });
    digest(&texts.collect())
}

fn takes_only_an_id(need: &Need) -> bool {
    matches!(
        need.gives(),
        Some(Gives::Id | Gives::Parent | Gives::DataStores)
    )
}

fn learn_project_of_target(s: &Situation, need: &Need) -> Flow<()> {
    let mut targets = need
        .targets(&s.me.key)
        .filter_map(|key| s.view.roster.get(&key));
    let is_unsure =
        targets.any(|peer| peer.resource_name.is_some() && shares_project(s, peer).is_none());
    if takes_only_an_id(need) && is_unsure {
        return Err(s.look_up(&s.common.project));
    }
    Ok(())
}

fn target(s: &Situation, need: &Need) -> Result<Found, Problem> {
    let candidates = need
        .targets(&s.me.key)
        .filter_map(|key| s.view.roster.get(&key));
    let target = need.one_of(candidates.collect(), s.view.settings.absent_target)?;
    let roster = s.view.roster;
    if roster.identity(target).is_none() && roster.unsure_access(target).is_none() {
        return Err(need.problem(Reason::WaitingForDependency, "has no ProjectAccess."));
    }
    // An object that already stands on its target is not knocked over by an edit of the target.
    let name = match &target.resource_name {
        Some(name) if target.is_usable() || s.ledger.holds() => name,
        _ => return Err(need.problem(Reason::WaitingForDependency, "is not ready yet.")),
    };
    if takes_only_an_id(need) && !is_beside(s, target, name) {
        let what =
            format!("is {name}. Give both objects the same project, location and collection.");
        return Err(need.problem(Reason::Invalid, &what));
    }
    // The ledger says what this object did to one resource, and must not pass to another.
    let held =
        recorded_parent(s.kind, s.ledger).filter(|held| held.local_path() != name.local_path());
    if let (true, Some(held)) = (need.is_parent(), held) {
        return Err(Reason::Invalid.because(format!(
            "Its reference now leads to {name}, but its resource is under {held}. Restore the target's id, \
             or delete this object and apply it again."
        )));
    }
    if need.gives() == Some(Gives::DataStores) {
        // A connector that is being set up again must not detach its stores.
        return match target.data_stores.as_slice() {
            [] => Err(need.problem(Reason::WaitingForDependency, "has no data stores yet.")),
            ids => Ok(Found::Ids(ids.to_vec())),
        };
    }
    Ok(Found::Object(target.kind, name.clone()))
}

/// Where only an id is taken from a name, it must mean the same resource here.
fn is_beside(s: &Situation, target: &Peer, name: &ResourceName) -> bool {
    // A connector's data stores are not in its own collection.
    let collection = if target.kind.address.parents != [Parent::Location] {
        name.id_in("collections")
    } else {
        Some(DEFAULT_COLLECTION)
    };
    shares_project(s, target) == Some(true)
        && name.location() == s.common.location
        && collection == Some(&s.common.collection)
}
