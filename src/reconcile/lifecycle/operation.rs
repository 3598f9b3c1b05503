//! Following a long-running operation that an earlier write began.

use super::facts::Finding;
use super::notice;
use super::situation::{Flow, Next, Situation};
use crate::model::api::problem::{Problem, Reason};
use crate::model::api::status::Action;
use crate::model::resource::live::Progress;
use crate::model::resource::name::ResourceName;

/// Polls the recorded operation once. It succeeds when there is none left to wait for.
pub fn follow(s: &Situation) -> Flow<()> {
    let Some(operation) = &s.ledger.pending_operation else {
        return Ok(());
    };
    let progress = poll(s, &operation.name)?;
    let after = s.ledger.after_operation(progress.as_ref(), s.view.now);
    match progress {
        Some(Progress::Running(_)) => Err(waiting_for(operation.action).into()),
        Some(Progress::Failed(error)) => Err(Next::Abandon(
            after.into(),
            s.facts.redacted(s.kind, error).into(),
        )),
        Some(Progress::Done(_)) if !s.facts.wrote => Err(Finding::OperationDone.into()),
        Some(Progress::Done(_)) if operation.action == Action::Update && !s.memory.mismatched => {
            let mask = s
                .ledger
                .last_change
                .as_ref()
                .map_or(&[][..], |change| &change.update_mask);
            s.announce(after, notice::updated(&operation.fields, &[], mask))
        }
        Some(Progress::Done(_)) | None => s.record(after),
    }
}

pub fn waiting_for(action: Action) -> Problem {
    let verb = action.to_string().to_lowercase();
    Reason::Progressing.because(format!(
        "Waiting for Google to finish the {verb} operation."
    ))
}

/// `None` if Google has forgotten it, and only a read of the resource can tell its result.
pub fn poll(s: &Situation, operation: &str) -> Flow<Option<Progress>> {
    let name = operation.parse::<ResourceName>().ok();
    let Some(name) = name.filter(|name| name.collection() == "operations") else {
        return Ok(None);
    };
    // Whatever status says, the call goes to the object's own project.
    let request = s.kind.get_request(&name.rebased(&s.common.root()?));
    Ok(s.fetch(request)?.map(Progress::of))
}
