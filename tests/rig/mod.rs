//! Real processes on loopback, for the tests and the benchmark: a control plane, the emulator and the operator.

#[path = "../shared/basics.rs"]
mod basics;
mod cluster;
mod emulator;
#[allow(dead_code)]
#[path = "../shared/google.rs"]
mod google;
mod operator;

use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

pub use basics::*;
pub use cluster::{CRDS, Cluster};
pub use emulator::Emulator;
pub use operator::Operator;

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

/// The benchmark measures the tools as users run them, without the shortcuts that the tests take.
static FOR_BENCHMARK: LazyLock<bool> =
    LazyLock::new(|| std::env::var_os("FOR_BENCHMARK").is_some());

/// A program that sees none of the user's clusters, credentials or proxies.
pub fn command(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new(program);
    command
        .env_clear()
        .env("PATH", &*PATH)
        .env("HOME", env!("CARGO_TARGET_TMPDIR"))
        .current_dir(root());
    // Most tools are written in Go, and would spend much of their time collecting garbage and looking for work
    // for idle threads. The benchmark leaves that.
    if !*FOR_BENCHMARK {
        command.env("GOGC", "800").env("GOMAXPROCS", "1");
    }
    command
}

pub fn deop() -> Command {
    command(env!("CARGO_BIN_EXE_deop"))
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

const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// A costly check, or a long wait, would otherwise take the processor from what is waited for. The benchmark times its
/// waits, so it keeps asking often.
fn pause(check: Duration, wait: Duration) -> Duration {
    let share_of_the_wait = if *FOR_BENCHMARK {
        Duration::ZERO
    } else {
        wait / 6
    };
    check
        .max(share_of_the_wait)
        .clamp(SHORTEST_PAUSE, LONGEST_PAUSE)
}

/// Polls until `check` is `Ok`, and fails with its last `Err`.
#[track_caller]
pub fn eventually<T>(mut check: impl FnMut() -> Result<T, String>) -> T {
    let start = Instant::now();
    loop {
        let asked = Instant::now();
        match check() {
            Ok(value) => return value,
            Err(state) if start.elapsed() > LONGEST_WAIT => panic!("gave up waiting: {state}"),
            Err(_) => std::thread::sleep(pause(asked.elapsed(), start.elapsed())),
        }
    }
}

pub fn scratch() -> tempfile::TempDir {
    tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap()
}

pub fn http() -> reqwest::blocking::ClientBuilder {
    reqwest::blocking::Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .timeout(LONGEST_WAIT)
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
