//! Making and deleting a preflight's copy. It is recorded before its create is sent, and until a read shows it gone.

use crate::reconcile::lifecycle::guard;
use crate::reconcile::lifecycle::step::Step;
use serde_json::json;

use super::preflight::store;
use crate::model::api::problem::{Problem, Reason};
use crate::model::api::rollout::{Preflight, PreflightPhase};
use crate::model::api::time::stamp;
use crate::model::kinds::{assistants, engines};
use crate::model::resource::error::Error;
use crate::model::resource::live::{Live, Progress};
use crate::model::resource::name::ResourceName;
use crate::model::resource::request::Request;
use crate::reconcile::lifecycle::intent::{CopyWrite, Errand, Intent, Write};
use crate::reconcile::lifecycle::locate::confirm_absence;
use crate::reconcile::lifecycle::operation;
use crate::reconcile::lifecycle::situation::{Flow, Next, Situation};
use crate::reconcile::preflight_copy;

/// Whatever status says, it is a copy in the object's own project.
fn name_of(s: &Situation, record: &Preflight) -> Option<ResourceName> {
    let name: ResourceName = record.engine.as_ref()?.parse().ok()?;
    let name = name.rebased(&s.common.root().ok()?);
    (preflight_copy::is_copy(&name) && name.collection() == "engines").then_some(name)
}

fn send<T>(request: Request, what: CopyWrite) -> Flow<T> {
    Err(Next::Write(Box::new(Write {
        request,
        intent: Intent::Copy(what),
        notice: None,
    })))
}

/// The engine of the original, with the change if that is the original itself.
fn original_engine<'a>(s: &Situation<'a>, changed: &'a Live) -> Flow<&'a Live> {
    let name = preflight_copy::engine_of(&changed.name);
    if name == changed.name {
        return Ok(changed);
    }
    match s.get(engines().get_request(&name))? {
        Some(engine) => Ok(engine),
        None => Reason::Retrying.end(format!("Google answered 404 for {name}.")),
    }
}

/// `changed` is the real resource as the edit would leave it.
pub fn create<T>(s: &Situation, revision: String, changed: &Live) -> Flow<T> {
    match s.facts.result_of(Errand::CreateCopy) {
        Some(Err(error)) => return Err(preflight_copy::not_created(error).into()),
        Some(Ok(())) => {
            return Reason::Retrying.end("The preflight copy has gone. Another will be made.");
        }
        None => {}
    }
    let since = stamp(s.started);
    let name = preflight_copy::name(
        &changed.name,
        &json!([s.me.object.uid(), revision, s.started.to_string()]),
    );
    let request = preflight_copy::create(
        &name,
        &original_engine(s, changed)?.fields,
        &s.me.key,
        &since,
    );
    let record = Preflight {
        revision,
        since,
        engine: Some(name.to_string()),
        ..Preflight::default()
    };
    send(request, CopyWrite::Create(record.into()))
}

/// Succeeds once no operation on the copy is running.
fn follow_operation(s: &Situation, record: &Preflight) -> Flow<()> {
    let Some(name) = &record.operation else {
        return Ok(());
    };
    let mut after = Preflight {
        operation: None,
        ..record.clone()
    };
    match operation::poll(s, name)? {
        Some(Progress::Running(_)) => {
            Reason::Progressing.end("Waiting for Google's operation on the preflight copy.")
        }
        Some(Progress::Failed(error)) if record.pending_create.is_some() => Err(Next::Abandon(
            s.ledger.with_preflight(None).into(),
            preflight_copy::not_created(&error),
        )),
        Some(Progress::Failed(error)) => Err(Next::Abandon(
            s.ledger.with_preflight(Some(after)).into(),
            not_deleted(&error),
        )),
        Some(Progress::Done(_)) | None => {
            after.pending_create = after.pending_create.map(|_| stamp(s.view.now));
            store(s, after)
        }
    }
}

