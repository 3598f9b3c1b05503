//! What a reconcile last read of its resource, so that a later look can tell whether anyone has changed it.

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use crate::model::json::{self, digest, segments};
use crate::model::resource::{Error, Live, Request};

#[derive(Clone)]
pub struct LastRead {
    pub request: Request,
    digest: String,
    /// Just before the read.
    pub time: Timestamp,
}

/// `None` if the read failed.
fn digest_of(read: &Result<Live, Error>) -> Option<String> {
    let mut fields = match read {
        Ok(live) => live.fields.clone(),
        Err(error) => error.is_not_found().then_some(Value::Null)?,
    };
    // A write that Google drops may still change these.
    json::remove(&mut fields, &segments("updateTime"));
    json::remove(&mut fields, &segments("policy.etag"));
    Some(digest(&fields))
}

impl LastRead {
    pub fn new(request: &Request, read: &Result<Live, Error>, time: Timestamp) -> Option<Self> {
        Some(Self {
            request: request.clone(),
            digest: digest_of(read)?,
            time,
        })
    }

    pub fn differs_from(&self, read: &Result<Live, Error>) -> bool {
        digest_of(read).is_some_and(|digest| digest != self.digest)
    }
}
