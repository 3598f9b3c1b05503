//! Making and deleting a preflight's copy. It is recorded before its create is sent, and until a read shows it gone.

use serde_json::json;

pub use super::copy_setup::configure;
use super::preflight::update;
use crate::model::api::{Condition, Preflight, PreflightPhase, Reason, Time};
use crate::model::kinds::engines;
use crate::model::resource::{Error, Live, Request, ResourceName, WriteProgress};
use crate::reconcile::lifecycle::intent::{CopyWrite, SideWrite};
use crate::reconcile::lifecycle::locate::confirm_absence;
use crate::reconcile::lifecycle::{Context, Flow, Intent, Next, Write, operation};
use crate::reconcile::preflight_copy;

/// What a command asks of a reconcile that must leave the real resource alone.
#[derive(Clone, Debug)]
pub enum CopyJob {
    /// Make a copy of the app that has this resource in it.
    Make(Live),
    Delete,
}

impl CopyJob {
    /// Succeeds once the copy is ready for questions, or gone.
    pub(in crate::reconcile::lifecycle) fn run(&self, cx: &Context) -> Flow<()> {
        match (self, &cx.ledger.preflight) {
            (Self::Delete, _) => remove(cx),
            (Self::Make(changed), None) => {
                let title = preflight_copy::expiring_title(&cx.me.key, cx.started);
                create_with_title(cx, String::new(), changed, title)
            }
            (Self::Make(changed), Some(record)) => {
                Ok(configure(cx, &await_engine(cx, record)?, changed)??)
            }
        }
    }
}

/// Whatever status says, it is a copy in the object's own project.
fn name_of(cx: &Context, record: &Preflight) -> Option<ResourceName> {
    let name: ResourceName = record.engine.as_ref()?.parse().ok()?;
    let name = name.rebased(&cx.common.root().ok()?);
    (preflight_copy::is_copy(&name) && name.collection() == "engines").then_some(name)
}

pub fn send<T>(request: Request, what: CopyWrite) -> Flow<T> {
    Err(Next::Write(Box::new(Write {
        request,
        intent: Intent::Copy(what),
        event: None,
    })))
}

/// The engine of the original, with the change if that is the original itself.
pub fn original_engine<'a>(cx: &Context<'a>, changed: &'a Live) -> Flow<&'a Live> {
    let name = preflight_copy::engine_of(&changed.name);
    if name == changed.name {
        return Ok(changed);
    }
    match cx.get(engines().get_request(&name))? {
        Some(engine) => Ok(engine),
        None => Reason::Retrying.end(format!("Google answered 404 for {name}.")),
    }
}

/// `changed` is the real resource as the edit would leave it.
pub fn create<T>(cx: &Context, revision: String, changed: &Live) -> Flow<T> {
    let title = preflight_copy::title(&cx.me.key, cx.started.into());
    create_with_title(cx, revision, changed, title)
}

fn create_with_title<T>(cx: &Context, revision: String, changed: &Live, title: String) -> Flow<T> {
    match cx.observed.result_of(SideWrite::CreateCopy) {
        Some(Err(error)) => return Err(preflight_copy::not_created(error).into()),
        Some(Ok(())) => {
            return Reason::Retrying.end("The preflight copy has gone. Another will be made.");
        }
        None => {}
    }
    let since = Time::from(cx.started);
    let salt = json!([cx.me.object.uid(), revision, cx.started.to_string()]);
    let name = preflight_copy::name(&changed.name, &salt);
    let original = &original_engine(cx, changed)?.fields;
    let request = preflight_copy::create(&name, original, title);
    let record = Preflight {
        revision,
        since,
        deadline: cx.gate().and_then(|it| it.deadline(since)),
        engine: Some(name.to_string()),
        ..Preflight::default()
    };
    send(request, CopyWrite::Create(record.into()))
}

/// Succeeds once no operation on the copy is running.
fn follow_operation(cx: &Context, record: &Preflight) -> Flow<()> {
    let Some(name) = &record.operation else {
        return Ok(());
    };
    let mut after = Preflight {
        operation: None,
        ..record.clone()
    };
    match operation::poll(cx, name)? {
        Some(WriteProgress::Running(_)) => {
            Reason::Progressing.end("Waiting for Google's operation on the preflight copy.")
        }
        Some(WriteProgress::Failed(error)) if record.pending_create.is_some() => {
            Err(Next::Abandon(
                cx.ledger.with_preflight(None).into(),
                preflight_copy::not_created(&error),
            ))
        }
        Some(WriteProgress::Failed(error)) => Err(Next::Abandon(
            cx.ledger.with_preflight(Some(after)).into(),
            not_deleted(&error),
        )),
        Some(WriteProgress::Done(_)) | None => {
            after.pending_create = after.pending_create.map(|_| Time::from(cx.view.now));
            update(cx, |it| *it = after)
        }
    }
}

/// Whether the copy exists. It succeeds only once that is sure.
fn exists(cx: &Context, record: &Preflight, name: &ResourceName) -> Flow<bool> {
    follow_operation(cx, record)?;
    if cx.get(engines().get_request(name))?.is_some() {
        update(cx, |it| it.pending_create = None)?;
        return Ok(true);
    }
    if cx.may_still_land(record.pending_create) {
        return Reason::Progressing.end("Waiting for the preflight copy to appear.");
    }
    if cx.observed.result_of(SideWrite::DeleteCopy) != Some(&Ok(())) {
        confirm_absence(cx, engines(), name)?;
    }
    Ok(false)
}

/// If the copy is lost, the preflight begins again.
pub fn await_engine(cx: &Context, record: &Preflight) -> Flow<ResourceName> {
    match name_of(cx, record) {
        Some(name) if exists(cx, record, &name)? => Ok(name),
        _ => Err(Next::Record(cx.ledger.with_preflight(None).into(), None)),
    }
}

/// Succeeds once there is no copy. If the checks passed, the record stays until the next call, to let the edit through.
pub fn remove(cx: &Context) -> Flow<()> {
    let Some(record) = &cx.ledger.preflight else {
        return Ok(());
    };
    let Some(name) = name_of(cx, record) else {
        return cx.record(cx.ledger.with_preflight(None));
    };
    if record.phase != PreflightPhase::Passed {
        update(cx, |it| it.phase = PreflightPhase::Over)?;
    }
    if !exists(cx, record, &name)? {
        return update(cx, |it| {
            it.engine = None;
            it.pending_create = None;
        });
    }
    match cx.observed.result_of(SideWrite::DeleteCopy) {
        None => send(preflight_copy::delete(&name), CopyWrite::Delete),
        Some(Ok(())) => Reason::Progressing.end("Waiting for the preflight copy to be gone."),
        Some(Err(error)) => Err(not_deleted(error).into()),
    }
}

fn not_deleted(error: &Error) -> Condition {
    Condition::from(error.clone()).after("The preflight copy can't be deleted.")
}
