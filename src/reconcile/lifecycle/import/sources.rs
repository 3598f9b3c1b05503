//! Which sources an import may read, and whose documents it may delete.

use serde_json::Value;

use crate::model::api::{Condition, ImportSpec, Reason};
use crate::model::json::{strings, text};
use crate::reconcile::diff::Desired;
use crate::reconcile::lifecycle::admit::admit_name;
use crate::reconcile::lifecycle::{CachedObject, Context, Flow, listed};

/// Google reads a source with its own account, which may read those of every team. So a ProjectAccess must cover a
/// bucket or a dataset as it does a data store. A bucket's name doesn't say whose it is, so it counts as this project's.
pub fn admit(cx: &Context, desired: &Desired) -> Flow<()> {
    let own = &*cx.common.project;
    for (path, field) in desired.fields.iter().filter(|_| !cx.common.observes()) {
        let addresses = strings(&field.value)
            .into_iter()
            .filter_map(|it| it.strip_prefix("gs://"));
        for bucket in addresses.filter_map(|it| it.split('/').next()) {
            admit_name(cx, path, &format!("projects/{own}/buckets/{bucket}"), true)?;
        }
        if let Value::String(dataset) = &field.value["datasetId"] {
            let project = Some(text(&field.value["projectId"])).filter(|it| !it.is_empty());
            let name = format!("projects/{}/datasets/{dataset}", project.unwrap_or(own));
            admit_name(cx, path, &name, true)?;
        }
    }
    Ok(())
}

/// A FULL import that was refused stays so until someone asks, or deleting the other object would delete its documents.
pub fn await_consent(cx: &Context, others: Vec<&CachedObject>) -> Flow<()> {
    let object = &cx.me.object;
    if cx.me.reason != Some(Reason::Conflict)
        || object.unhandled_request(&object.status()).is_some()
    {
        return Ok(());
    }
    let waiting = Reason::Conflict.because(
        "reconciliationMode FULL would delete the documents that another import has left in the data store. To run \
         it, set deop.dev/reconcile-at, or edit this object.",
    );
    Err(refusal_of_full(cx.me, others).unwrap_or(waiting).into())
}

/// Why a FULL import may not run beside the other imports into its data store, if it may not.
pub fn refusal_of_full(import: &CachedObject, mut others: Vec<&CachedObject>) -> Option<Condition> {
    let spec = |cached: &CachedObject| cached.object.spec::<Value>().ok();
    // Argo CD may prune a renamed object only once the new one is healthy.
    let is_renamed =
        |other: &CachedObject| other.shares_release(import) && spec(other) == spec(import);
    others.retain(|it| it.key != import.key && !it.object.is_deleting() && !is_renamed(it));
    let is_full = import
        .object
        .spec()
        .is_ok_and(|it: ImportSpec| it.is_full());
    // An object with the same spec is this one under its old name, and its deletion loses nothing.
    let reason = match others.iter().all(|it| spec(it) == spec(import)) {
        true => Reason::WaitingForDependency,
        false => Reason::Conflict,
    };
    (is_full && !others.is_empty()).then(|| {
        reason.because(format!(
            "reconciliationMode FULL would delete the documents of {}, which feeds the same data store. Use \
             INCREMENTAL, or list all sources in one import.",
            listed(others.iter().map(|it| &it.key))
        ))
    })
}