/// Whether the copy exists. It succeeds only once that is sure.
fn exists(s: &Situation, record: &Preflight, name: &ResourceName) -> Flow<bool> {
    follow_operation(s, record)?;
    if s.get(engines().get_request(name))?.is_some() {
        store(
            s,
            Preflight {
                pending_create: None,
                ..record.clone()
            },
        )?;
        return Ok(true);
    }
    if record
        .pending_create
        .as_ref()
        .is_some_and(|sent| s.may_still_land(sent))
    {
        return Reason::Progressing.end("Waiting for the preflight copy to appear.");
    }
    if s.facts.result_of(Errand::DeleteCopy) != Some(&Ok(())) {
        confirm_absence(s, engines(), &name.parent(), name)?;
    }
    Ok(false)
}

/// If the copy is lost, the preflight begins again.
pub fn await_engine(s: &Situation, record: &Preflight) -> Flow<ResourceName> {
    match name_of(s, record) {
        Some(name) if exists(s, record, &name)? => Ok(name),
        _ => Err(Next::Record(s.ledger.with_preflight(None).into(), None)),
    }
}

/// Gives the copy the original's assistant. The inner error is Google's lasting refusal of that.
pub fn furnish(s: &Situation, name: &ResourceName, changed: &Live) -> Flow<Result<(), Problem>> {
    match s.facts.result_of(Errand::FurnishCopy) {
        Some(Ok(())) => return Ok(Ok(())),
        Some(Err(error)) if error.is_a_lasting_refusal() && !error.is("ALREADY_EXISTS") => {
            return Ok(Err(error.clone().into()));
        }
        Some(Err(error)) => {
            return Reason::Retrying.end(format!("The preflight copy is not set up yet. {error}"));
        }
        None => {}
    }
    let Some(original) = preflight_copy::assistant_to_copy(&changed.name, &changed.fields) else {
        return Ok(Ok(()));
    };
    let wanted = if original == changed.name {
        Some(changed)
    } else {
        s.get(assistants().get_request(&original))?
    };
    let Some(wanted) = wanted else {
        return Ok(Ok(()));
    };
    let name = preflight_copy::counterpart(name, &original);
    let floor = guard::floor(s, assistants())?;
    // The patrol writes to a copy too.
    if !floor.is_empty() && s.facts.second_lock.as_ref() != Some(&name) {
        return Err(Step::LockAlso(name).into());
    }
    let wanted = floor.under(wanted.fields.clone(), s.view.projects);
    let existing = s.get(assistants().get_request(&name))?;
    match preflight_copy::furnish(&name, &wanted, existing.map(|live| &live.fields)) {
        Some(request) => send(request, CopyWrite::Furnish),
        None => Ok(Ok(())),
    }
}

/// Succeeds once there is no copy. Of the record, only a pass is kept, and only until the next call.
pub fn remove(s: &Situation) -> Flow<()> {
    let Some(record) = &s.ledger.preflight else {
        return Ok(());
    };
    let Some(name) = name_of(s, record) else {
        return s.record(s.ledger.with_preflight(None));
    };
    if record.phase != PreflightPhase::Passed {
        store(
            s,
            Preflight {
                phase: PreflightPhase::Over,
                ..record.clone()
            },
        )?;
    }
    if !exists(s, record, &name)? {
        return store(
            s,
            Preflight {
                engine: None,
                pending_create: None,
                ..record.clone()
            },
        );
    }
    match s.facts.result_of(Errand::DeleteCopy) {
        None => send(preflight_copy::delete(&name), CopyWrite::Delete),
        Some(Ok(())) => Reason::Progressing.end("Waiting for the preflight copy to be gone."),
        Some(Err(error)) => Err(not_deleted(error).into()),
    }
}

fn not_deleted(error: &Error) -> Problem {
    let cause = Problem::from(error.clone());
    cause.reason.because(format!(
        "The preflight copy can't be deleted. {}",
        cause.message
    ))
}
