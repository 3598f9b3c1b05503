//! Scenarios for what no shipped kind does yet, and laws over all kinds. The search covers the rest.

mod methods;
mod properties;
mod secrets;

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::*;
use crate::model::api::{Condition, Reason};
use crate::model::resource::{Error, Kind, Live, Request};
use crate::model::schema::build::complete;
use crate::reconcile::diff::references::Text;

const LOCATION: &str = "projects/1/locations/global";

fn wiring() -> Wiring {
    Wiring {
        answer_agent_path: "engineConfig.answerAgent".into(),
    }
}

/// One object, and a Google that has at most its one resource.
struct Bench {
    kind: &'static Kind,
    object: Value,
    live: Option<Value>,
    /// What the resource becomes when a write arrives.
    after_write: Option<Value>,
    /// The answer to each write and poll.
    reply: Value,
    /// The value of every Secret, and its version.
    secret: (&'static str, &'static str),
    writes: Vec<Request>,
    events: Vec<Event>,
}

impl Bench {
    fn new(kind: Kind, mut spec: Value) -> Self {
        spec["project"] = json!(1);
        Self {
            kind: Box::leak(Box::new(complete(kind))),
            object: json!({"metadata": {"name": "x", "generation": 1}, "spec": spec, "status": {}}),
            live: None,
            after_write: None,
            reply: json!({}),
            secret: ("hush", "1"),
            writes: Vec::new(),
            events: Vec::new(),
        }
    }

    fn cached(&self) -> Arc<CachedObject> {
        Arc::new(CachedObject::new(
            self.kind,
            Arc::new(serde_json::from_str(&self.object.to_string()).unwrap()),
        ))
    }

    fn reconcile(&mut self) -> Option<Condition> {
        self.finish(Reconcile::new(
            self.cached(),
            RetryState::default(),
            Trigger::Due,
            Timestamp::UNIX_EPOCH,
        ))
    }

    fn finish(&mut self, mut reconcile: Reconcile) -> Option<Condition> {
        let settings = &Settings {
            wiring: wiring(),
            create_grace: None,
            handover_grace: Duration::ZERO,
            settle: Duration::ZERO,
            time_per_question: Duration::ZERO,
            absent_target: "",
            purpose: Purpose::Operate,
        };
        loop {
            let mut cache = ObjectCache::default();
            cache.insert(self.cached());
            let now = Timestamp::UNIX_EPOCH;
            match reconcile.next(View {
                cache: &cache,
                projects: &Projects::default(),
                settings,
                now,
            }) {
                Step::End(_) => {
                    self.events.extend(reconcile.events().cloned());
                    return reconcile.outcome().cloned();
                }
                step => reconcile.take(self.answer(step), now),
            }
        }
    }

    fn answer(&mut self, step: Step) -> Reply {
        let live = self.live.clone().map(|fields| Live::new(fields).unwrap());
        match step {
            Step::ReadTexts(references) => {
                let (value, version) = self.secret;
                Reply::Texts(vec![
                    Ok(Text {
                        value: value.into(),
                        version: Some(version.into()),
                        editor: None
                    });
                    references.len()
                ])
            }
            Step::ReadCrd => Reply::CrdRead(Ok(false)),
            Step::ReadTombstone(_) => Reply::TombstoneRead(Ok(None)),
            Step::Lock(name) => Reply::Locked(name),
            Step::Get(request) => {
                Reply::Got(live.ok_or(Error::from_status(&json!({"code": 5}))), request)
            }
            Step::List(listing) => Reply::Listed(Ok(Vec::from_iter(live)), listing),
            Step::Fetch(request) => Reply::Fetched(Ok(self.reply.clone()), request),
            Step::Write(write) => {
                self.writes.push(write.request.clone());
                self.live.clone_from(&self.after_write);
                Reply::Written(Ok(self.reply.clone()), write)
            }
            Step::Store(status, guard) => {
                if guard == crate::reconcile::lifecycle::Precondition::FirstCreate {
                    self.object["metadata"]["finalizers"] = json!([crate::model::api::FINALIZER]);
                }
                self.object["status"] = json!(status);
                Reply::Stored(Ok(()), status)
            }
            Step::Finalizer(change) => {
                self.object["metadata"]["finalizers"] = json!([crate::model::api::FINALIZER]);
                Reply::Finalized(Ok(()), change)
            }
            other => panic!("no scenario needs {other:?}"),
        }
    }

    #[track_caller]
    fn sync(&mut self) {
        let outcome = self.reconcile().unwrap();
        assert_eq!(outcome.reason, Reason::Synced, "{outcome}");
    }

    /// Each write since the last call, as its method, its path below the location, its query and its body.
    fn take_writes(&mut self) -> Vec<String> {
        let brief = |request: Request| {
            let query: String = request
                .query
                .iter()
                .map(|(name, value)| format!("?{name}={value}"))
                .collect();
            let body = request.body.unwrap_or_default();
            format!(
                "{} {}{query} {body}",
                request.method,
                &request.path[LOCATION.len()..]
            )
        };
        self.writes.drain(..).map(brief).collect()
    }
}
