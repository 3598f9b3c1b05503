//! Following a long-running operation that an earlier write began.

use super::facts::Finding;
use super::notice;
use super::situation::{Flow, Next, Situation};
use crate::api::problem::{Problem, Reason};
use crate::api::status::{Action, PendingOperation};
use crate::resource::error::Error;
use crate::resource::live::Progress;
use crate::resource::name::ResourceName;

/// Polls the recorded operation once. It succeeds when there is none left to wait for.
pub fn follow(s: &Situation) -> Flow<()> {
    let Some(operation) = &s.ledger.pending_operation else {
        return Ok(());
    };
    let progress = poll(s, &operation.name)?;
    let after = s.ledger.after_operation(progress.as_ref(), s.view.now);
    match progress {
        Some(Progress::Running(_)) => Err(waiting_for(operation.action).into()),
        Some(Progress::Failed(error)) => {
            Err(Next::Abandon(after.into(), failure(s, operation, error)))
        }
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
    let verb = format!("{action:?}").to_lowercase();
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

/// Google may quote a secret that the write carried. Only one that this pass has read can be found and hidden.
fn failure(s: &Situation, operation: &PendingOperation, error: Error) -> Problem {
    let has_the_same_secrets = s.facts.resolved.as_ref().is_some_and(|resolved| {
        let fields = &resolved.desired.fields;
        let is_unchanged = |path| {
            fields
                .get(path)
                .is_some_and(|wanted| !wanted.is_edited_since(s.ledger))
        };
        s.ledger.owned_fields.iter().all(is_unchanged)
    });
    if operation.action == Action::Delete || !s.kind.spec().holds_secret() || has_the_same_secrets {
        return s.facts.without_secrets(error).into();
    }
    error
        .with_message("its message is left out, as it may quote a secret")
        .into()
}
