//! Stops a replica from writing to Google once it may have lost the Lease.

use std::sync::Mutex;

use tokio::time::Instant;

/// Lets writes through only while the lease is known to be held. It reads the clock itself, so it holds even if
/// the process was frozen past the deadline.
#[derive(Default)]
pub struct Fence(Mutex<Option<Instant>>);

impl Fence {
    pub fn open_until(&self, deadline: Instant) {
        *self.0.lock().unwrap() = Some(deadline);
    }

    pub fn is_open(&self) -> bool {
        let deadline = *self.0.lock().unwrap();
        deadline.is_some_and(|deadline| Instant::now() < deadline)
    }
}
