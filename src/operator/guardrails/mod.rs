//! Guardrails act on what Google holds, with or without an object. Each guarded project has a *beat*, which reads
//! its resources, raises its assistants to the floor, and keeps what is out of line for the guardrails' status.

mod repair;
mod scanner;
mod status;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::sync::{Notify, watch};

use super::{GuardrailDuty, Operator};
use crate::google::audit::Entry;
use crate::model::api::object::ObjectKey;
use crate::model::kinds;
use scanner::Beat;

#[derive(Default)]
pub struct Patrols {
    /// By project, as a guardrail spells it.
    beats: Mutex<BTreeMap<String, Arc<Beat>>>,
    /// Counts the changes of guardrails' specs.
    edition: watch::Sender<u64>,
    has_findings: Notify,
}

impl Patrols {
    pub fn begin_anew(&self) {
        self.edition.send_modify(|edition| *edition += 1);
    }

    /// Returns whether a guarded project may have the resource.
    pub fn report(&self, operator: &Operator, entry: &Entry) -> bool {
        let beats = self.beats.lock().unwrap();
        let projects = operator.google.projects();
        let concerned = beats
            .iter()
            .filter(|(project, _)| projects.same(project, entry.name.project()) == Some(true));
        concerned
            .map(|(_, beat)| beat.report(entry, operator.now()))
            .count()
            > 0
    }

    /// An app that an object has just made may have come with an assistant.
    pub fn note_creation(&self, operator: &Operator, key: &ObjectKey) {
        let name = operator
            .scheduler
            .read()
            .cache
            .get(key)
            .and_then(|cached| cached.resource_name.clone());
        if let Some(name) =
            name.filter(|name| name.collection() == kinds::engines().address.collection())
        {
            self.report(
                operator,
                &Entry {
                    name,
                    reaches_below: true,
                    time: None,
                    author: None,
                },
            );
        }
    }

    /// Gives each guarded project a beat, and returns the new ones.
    fn assign(&self, operator: &Operator) -> Vec<Arc<Beat>> {
        let guardrails = operator.scheduler.read().cache.guardrails.clone();
        let guarded: BTreeSet<_> = guardrails
            .all()
            .iter()
            .flat_map(|it| &it.projects)
            .collect();
        let mut beats = self.beats.lock().unwrap();
        beats
            .extract_if(.., |project, _| !guarded.contains(project))
            .for_each(|(_, beat)| beat.stop());
        let new = guarded
            .into_iter()
            .filter(|project| !beats.contains_key(*project));
        let new: Vec<_> = new.map(|project| Arc::new(Beat::new(project))).collect();
        beats.extend(new.iter().map(|beat| (beat.project.clone(), beat.clone())));
        new
    }
}

/// Never ends.
pub async fn run(operator: Arc<Operator>) {
    let operator = &operator;
    if operator.settings.guardrails != GuardrailDuty::Patrol {
        return std::future::pending().await;
    }
    let patrols = &operator.patrols;
    let walk = async {
        let mut editions = patrols.edition.subscribe();
        editions.mark_changed();
        let mut walks = FuturesUnordered::new();
        loop {
            tokio::select! {
                _ = editions.changed() => walks.extend(patrols.assign(operator).into_iter().map(|beat| beat.walk(operator))),
                Some(()) = walks.next() => {}
            }
        }
    };
    let publish = async {
        loop {
            patrols.has_findings.notified().await;
            status::publish(operator).await;
        }
    };
    tokio::join!(walk, publish);
}
