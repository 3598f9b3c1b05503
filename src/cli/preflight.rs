//! `deop verify --preflight`: the checks, on a temporary copy of the app as a plan would leave it.

use std::time::{Duration, Instant};

use backon::{ExponentialBuilder, Retryable};
use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::tell;
use crate::cli::plan::{Cloud, Effect, Item};
use crate::google::{Client, Error};
use crate::model::api::condition::{Condition, Reason};
use crate::model::api::object::ObjectKey;
use crate::model::api::time::stamp;
use crate::model::kinds::{assistants, engines};
use crate::model::resource::address::DEFAULT_GRACE;
use crate::model::resource::kind::Kind;
use crate::model::resource::live::Progress;
use crate::model::resource::name::ResourceName;
use crate::model::resource::request::Request;
use crate::reconcile::preflight_copy;

const POLL: Duration = Duration::from_millis(500);
const OPERATION_TIMEOUT: Duration = Duration::from_secs(900);

/// One object's app with its change.
pub struct Blueprint {
    original: ResourceName,
    engine: Value,
    assistant: Option<(ResourceName, Value)>,
}

pub struct Copy<'a> {
    google: &'a Client,
    blueprint: Blueprint,
    name: ResourceName,
    /// When a create was sent that may yet take effect.
    unanswered: Option<Instant>,
}

fn present<T>(read: Result<T, Error>) -> Result<Option<T>, Error> {
    match read {
        Err(error) if error.is("NOT_FOUND") => Ok(None),
        read => read.map(Some),
    }
}

impl Blueprint {
    pub async fn of(item: &Item, cloud: &Cloud<'_>) -> Result<Self, Condition> {
        let name = item
            .resource_name
            .as_ref()
            .filter(|_| item.action != Effect::Blocked);
        let (Some(name), Some(desired)) = (name, &item.desired) else {
            let cause = item
                .message
                .as_deref()
                .unwrap_or("It is suspended, or has no resource.");
            return Err(Reason::Invalid
                .because(format!("It can't be applied, so no copy was made. {cause}")));
        };
        let original: ResourceName = name.parse()?;
        let mut changed = cloud
            .get(&desired.kind.get_request(&original))
            .await?
            .fields;
        desired.fill_hidden(&mut changed);
        let planned = async |name: &ResourceName, kind: &Kind| {
            if *name == original {
                return Ok(changed.clone());
            }
            cloud
                .get(&kind.get_request(name))
                .await
                .map(|live| live.fields)
        };
        let engine = planned(&preflight_copy::engine_of(&original), engines()).await?;
        let mut assistant = None;
        if let Some(name) = preflight_copy::assistant_to_copy(&original, &engine) {
            assistant = present(planned(&name, assistants()).await)?.map(|fields| (name, fields));
        }
        Ok(Self {
            original,
            engine,
            assistant,
        })
    }
}

impl<'a> Copy<'a> {
    /// Nothing is sent yet.
    pub fn new(google: &'a Client, blueprint: Blueprint) -> Self {
        let name = preflight_copy::name(&blueprint.original, &json!(fastrand::u64(..)));
        Self {
            google,
            blueprint,
            name,
            unanswered: None,
        }
    }

    /// Returns what takes the questions. It must run to its end, or `delete` could come before the copy exists.
    pub async fn make(&mut self, owner: &ObjectKey) -> Result<ResourceName, Condition> {
        tell(&format!("Trying {owner} on the copy {}.", self.name));
        let create = preflight_copy::create(
            &self.name,
            &self.blueprint.engine,
            owner,
            &stamp(Timestamp::now()),
        );
        if let Err(error) = self.carry_out(&create).await {
            self.unanswered = (!error.surely_had_no_effect()).then(Instant::now);
            return Err(preflight_copy::not_created(&error));
        }
        if let Some((original, wanted)) = &self.blueprint.assistant {
            let name = preflight_copy::counterpart(&self.name, original);
            let existing = present(self.google.get(&assistants().get_request(&name)).await)?;
            if let Some(request) =
                preflight_copy::configure(&name, wanted, existing.as_ref().map(|live| &live.fields))
            {
                self.carry_out(&request).await?;
            }
        }
        Ok(preflight_copy::counterpart(
            &self.name,
            &self.blueprint.original,
        ))
    }

    pub async fn delete(self) -> Result<(), Condition> {
        self.try_to_delete().await.map_err(|error| {
            let cause = Condition::from(error);
            cause.reason.because(format!(
                "The copy {} may be left in Google; delete it. {}",
                self.name, cause.message
            ))
        })
    }

    async fn try_to_delete(&self) -> Result<(), Error> {
        let read = engines().get_request(&self.name);
        while present(self.google.get(&read).await)?.is_none() {
            if self
                .unanswered
                .is_none_or(|sent| sent.elapsed() > DEFAULT_GRACE)
            {
                return Ok(());
            }
            tokio::time::sleep(POLL).await;
        }
        let delete = preflight_copy::delete(&self.name);
        let attempt = || async { present(self.carry_out(&delete).await) };
        attempt
            .retry(ExponentialBuilder::new())
            .when(Error::is_transient)
            .await
            .map(drop)
    }

    /// Sends a write, and waits for its operation.
    async fn carry_out(&self, write: &Request) -> Result<(), Error> {
        let start = Instant::now();
        let mut reply = self.google.json(write).await?;
        loop {
            let operation = match Progress::of(&reply) {
                Progress::Done(_) => return Ok(()),
                Progress::Failed(error) => return Err(error),
                Progress::Running(operation) => operation,
            };
            if start.elapsed() > OPERATION_TIMEOUT {
                return Err(Error::Unanswered(format!(
                    "the operation {operation} has not ended"
                )));
            }
            tokio::time::sleep(POLL).await;
            // An error here says nothing about the write itself.
            let poll = self.google.json(&engines().get_request(&operation)).await;
            reply = poll.map_err(|error| {
                Error::Unanswered(format!("its operation can't be followed: {error}"))
            })?;
        }
    }
}
