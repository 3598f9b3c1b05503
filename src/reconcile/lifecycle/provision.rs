//! A new project must be provisioned before anything else can be made in it.

use super::claim::shares_project;
use super::location::is_pending;
use super::{CachedObject, Context, Flow, Next};
use crate::model::api::Reason;
use crate::model::kinds;
use crate::model::resource::{Service, provision};

/// An object that has its resource waits for nothing. Of two ProjectProvisions in one project, the older goes first.
pub fn await_object(cx: &Context) -> Flow<()> {
    if cx.ledger.holds() || cx.common.observes() {
        return Ok(());
    }
    let goes_first = |cached: &&CachedObject| {
        let is_its_turn = !cx.kind.provisions() || cached.seniority() < cx.me.seniority();
        is_its_turn && !cached.is_usable() && is_pending(cx, cached)
    };
    let all = cx.view.cache.project_wide.get(&kinds::provisions().name);
    match all.filter(goes_first).min_by_key(|it| it.seniority()) {
        // Another project's must not hold this object up.
        Some(first) if shares_project(cx, first).is_none() => Err(cx.look_up(&cx.common.project)),
        Some(first) => Reason::WaitingForDependency.end(format!(
            "{} is not ready yet, and the project can't be used before that.",
            first.key
        )),
        None => Ok(()),
    }
}

/// Google's refusal doesn't say that the project is new, so a read of the project has to tell.
pub fn explain(cx: &Context, next: Next) -> Next {
    let may_be_the_cause = cx.kind.address.service == Service::DiscoveryEngine
        && !cx.kind.provisions()
        && !cx.ledger.holds()
        && cx.observed.met_a_failed_precondition();
    let refusal = match &next {
        Next::Report(it, _) if it.reason == Reason::Rejected && may_be_the_cause => it,
        _ => return next,
    };
    let project = &cx.common.project;
    let reason = match cx.common.observes() {
        true => Reason::NotFound,
        false => Reason::WaitingForDependency,
    };
    match cx.fetch(provision::read_request(project)) {
        Ok(None) => reason
            .because(format!(
                "Project {project} is not provisioned for Discovery Engine. Apply a ProjectProvision for it with \
                 acceptDataUseTerms: true, or accept the terms in Google's console. {refusal}"
            ))
            .into(),
        Ok(Some(_)) | Err(Next::Report(..)) => next,
        Err(read) => read,
    }
}
