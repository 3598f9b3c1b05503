//! Following a long-running operation that an earlier write began.

use serde_json::Value;

use super::{Context, Flow, Next, Observation, event};
use crate::model::api::status::Action;
use crate::model::api::{Condition, Reason};
use crate::model::resource::{ResourceName, WriteProgress};

/// Polls the recorded operation once. It succeeds when there is none left to wait for.
pub fn follow(cx: &Context) -> Flow<()> {
    let Some(operation) = &cx.ledger.pending_operation else {
        return Ok(());
    };
    let progress = poll(cx, &operation.name)?;
    let after = cx.ledger.after_operation(progress.as_ref(), cx.view.now);
    match progress {
        Some(WriteProgress::Running(_)) => Err(waiting_for(operation.action).into()),
        Some(WriteProgress::Failed(error)) => Err(Next::Abandon(
            after.into(),
            cx.observed.redacted(cx.kind, error).into(),
        )),
        Some(WriteProgress::Done(_)) if !cx.observed.wrote => {
            Err(Observation::OperationDone.into())
        }
        Some(WriteProgress::Done(_))
            if operation.action == Action::Update && !cx.retry_state.mismatched =>
        {
            let change = cx.ledger.last_change.as_ref();
            let mask = change.map_or(&[][..], |it| &it.update_mask);
            cx.announce(after, event::updated(&operation.fields, &[], mask))
        }
        Some(WriteProgress::Done(_)) | None => cx.record(after),
    }
}

pub fn waiting_for(action: Action) -> Condition {
    let verb = action.to_string().to_lowercase();
    let message = format!("Waiting for Google to finish the {verb} operation.");
    Reason::Progressing.because(message)
}

/// `None` if Google has forgotten it, and only a read of the resource can tell its result.
pub fn poll(cx: &Context, operation: &str) -> Flow<Option<WriteProgress>> {
    Ok(fetch(cx, operation)?.map(WriteProgress::of))
}

pub fn fetch<'a>(cx: &Context<'a>, operation: &str) -> Flow<Option<&'a Value>> {
    let name = operation.parse::<ResourceName>().ok();
    let Some(name) = name.filter(ResourceName::is_operation) else {
        return Ok(None);
    };
    // Whatever status says, the call goes to the object's own project.
    let request = cx.kind.get_request(&name.rebased(&cx.common.root()?));
    cx.fetch(request)
}
