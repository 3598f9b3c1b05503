//! From an object's spec, and the objects, ConfigMaps and Secrets that it names, to what it asks of Google.

use serde_json::{Value, json};

use super::admit::admit_name;
use super::cached::recorded_parent;
use super::claim::shares_project;
use super::{CachedObject, Context, Flow, Gate, Next, Observation, Resolved, Step, Trigger};
use crate::model::api::spec::DEFAULT_COLLECTION;
use crate::model::api::{Condition, Reason};
use crate::model::json::{Path, digest};
use crate::model::resource::{Parent, ResourceName};
use crate::model::schema::conform::conform;
use crate::model::schema::{Class, FieldSchema, Gives};
use crate::reconcile::diff::references::{self, Reference, ReferenceValue, Text};
use crate::reconcile::diff::uses::{as_name, names_in_spec};
use crate::reconcile::diff::{Manifest, limits, validation_errors};

/// A reference that leads nowhere, or an error in the spec, blocks edits. The rest is still resolved, so that drift can
/// be repaired.
pub fn resolve<'a>(cx: &Context<'a>) -> Flow<&'a Resolved> {
    if let Some(resolved) = &cx.observed.resolved {
        return Ok(resolved);
    }
    let mut spec = cx.me.object.spec()?;
    let mut blockers = Vec::from_iter(pruned_fields(cx));
    let excess = limits::remove_excess(cx.kind.spec(), &mut spec);
    blockers.extend(excess.map(|(path, it)| Reason::Invalid.because(format!("spec.{path}: {it}"))));
    blockers.extend(schema_error(cx, &mut spec));
    let references = references::in_spec(cx.kind, &spec);
    let texts = read_texts(cx, &references)?;
    let inputs = inputs(texts);
    if cx.trigger == Trigger::SourceChanged && cx.retry_state.inputs.as_ref() == Some(&inputs) {
        return Err(Next::Unchanged);
    }
    let mut texts = texts.iter().cloned();
    let mut filled = Vec::new();
    let mut secrets = Vec::new();
    for reference in references {
        let found = if is_read(cx, &reference) {
            let text = texts.next().expect("each text has its reply");
            text.map(ReferenceValue::Text)
        } else if reference.is_secret() {
            Ok(ReferenceValue::Text(Text::unread()))
        } else {
            match learn_project_of_target(cx, &reference) {
                Ok(()) => target(cx, &reference),
                Err(Next::Report(condition, _)) => Err(condition),
                Err(next) => return Err(next),
            }
        };
        if let (true, Ok(ReferenceValue::Text(secret))) = (reference.is_secret(), &found) {
            secrets.push(secret.content().into());
        }
        blockers.extend(found.as_ref().err().cloned());
        filled.push((reference, found.unwrap_or(ReferenceValue::Nothing)));
    }
    let refused = match admit_names(cx, &spec, &secrets) {
        Err(Next::Report(condition, _)) => Some(condition),
        admitted => admitted.map(|()| None)?,
    };
    let wiring = &cx.view.settings.wiring;
    let mut with_its_suite = std::borrow::Cow::Borrowed(&spec);
    for (reference, found) in &filled {
        if let ("csv", ReferenceValue::Text(text)) = (reference.fills(), found) {
            reference.inline(with_its_suite.to_mut(), text);
        }
    }
    let spec_errors = validation_errors(cx.kind, &with_its_suite, wiring);
    let is_suite_unreadable = spec_errors
        .iter()
        .any(|(path, _)| path.to_string().starts_with("verify.suite"))
        || filled
            .iter()
            .any(|it| it.0.fills() == "csv" && matches!(it.1, ReferenceValue::Nothing));
    blockers.extend(
        spec_errors
            .into_iter()
            .map(|(path, error)| Reason::Invalid.because(format!("spec.{path}: {error}"))),
    );
    let manifest = Manifest {
        kind: cx.kind,
        name: cx.me.key.name.to_string(),
        uid: cx.me.object.uid().into(),
        spec,
    };
    let mut desired = references::into_desired(manifest, filled, wiring);
    desired.recognize_secrets(cx.ledger, &cx.view.cache.secrets);
    secrets.extend(desired.written_secrets().map(String::from));
    let resolved = Resolved {
        gate: Gate::of(cx, &desired),
        desired,
        is_suite_unreadable,
        is_refused: refused.is_some(),
        blocked_by: refused.into_iter().chain(blockers).next(),
        inputs,
        secrets,
    };
    Err(Observation::Resolved(resolved.into()).into())
}

/// A reference needs no check, as its target has its own ProjectAccess.
fn admit_names(cx: &Context, spec: &Value, secrets: &[String]) -> Flow<()> {
    if cx.view.cache.project_accesses.is_none() || cx.common.observes() {
        return Ok(());
    }
    let parent = cx.view.cache.parent_of(cx.me);
    for (field, name) in names_in_spec(cx.kind, parent.as_ref(), spec) {
        let schema = cx.kind.spec().member(field);
        let is_secret = schema.is_some_and(FieldSchema::holds_secret);
        admit_name(cx, field, &name, !is_secret)?;
    }
    for name in secrets.iter().filter_map(|secret| as_name(secret)) {
        let place = "paramsFrom, or another field from a Secret,";
        admit_name(cx, place, name, false)?;
    }
    Ok(())
}

