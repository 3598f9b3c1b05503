//! Sends a write that takes several calls, each once the one before it has ended.

use std::time::Duration;

use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::Error;
use super::transport::{Client, Gate};
use crate::model::json::items;
use crate::model::resource::request::BATCHES_TIME;
use crate::model::resource::{Request, WriteProgress};

/// Asking the gate means deciding on the whole write again, which is too slow to do for every batch.
const GATE_SPACING: Duration = Duration::from_secs(1);
const FIRST_POLL: Duration = Duration::from_millis(500);
const LONGEST_POLL: Duration = Duration::from_secs(5);

impl Client {
    /// Returns the last reply. If that is an operation that is still running, later batches were not sent.
    pub(super) async fn write_batches(
        &self,
        call: &Request,
        gate: Gate<'_>,
    ) -> Result<Value, Error> {
        let bodies = call.body.as_ref().map(items).unwrap_or_default();
        let unfinished = |sent, cause: Option<Error>| Error::Unfinished {
            sent,
            total: bodies.len(),
            cause: cause.map(Box::new),
        };
        let deadline = Instant::now() + BATCHES_TIME;
        let mut next_gate = Instant::now();
        let (mut reply, mut first_failure) = (Value::Null, None);
        let mut request = Request {
            is_batched: false,
            ..call.clone()
        };
        for (sent, body) in bodies.iter().enumerate() {
            if Instant::now() > deadline {
                return Err(unfinished(sent, first_failure));
            }
            let is_gate_due = Instant::now() >= next_gate;
            let is_open = || !is_gate_due || gate();
            request.body = Some(body.clone());
            reply = match self.write_once(&request, &is_open).await {
                Ok(reply) => reply,
                Err(error) if sent == 0 => return Err(error),
                Err(Error::Withdrawn) => return Err(unfinished(sent, None)),
                Err(error) => return Err(unfinished(sent, Some(error))),
            };
            if is_gate_due {
                next_gate = Instant::now() + GATE_SPACING;
            }
            reply = self.await_operation(call, reply, deadline).await;
            match WriteProgress::of(&reply) {
                WriteProgress::Running(_) => return Ok(reply),
                WriteProgress::Failed(error) => return Err(unfinished(sent, Some(error))),
                // An operation succeeds even if some of its rows fail, and those must not hold up the other batches.
                WriteProgress::Done(_) => {
                    let failed_row = reply["response"]["errorSamples"].get(0);
                    first_failure = first_failure.or(failed_row.map(Error::from_status));
                }
            }
        }
        match first_failure {
            Some(error) => Err(unfinished(bodies.len(), Some(error))),
            None => Ok(reply),
        }
    }

    /// The operation as it was last seen. A later reconcile follows one that can't be polled to its end here.
    async fn await_operation(&self, call: &Request, mut reply: Value, deadline: Instant) -> Value {
        let mut pause = FIRST_POLL;
        while let WriteProgress::Running(operation) = WriteProgress::of(&reply)
            && Instant::now() < deadline
        {
            sleep(pause).await;
            pause = (pause * 2).min(LONGEST_POLL);
            let mut poll = Request::get(call.service, &operation);
            poll.project.clone_from(&call.project);
            match self.json(&poll).await {
                Ok(polled) => reply = polled,
                Err(_) => break,
            }
        }
        reply
    }
}
