//! A location's identity provider and default key reach only what is created after them.

use std::time::Duration;

use serde_json::Value;

use super::cached::Management;
use super::claim::{counts, shares_project};
use super::{CachedObject, Context, Flow, Next};
use crate::model::api::{Reason, time};
use crate::model::kinds;
use crate::model::resource::Kind;

/// Time for the other objects of one `kubectl apply` to arrive. A creation time is cut to the second, so one is sure.
const SAME_APPLY: Duration = Duration::from_secs(2);

/// Succeeds once no object is about to change a setting that a new resource would keep for good.
pub fn await_settings(cx: &Context) -> Flow<()> {
    let exists_here = |kind: &&Kind| {
        let location = kind.spec().member("location");
        location.is_none_or(|schema| schema.matches(&cx.common.location))
    };
    let names = cx.kind.created_after.iter();
    let settings = Vec::from_iter(names.filter_map(|it| kinds::named(it)).filter(exists_here));
    if settings.is_empty() {
        return Ok(());
    }
    let root = cx.common.root()?;
    for kind in settings {
        let mut objects = cx.view.cache.of_kind_in(kind, &root);
        if let Some(first) = objects.find(|cached| is_pending(cx, cached)) {
            return Reason::WaitingForDependency.end(format!(
                "{} is not ready yet, and applies only to what is created after it.",
                first.key
            ));
        }
    }
    await_same_apply(cx)
}

pub fn await_same_apply(cx: &Context) -> Flow<()> {
    let created = cx.me.object.created_at();
    let left = created.and_then(|created| time::left(created, SAME_APPLY, cx.view.now));
    match left.filter(|_| !cx.is_plan()) {
        Some(left) => Err(Next::Postpone(left)),
        None => Ok(()),
    }
}

/// Whether an object of this project has yet to make its setting.
pub fn is_pending(cx: &Context, cached: &CachedObject) -> bool {
    let is_settled = match cached.reason {
        Some(Reason::Synced | Reason::Conflict) => true,
        Some(Reason::Suspended) => cached.holds(),
        _ => false,
    };
    let will_write = cached.management != Management::Observes && !cached.object.is_deleting();
    // A key that is not the default reaches only what names it.
    let is_off = |switch| (cached.object.spec()).is_ok_and(|spec: Value| spec[switch] == false);
    let governs = || !cached.kind.unset_before_delete.is_some_and(is_off);
    will_write
        && !is_settled
        && governs()
        && counts(cx, cached)
        && shares_project(cx, cached) != Some(false)
}
