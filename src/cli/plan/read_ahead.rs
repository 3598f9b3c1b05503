//! Reads resources from Google while the files are still being read, so that a plan's work overlaps its calls.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use serde::Deserialize;
use tokio::sync::Semaphore;
use tokio_util::task::AbortOnDropHandle;

use crate::google::{Client, Error};
use crate::model::api::Common;
use crate::model::resource::{Live, Read, Request};
use crate::reconcile::diff::Manifest;

type Reading = AbortOnDropHandle<Result<Live, Error>>;

/// It decides nothing: a reconcile that asks for one of these reads just gets its answer sooner.
pub struct ReadAhead {
    client: Client,
    permits: Arc<Semaphore>,
    started: RefCell<HashMap<Request, Reading>>,
}

impl ReadAhead {
    pub fn new(client: &Client, concurrency: usize) -> Self {
        Self {
            client: client.clone(),
            permits: Semaphore::new(concurrency).into(),
            started: RefCell::default(),
        }
    }

    pub fn start(&self, manifest: &Manifest) {
        let Some(request) = certain_read(manifest) else {
            return;
        };
        let (client, permits) = (self.client.clone(), self.permits.clone());
        let mut started = self.started.borrow_mut();
        started.entry(request).or_insert_with_key(|request| {
            let request = request.clone();
            AbortOnDropHandle::new(tokio::spawn(async move {
                let _permit = permits.acquire().await;
                // Thousands may be waiting, and each would otherwise hold the memory of a whole call.
                Box::pin(client.get(&request)).await
            }))
        });
    }

    /// Gives the answer of a read that was started, and otherwise makes the call now.
    pub async fn get(&self, request: &Request) -> Result<Live, Error> {
        let started = self.started.borrow_mut().remove(request);
        match started {
            Some(reading) => reading.await.expect("a read doesn't panic"),
            None => self.client.get(request).await,
        }
    }
}

/// The read of an object's own resource, if the manifest alone names that and no list will replace the read.
fn certain_read(manifest: &Manifest) -> Option<Request> {
    let kind = manifest.kind;
    let has_own_read = kind.methods.read == Read::Get && !kind.is_listed_whole && !kind.is_import();
    if !has_own_read || manifest.is_suspended() {
        return None;
    }
    let common = Common::deserialize(&manifest.spec).ok()?;
    let parent = kind.address.written_parent(&common)?;
    let id = kind.address.written_id(&common, &manifest.name)?;
    Some(kind.get_request(&kind.address.name(&parent, id).ok()?))
}
