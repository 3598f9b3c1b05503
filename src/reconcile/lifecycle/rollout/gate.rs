//! How an object's changes are judged: by which checks, for how long, and what a failure leads to.

use std::time::Duration;

use serde_json::{Value, json};

use super::app;
use crate::model::api::verify::{Check, DEFAULT_TIMEOUT, MAX_CASES};
use crate::model::api::{Reason, Time, Verify};
use crate::model::checks::CheckSet;
use crate::model::json::digest;
use crate::model::resource::ResourceName;
use crate::reconcile::diff::Desired;
use crate::reconcile::lifecycle::locate::known_place;
use crate::reconcile::lifecycle::{CachedObject, Context, Flow};

/// A new app may refuse questions for this long.
const SLOW_START: Duration = Duration::from_secs(300);

/// What the `verify` of all objects in its apps add up to for one object. Its own `verify` has the last word.
#[derive(Clone, Debug)]
pub struct Gate {
    /// The engines whose answers it can change.
    pub engines: Vec<ResourceName>,
    pub rolls_back: bool,
    pub preflights: bool,
    pub settle: Duration,
    /// It counts from the write, so it includes `settle`.
    pub timeout: Duration,
    pub every: Option<Duration>,
}

fn verify_of(cached: &CachedObject) -> Option<Verify> {
    Verify::of(&cached.object.spec::<Value>().ok()?)
}

impl Gate {
    /// `None` if no app of the object has checks.
    pub(in crate::reconcile::lifecycle) fn of(cx: &Context, desired: &Desired) -> Option<Self> {
        let (cache, projects, own) = (cx.view.cache, cx.view.projects, desired.verify.as_ref());
        let own_engine =
            known_place(cx).and_then(|it| it.name.unwrap_or(it.parent).ancestor("engines"));
        let mut engines = app::checked_engines(cache, projects, cx.me);
        engines.extend(
            own_engine
                .clone()
                .filter(|it| own.is_some() && !engines.contains(it)),
        );
        let mut checkers = app::checkers(cache, projects, &engines);
        checkers.retain(|it| it.key != cx.me.key);
        let mut all = Vec::from_iter(
            checkers
                .into_iter()
                .filter_map(|it| Some((it, verify_of(it)?))),
        );
        all.extend(own.map(|verify| (cx.me, verify.clone())));

        let settles = all
            .iter()
            .map(|(_, it)| it.settle().unwrap_or(cx.view.settings.settle));
        let settle = settles.max()?;
        let is_beside_it = |cached: &CachedObject| {
            let engine = cached.checked_engine();
            engine.as_ref().map(ResourceName::local_path)
                == own_engine.as_ref().map(ResourceName::local_path)
        };
        let asks_for_a_copy = own.is_some_and(Verify::preflights)
            || (own.is_none_or(|it| it.strategy.is_none())
                && all
                    .iter()
                    .any(|(cached, it)| it.preflights() && is_beside_it(cached)));
        let preflights =
            asks_for_a_copy && matches!(cx.kind.address.collection(), "engines" | "assistants");
        let rolls_back = own.map_or(
            all.iter().any(|(_, it)| it.rolls_back()),
            Verify::rolls_back,
        );

        let questions: u32 = all
            .iter()
            .map(|(cached, it)| most_questions(cached, it))
            .sum();
        let asking = cx.view.settings.time_per_question * questions;
        let default = DEFAULT_TIMEOUT + asking + (SLOW_START + asking) * u32::from(preflights);
        let longest = all
            .iter()
            .map(|(_, it)| it.timeout().unwrap_or(default))
            .max()?;
        Some(Self {
            engines,
            rolls_back: rolls_back && cx.kind.is_reversible(),
            preflights,
            settle,
            timeout: settle + own.and_then(Verify::timeout).unwrap_or(longest),
            every: own.and_then(Verify::every),
        })
    }

    pub fn deadline(&self, since: Time) -> Option<Time> {
        since
            .timestamp()
            .checked_add(self.timeout)
            .ok()
            .map(Time::from)
    }
}

/// A suite's size is known only from its last run, and its file may have grown since. A line is at most one question.
fn most_questions(cached: &CachedObject, verify: &Verify) -> u32 {
    let of_checks: u32 = verify.checks.iter().map(Check::questions).sum();
    let of_suite = verify.suite.as_ref().map(|suite| {
        let last = cached.object.status().verification.and_then(|it| it.suite);
        let known = last.filter(|it| it.object.is_none()).map(|it| it.cases);
        let lines = suite.csv.as_ref().map(|it| it.lines().count() as u32);
        lines.or(known).unwrap_or(MAX_CASES).min(MAX_CASES)
    });
    (of_checks + of_suite.unwrap_or_default()) * verify.attempts
}

/// The checks of the object's apps, each with a digest of what it asks.
pub fn check_sets(cx: &Context, desired: &Desired, gate: &Gate) -> Vec<(CheckSet, String)> {
    let mut sets = Vec::new();
    let mut add =
        |cached: &CachedObject, resource, verify, reasoning_engine, revision: Option<String>| {
            let set = CheckSet {
                owner: cached.key.clone(),
                kind: cached.kind,
                resource,
                copy: None,
                reasoning_engine,
                verify,
            };
            // The revision covers a suite's ConfigMap, and the generation an edit that has yet to reach status.
            let version = json!([cached.object.uid(), cached.object.generation(), revision]);
            sets.push((set, digest(&version)));
        };
    for other in app::checkers(cx.view.cache, cx.view.projects, &gate.engines) {
        if let (Some(name), Some(verify), true) = (
            cx.view.cache.name_of(other),
            verify_of(other),
            other.key != cx.me.key,
        ) {
            add(
                other,
                name,
                verify,
                other.object.status().reasoning_engine,
                other.rollout.revision.clone(),
            );
        }
    }
    if let Some((name, verify)) = known_place(cx)
        .and_then(|it| it.name)
        .zip(desired.verify.clone())
    {
        add(
            cx.me,
            name,
            verify,
            desired.reasoning_engine.clone(),
            Some(desired.revision()),
        );
    }
    sets.sort_by(|(one, _), (other, _)| one.owner.cmp(&other.owner));
    sets
}

/// An edit that surely can't be judged is not sent.
pub fn await_suites(cx: &Context) -> Flow<()> {
    let is_unreadable = |it: &&CachedObject| it.has_checks && it.rollout.is_suite_unreadable;
    match others(cx).into_iter().find(is_unreadable) {
        Some(other) => Reason::WaitingForDependency.end(format!(
            "The suite of {} can't be read, so the change is not sent. That object's status says why.",
            other.key
        )),
        None => Ok(()),
    }
}

/// The objects of its apps, itself included.
pub fn members<'a>(cx: &Context<'a>) -> Vec<&'a CachedObject> {
    let engines = cx.gate().map_or(&[][..], |gate| &gate.engines);
    app::members(cx.view.cache, cx.view.projects, engines)
}

pub fn others<'a>(cx: &Context<'a>) -> Vec<&'a CachedObject> {
    let mut found = members(cx);
    found.retain(|it| it.key != cx.me.key);
    found
}