/// The API server hides the fields that its CRD lacks, which must not be taken for their removal from the manifest.
fn pruned_fields(cx: &Context) -> Option<Condition> {
    (cx.retry_state.spec_size > Some(cx.me.spec_size)).then(|| {
        Reason::Invalid.because(
            "spec: fields have gone from it with no edit, so the CRD is older than the manifest. Nothing is cleared \
             in Google. Install this release's CRDs and apply the manifest again, or edit it to go on without them.",
        )
    })
}

/// The stored object may be older or newer than this operator's schema. This also fills its defaults.
fn schema_error(cx: &Context, spec: &mut Value) -> Option<Condition> {
    let diagnostics = conform(cx.kind.spec(), spec, &Path::parse("spec"));
    let error = diagnostics.iter().find(|it| it.class != Class::Warning)?;
    Some(Reason::Invalid.because(format!("{}: {}", error.path, error.message)))
}

/// A secret is never compared, so an object that only observes doesn't need it.
fn is_read(cx: &Context, reference: &Reference) -> bool {
    reference.key.is_some() && !(reference.is_secret() && cx.common.observes())
}

pub fn read_texts<'a>(
    cx: &Context<'a>,
    references: &[Reference],
) -> Flow<&'a [Result<Text, Condition>]> {
    let unread = Vec::from_iter(references.iter().filter(|it| is_read(cx, it)).cloned());
    match &cx.observed.texts {
        Some(texts) => Ok(texts),
        None if unread.is_empty() => Ok(&[]),
        None => Err(Step::ReadTexts(unread).into()),
    }
}

/// A digest of the values from ConfigMaps and Secrets. It is kept in memory only.
fn inputs(texts: &[Result<Text, Condition>]) -> String {
    let texts = texts.iter().map(|text| match text {
        Ok(text) => json!(text.value),
        Err(condition) => json!([condition.message]),
    });
    digest(&texts.collect())
}

fn takes_only_an_id(reference: &Reference) -> bool {
    matches!(
        reference.gives(),
        Some(Gives::Id | Gives::Parent | Gives::DataStores)
    )
}

fn learn_project_of_target(cx: &Context, reference: &Reference) -> Flow<()> {
    let keys = reference.targets(&cx.me.key);
    let mut targets = keys.filter_map(|key| cx.view.cache.get(&key));
    let is_unsure = targets
        .any(|cached| cached.resource_name.is_some() && shares_project(cx, cached).is_none());
    if takes_only_an_id(reference) && is_unsure {
        return Err(cx.look_up(&cx.common.project));
    }
    Ok(())
}

fn target(cx: &Context, reference: &Reference) -> Result<ReferenceValue, Condition> {
    let cache = cx.view.cache;
    let target = cache.target(&cx.me.key, reference, cx.view.settings.absent_target)?;
    if cache.identity(target).is_none() && cache.unsure_access(target).is_none() {
        return Err(reference.condition(Reason::WaitingForDependency, "has no ProjectAccess."));
    }
    // An object that already stands on its target is not knocked over by an edit of the target.
    let stands_on_it = cx.ledger.holds() || cx.ledger.import.last_import.is_some();
    let name = match &target.resource_name {
        Some(name) if target.is_usable() || stands_on_it => name,
        _ => return Err(reference.condition(Reason::WaitingForDependency, "is not ready yet.")),
    };
    if takes_only_an_id(reference) && !is_beside(cx, target, name) {
        let what =
            format!("is {name}. Give both objects the same project, location and collection.");
        return Err(reference.condition(Reason::Invalid, &what));
    }
    // The ledger says what this object did to one resource, and must not pass to another.
    let held =
        recorded_parent(cx.kind, cx.ledger).filter(|held| held.local_path() != name.local_path());
    if let (true, Some(held)) = (reference.is_parent(), held) {
        if target.kind.address.is_assigned() {
            let what = format!(
                "is {name} now. This object follows once {held} is gone, or when you apply it anew."
            );
            return Err(reference.condition(Reason::WaitingForDependency, &what));
        }
        return Err(Reason::Invalid.because(format!(
            "Its reference now leads to {name}, but its resource is under {held}. Restore the target's id, \
             or delete this object and apply it again."
        )));
    }
    if reference.gives() == Some(Gives::DataStores) {
        // A connector that is being set up again must not detach its stores.
        return match target.data_stores.as_slice() {
            [] => Err(reference.condition(Reason::WaitingForDependency, "has no data stores yet.")),
            ids => Ok(ReferenceValue::Ids(ids.to_vec())),
        };
    }
    Ok(ReferenceValue::Object(target.kind, name.clone()))
}

/// Where only an id is taken from a name, it must mean the same resource here.
fn is_beside(cx: &Context, target: &CachedObject, name: &ResourceName) -> bool {
    // A connector's data stores are not in its own collection.
    let collection = if target.kind.address.parents != [Parent::Location] {
        name.id_in("collections")
    } else {
        Some(DEFAULT_COLLECTION)
    };
    shares_project(cx, target) == Some(true)
        && name.location() == cx.common.location
        && collection == Some(&cx.common.collection)
}
