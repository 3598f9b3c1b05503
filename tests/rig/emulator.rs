use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::sync::atomic::AtomicUsize;

use serde_json::Value;

use super::{deop, http};

pub struct Emulator {
    pub url: String,
    child: Child,
    http: reqwest::blocking::Client,
    /// Where the next `take` starts in the log.
    pub(super) mark: AtomicUsize,
}

impl Emulator {
    pub fn start() -> Self {
        Self::with(&[])
    }

    /// With more flags of `deop emulate`.
    pub fn with(flags: &[&str]) -> Self {
        let mut child = deop()
            .args(["emulate", "--listen", "127.0.0.1:0"])
            // The licences in tests start on 2027-01-31, and must not expire as time passes.
            .args(["--set", "today=2027-02-01"])
            .args(flags)
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let line = BufReader::new(child.stdout.take().unwrap())
            .lines()
            .next()
            .unwrap()
            .unwrap();
        Self {
            url: line.replace("listening on ", ""),
            child,
            http: http().build().unwrap(),
            mark: AtomicUsize::new(0),
        }
    }

    /// For `--endpoint`. With the host in it, a call to the wrong host fails.
    pub fn endpoint(&self) -> String {
        format!("{}/{{host}}", self.url)
    }

    /// A call that meets no fault, and that `take` leaves out.
    pub fn call(&self, method: &str, path: &str, body: &Value) -> (u16, Value) {
        let request = self
            .http
            .request(method.parse().unwrap(), format!("{}/{path}", self.url))
            .header("x-emulator-user", "console");
        let response = if body.is_null() {
            request
        } else {
            request.json(body)
        }
        .send()
        .unwrap();
        (
            response.status().as_u16(),
            response.json().unwrap_or_default(),
        )
    }
}

impl Drop for Emulator {
    fn drop(&mut self) {
        drop(self.child.kill().and_then(|()| self.child.wait()));
    }
}
