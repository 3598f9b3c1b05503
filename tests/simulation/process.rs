//! Takes the place of `src/cli/process.rs`, so that no command in a test of the library can reach anything real.

use std::cell::RefCell;
use std::io::{Cursor, Read, Write};
use std::path::Path;
use std::sync::{Arc, Mutex};

use tokio_util::sync::CancellationToken;

use super::Failure;
pub use super::simulation::clock::now;
use super::simulation::cluster::Cluster;
use super::simulation::emulator;
use crate::cluster::NewClient;
use crate::google::Network;

#[derive(Clone)]
pub struct Process {
    pub input: String,
    pub out: Stream,
    pub err: Stream,
    pub cluster: Cluster,
    pub terminated: CancellationToken,
    pub killed: CancellationToken,
}

tokio::task_local! {
    pub static PROCESS: Process;
}

thread_local! {
    /// Only operators spawn tasks, so what those write goes to the log of the operator that was started last.
    pub static LOG: RefCell<Stream> = RefCell::default();
}

#[derive(Clone, Default)]
pub struct Stream(Arc<Mutex<Vec<u8>>>);

impl Stream {
    /// Without colours, as in a pipe.
    pub fn text(&self) -> String {
        let bytes = self.0.lock().unwrap();
        anstream::adapter::strip_str(str::from_utf8(&bytes).unwrap()).to_string()
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

pub fn stdin() -> impl Read {
    Cursor::new(PROCESS.with(|process| process.input.clone()))
}

pub fn stdout() -> Stream {
    PROCESS.with(|process| process.out.clone())
}

pub fn stderr() -> Stream {
    let own = PROCESS.try_with(|process| process.err.clone());
    own.unwrap_or_else(|_| LOG.with_borrow(Stream::clone))
}

pub fn stop_signal() -> std::io::Result<CancellationToken> {
    Ok(PROCESS.with(|process| process.terminated.clone()))
}

/// Each test has its own, since tests share their clock's start, and so the names of their copies.
pub fn temporary_folder() -> std::path::PathBuf {
    thread_local!(static FOLDER: tempfile::TempDir = tempfile::tempdir().unwrap());
    FOLDER.with(|folder| folder.path().into())
}

pub fn network() -> Network {
    PROCESS.with(|process| emulator::network(process.killed.clone()))
}

pub async fn kube_client(_: Option<&Path>, _: Option<String>) -> Result<kube::Client, Failure> {
    Ok(PROCESS.with(|process| process.cluster.client(process.killed.clone())))
}

pub async fn http2_clients(_: Option<&Path>, _: Option<String>) -> Result<NewClient, Failure> {
    let client = kube_client(None, None).await?;
    Ok(Box::new(move || client.clone()))
}
