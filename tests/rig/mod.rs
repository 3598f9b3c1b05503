//! Real processes on loopback, for the tests and the benchmark: a control plane, the emulator and the operator.

mod cluster;
mod emulator;
mod operator;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

pub use cluster::{API_VERSION, Cluster, object};
pub use emulator::Emulator;
pub use operator::Operator;
use serde_json::Value;

/// Long enough for a loaded machine. No test waits it out unless it fails.
const PATIENCE: Duration = Duration::from_secs(90);

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// The pinned tools come first.
pub static PATH: LazyLock<String> = LazyLock::new(|| {
    let found = Command::new(root().join("scripts/tools.sh"))
        .arg("all")
        .stderr(Stdio::inherit())
        .output()
        .unwrap();
    assert!(found.status.success(), "the tools could not be installed");
    format!(
        "{}:{}",
        String::from_utf8(found.stdout).unwrap().trim(),
        std::env::var("PATH").unwrap()
    )
});

/// A program that sees none of the user's clusters, credentials or proxies.
pub fn command(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new(program);
    command
        .env_clear()
        .env("PATH", &*PATH)
        .env("HOME", env!("CARGO_TARGET_TMPDIR"))
        .current_dir(root());
    command
}

pub fn deop() -> Command {
    command(env!("CARGO_BIN_EXE_deop"))
}

pub struct Output {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Output {
    #[track_caller]
    pub fn expect(self, code: i32) -> Self {
        assert_eq!(
            self.code, code,
            "wrong exit code\n{}\n{}",
            self.out, self.err
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out)
            .unwrap_or_else(|error| panic!("{error}\n{}\n{}", self.out, self.err))
    }
}

pub fn run(command: &mut Command, input: impl AsRef<[u8]>) -> Output {
    let spawned = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn();
    let mut child =
        spawned.unwrap_or_else(|error| panic!("{:?} can't be run: {error}", command.get_program()));
    let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref().to_vec());
    std::thread::spawn(move || stdin.write_all(&input));
    let output = child.wait_with_output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Output {
        code: output.status.code().unwrap_or(-1),
        out,
        err,
    }
}

/// Polls until `check` is `Ok`, and fails with its last `Err`.
#[track_caller]
pub fn eventually<T>(mut check: impl FnMut() -> Result<T, String>) -> T {
    let start = Instant::now();
    loop {
        match check() {
            Ok(value) => return value,
            Err(state) if start.elapsed() > PATIENCE => panic!("gave up waiting: {state}"),
            Err(_) => std::thread::sleep(Duration::from_millis(50)),
        }
    }
}

#[track_caller]
pub fn until(what: &str, mut check: impl FnMut() -> bool) {
    eventually(|| if check() { Ok(()) } else { Err(what.into()) });
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn scratch() -> tempfile::TempDir {
    tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap()
}

pub fn write(folder: &Path, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
    let file = folder.join(name);
    std::fs::create_dir_all(file.parent().unwrap())
        .and_then(|()| std::fs::write(&file, content))
        .unwrap();
    file
}

pub fn http() -> reqwest::blocking::ClientBuilder {
    reqwest::blocking::Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .timeout(PATIENCE)
}

/// Runs a program where only loopback exists, with an emulator beside it. The Terraform provider tries Google's
/// metadata and userinfo hosts whatever it is told, so it runs nowhere else.
pub fn isolated(script: &str) -> Command {
    let mut unshare = command("unshare");
    unshare.args([
        "--user",
        "--map-root-user",
        "--net",
        "scripts/isolated.sh",
        env!("CARGO_BIN_EXE_deop"),
        script,
    ]);
    unshare
}
