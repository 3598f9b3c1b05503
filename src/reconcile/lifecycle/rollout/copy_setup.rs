//! Gives a preflight's copy the settings of the app. People with a role on the project can open the copy, so what limits
//! its answers comes first, and its data stores come last where Google allows that.

use serde_json::Value;

use super::copy::{original_engine, send};
use crate::model::api::{Condition, Reason};
use crate::model::kinds::{self, assistants, engines};
use crate::model::resource::{Code, Kind, Live, Request, ResourceName};
use crate::reconcile::lifecycle::intent::{CopyWrite, SideWrite};
use crate::reconcile::lifecycle::{Context, Flow, guardrails};
use crate::reconcile::preflight_copy;

/// The inner error is Google's lasting refusal.
type Setup = Flow<Result<(), Condition>>;

const STORES: &str = "dataStoreIds";

pub fn configure(cx: &Context, copy: &ResourceName, changed: &Live) -> Setup {
    let engine = original_engine(cx, changed)?;
    if let Err(refusal) = assistant(cx, copy, changed)? {
        return Ok(Err(refusal));
    }
    let existing = cx.get(engines().get_request(copy))?;
    let attach = existing.and_then(|it| preflight_copy::attach_stores(it, &engine.fields));
    if attach.is_none() {
        return tuning(cx, copy, &engine.name, "after the stores");
    }
    let early = tuning(cx, copy, &engine.name, "before the stores")?;
    match (early, once(cx, STORES.into(), || Ok(attach))?) {
        // Google may refuse a control for a data store that the engine doesn't have yet.
        (Err(_), Ok(())) => tuning(cx, copy, &engine.name, "after the stores"),
        (_, attached) => Ok(attached),
    }
}

/// Sends a request, if one is needed, at most once in a reconcile.
fn once(cx: &Context, key: String, request: impl FnOnce() -> Flow<Option<Request>>) -> Setup {
    match cx.observed.result_of(SideWrite::ConfigureCopy(key.clone())) {
        None => match request()? {
            Some(request) => send(request, CopyWrite::Configure(key)),
            None => Ok(Ok(())),
        },
        Some(Ok(())) => Ok(Ok(())),
        Some(Err(error)) if error.is_a_lasting_refusal() && !error.is(Code::AlreadyExists) => {
            Ok(Err(error.clone().into()))
        }
        Some(Err(error)) => {
            Reason::Retrying.end(format!("The preflight copy is not set up yet. {error}"))
        }
    }
}

fn request_for(
    cx: &Context,
    kind: &Kind,
    name: &ResourceName,
    desired: &Value,
) -> Flow<Option<Request>> {
    let existing = cx.get(kind.get_request(name))?.map(|live| &live.fields);
    Ok(preflight_copy::configure(kind, name, desired, existing))
}

fn assistant(cx: &Context, copy: &ResourceName, changed: &Live) -> Setup {
    let Some(original) = preflight_copy::assistant_to_copy(&changed.name, &changed.fields) else {
        return Ok(Ok(()));
    };
    let name = preflight_copy::counterpart(copy, &original);
    once(cx, name.local_path().into(), || {
        let assistant = match original == changed.name {
            true => Some(changed),
            false => cx.get(assistants().get_request(&original))?,
        };
        let Some(assistant) = assistant else {
            return Ok(None);
        };
        let floor = guardrails::floor(cx, assistants())?;
        // The guardrail controller writes to a copy too.
        if !floor.is_empty() {
            cx.lock_also(&name)?;
        }
        let desired = floor.under(assistant.fields.clone(), cx.view.projects);
        request_for(cx, assistants(), &name, &desired)
    })
}

/// The serving configs that questions go to, and the controls that those list.
fn tuning(cx: &Context, copy: &ResourceName, engine: &ResourceName, round: &str) -> Setup {
    let list = |collection| {
        let kind = kinds::of_collection(collection).expect("there is such a kind");
        let listing = kind.listing(engine).expect("it can be listed");
        match cx.is_inapplicable(&listing) {
            true => Ok((kind, &[][..])),
            false => cx.list(listing).map(|it| (kind, it.unwrap_or_default())),
        }
    };
    let (config_kind, configs) = list("servingConfigs")?;
    let configs = configs
        .iter()
        .filter(|it| config_kind.is_automatic(&it.name, &it.fields["solutionType"]));
    let configs = Vec::from_iter(configs.filter(|it| preflight_copy::is_tuned(config_kind, it)));
    if configs.is_empty() {
        return Ok(Ok(()));
    }
    let (control_kind, controls) = list("controls")?;
    let (controls, configs) = preflight_copy::in_effect(controls, &configs, cx.started);
    let controls = controls.iter().map(|it| (control_kind, it));
    for (kind, original) in controls.chain(configs.iter().map(|it| (config_kind, it))) {
        let name = copy.child(original.name.collection(), original.name.id())?;
        let desired = preflight_copy::modelled(kind, &original.fields);
        let key = format!("{} {round}", name.local_path());
        if let Err(refusal) = once(cx, key, || request_for(cx, kind, &name, &desired))? {
            return Ok(Err(refusal));
        }
    }
    Ok(Ok(()))
}
