//! Carries out the steps that concern Google, for an object's reconcile and for a guardrail's repair alike.

use super::Operator;
use super::locks::Lock;
use crate::google::Client;
use crate::reconcile::lifecycle::{Reply, Step, View, Write};

/// It keeps its locks until it is dropped.
pub struct Calls<'a> {
    operator: &'a Operator,
    lock: Option<Lock<'a>>,
    second_lock: Option<Lock<'a>>,
}

impl<'a> Calls<'a> {
    pub fn new(operator: &'a Operator) -> Self {
        Self {
            operator,
            lock: None,
            second_lock: None,
        }
    }

    /// `still_wants` is asked just before a write leaves.
    pub async fn carry_out(
        &mut self,
        step: Step,
        google: &Client,
        still_wants: impl Fn(&Write, View) -> bool + Sync,
    ) -> Reply {
        let operator = self.operator;
        match step {
            Step::Lock(name) => {
                self.lock = None;
                self.lock = Some(operator.locks.acquire(&name, &operator.google).await);
                Reply::Locked(name)
            }
            Step::LockAlso(name) => {
                self.second_lock = None;
                self.second_lock = Some(operator.locks.acquire(&name, &operator.google).await);
                Reply::LockedAlso(name)
            }
            Step::Get(request) => Reply::Got(google.get(&request).await, request),
            Step::List(listing) => Reply::Listed(google.list(&listing).await, listing),
            Step::Fetch(request) => Reply::Fetched(google.json(&request).await, request),
            Step::LookUp(project) => {
                let result = google.look_up(&project).await;
                let projects = google.projects().clone();
                operator.scheduler.change(|it| it.learn_projects(projects));
                Reply::LookedUp(result, project)
            }
            Step::Reserve { quota, per_minute } => {
                Reply::Reserved(google.reserve_write(&quota, per_minute).await)
            }
            Step::Write(write) => {
                let gate = || operator.look(|view| still_wants(&write, view));
                Reply::Written(google.write(&write.request, &gate).await, write)
            }
            other => unreachable!("only an object's reconcile has the step {other:?}"),
        }
    }
}
