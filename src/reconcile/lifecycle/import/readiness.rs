//! Whether an import has left the data store fit to answer from.

use std::time::Duration;

use super::poll;
use crate::model::api::{ImportSpec, LastImport, Reason};
use crate::model::json::items;
use crate::model::resource::{Live, ResourceName, documents};
use crate::reconcile::lifecycle::{Context, Flow};

/// For this long after an import, deop waits for all documents. Some may never be indexed, so `minDocuments` are enough
/// after that.
const USUAL_INDEXING: Duration = Duration::from_secs(600);
/// Google says that indexing takes hours at times.
const LONGEST_INDEXING: Duration = Duration::from_secs(6 * 3600);
const SAMPLES_SHOWN: usize = 3;
const TRY_AGAIN: &str = "set the annotation deop.dev/reconcile-at to import again";

pub fn may_be_indexing(cx: &Context, last: &LastImport) -> bool {
    last.time.left_of(USUAL_INDEXING, cx.started).is_some()
}

/// Succeeds with the Ready message.
pub fn check(cx: &Context, spec: &ImportSpec, branch: &ResourceName, store: &Live) -> Flow<String> {
    let Some(count) = cx
        .fetch(documents::count_request(branch))?
        .map(documents::count_in)
    else {
        return Reason::Retrying.end(format!(
            "Google answered 404 for {branch}, which every data store has."
        ));
    };
    let was_found =
        cx.shows_ready || cx.me.rollout.only_awaits_checks() || cx.me.rollout.has_failed;
    let was_known = was_found && cx.me.object.status().import.documents == Some(count);
    cx.record(cx.ledger.with_documents(count))?;
    let last = cx
        .ledger
        .import
        .last_import
        .as_deref()
        .filter(|_| !cx.common.observes());
    if let Some(last) = last {
        refuse_failures(spec, last)?;
    }
    let least = spec.min_documents();
    let fresh = last.filter(|it| may_be_indexing(cx, it));
    let not_enough = if cx.common.observes() {
        Reason::Drifted
    } else {
        Reason::NotConverging
    };
    if count < least {
        if let Some(last) = fresh
            .filter(|it| it.success_count >= least && cx.me.reason == Some(Reason::Progressing))
        {
            return poll(
                cx,
                last.time,
                "Waiting for Google to count the imported documents.",
            );
        }
        return not_enough.end(format!(
            "The data store has {count} documents, and minDocuments is {least}. Check the source, then {TRY_AGAIN}."
        ));
    }
    let has = format!("Documents in the data store: {count}.");
    if let Some(why) = why_unsearchable(store) {
        return Ok(format!("{has} No search was tried, as {why}."));
    }
    // A search is billed, so an object at rest makes none.
    if !was_known && count > 0 {
        let needed = if fresh.is_some() { count } else { least };
        let is_indexed = fresh.is_none() || !is_indexing(cx, branch)?;
        if !is_indexed || search(cx, branch)? < needed {
            return match last.filter(|it| it.time.left_of(LONGEST_INDEXING, cx.started).is_some()) {
                Some(last) => poll(cx, last.time, "The documents are imported. Waiting until a search finds them."),
                None => not_enough.end(format!(
                    "{has} A search finds fewer than minDocuments, {least}. Look at their index status in Google's console."
                )),
            };
        }
    }
    Ok(if count > 0 {
        format!("{has} A search has found them.")
    } else {
        has
    })
}

fn refuse_failures(spec: &ImportSpec, last: &LastImport) -> Flow<()> {
    let (imported, failed, most) = (last.success_count, last.failure_count, spec.max_failures);
    if let Some(error) = &last.error {
        return Reason::Rejected.end(format!(
            "The import failed, and will be tried again. {error}"
        ));
    }
    if failed > most {
        let samples = last.error_samples.iter().take(SAMPLES_SHOWN);
        let samples: String = samples
            .map(|it| format!(" {}.", it.trim_end_matches('.')))
            .collect();
        return Reason::Rejected.end(format!(
            "{failed} of {} documents failed, and maxFailures is {most}.{samples} Correct them, then {TRY_AGAIN}.",
            imported + failed
        ));
    }
    // Documents from earlier imports would hide a source that has gone.
    if imported == 0 && spec.min_documents() > 0 {
        return Reason::Rejected.end(format!(
            "No document was imported. Correct the source, or fill it and {TRY_AGAIN}."
        ));
    }
    Ok(())
}

fn why_unsearchable(store: &Live) -> Option<&'static str> {
    let solutions = items(&store.fields["solutionTypes"]);
    if !solutions.is_empty() && solutions.iter().all(|it| it != "SOLUTION_TYPE_SEARCH") {
        return Some("it is not for search");
    }
    (store.fields["aclEnabled"] == true).then_some("access lists decide who finds them")
}

/// A search would find the earlier version of a document that was replaced.
fn is_indexing(cx: &Context, branch: &ResourceName) -> Flow<bool> {
    let Some(sample) = cx.fetch(documents::sample_request(branch))? else {
        return Ok(false);
    };
    let mut is_pending = items(&sample["documents"])
        .iter()
        .any(documents::is_being_indexed);
    for request in documents::least_fresh(branch, sample) {
        is_pending = is_pending || cx.fetch(request)?.is_some_and(documents::is_being_indexed);
    }
    Ok(is_pending)
}

fn search(cx: &Context, branch: &ResourceName) -> Flow<i64> {
    let reply = cx.fetch(documents::search_request(&branch.parent())?)?;
    Ok(reply.map_or(0, documents::count_found))
}
