use std::process::{Child, Command, Stdio};

use super::{eventually, http, run};

/// A `deop run`. Dropping it is a `kill -9`.
pub struct Operator {
    child: Child,
    log: tempfile::NamedTempFile,
}

impl Operator {
    /// Returns at once. `command` has every argument but `--listen`.
    pub fn spawn(command: &mut Command) -> Self {
        let log = tempfile::NamedTempFile::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let child = command
            .env("DEOP_LISTEN", "127.0.0.1:0")
            .stdin(Stdio::null())
            .stderr(log.reopen().unwrap())
            .spawn()
            .unwrap();
        Self { child, log }
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.log.path()).unwrap()
    }

    #[track_caller]
    pub fn await_log(&self, words: &str) {
        eventually(|| {
            if self.log().contains(words) {
                Ok(())
            } else {
                Err(format!("no {words:?} in the log"))
            }
        });
    }

    pub fn url(&self) -> String {
        self.await_log("serving metrics");
        let port: String = self
            .log()
            .split("127.0.0.1:")
            .nth(1)
            .unwrap()
            .chars()
            .take_while(char::is_ascii_digit)
            .collect();
        format!("http://127.0.0.1:{port}")
    }

    /// One of its HTTP pages.
    pub fn page(&self, path: &str) -> (u16, String) {
        let response = http()
            .build()
            .unwrap()
            .get(self.url() + path)
            .send()
            .unwrap();
        (response.status().as_u16(), response.text().unwrap())
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, name: &str) {
        run(
            super::command("sh").args(["-c", &format!("kill -{name} {}", self.id())]),
            "",
        )
        .expect(0);
    }

    pub fn has_exited(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    #[track_caller]
    pub fn exit_code(&mut self) -> Option<i32> {
        eventually(|| {
            self.child
                .try_wait()
                .unwrap()
                .ok_or_else(|| "the operator is still running".into())
        })
        .code()
    }
}

impl Drop for Operator {
    fn drop(&mut self) {
        drop(self.child.kill().and_then(|()| self.child.wait()));
        if std::thread::panicking() {
            let log = self.log();
            eprintln!(
                "The end of the operator's log:\n{}",
                &log[log.floor_char_boundary(log.len().saturating_sub(6000))..]
            );
        }
    }
}
