//! `make bench`: deop beside OpenTofu, on one emulator with 50 ms a call. docs/concepts/performance.md gives the method.
//! `cargo bench --bench fleet -- PART...` runs only some of the parts that `main` lists.

mod commands;
mod controls;
mod documents;
mod fleet;
mod gate;
mod measure;
mod operator;
#[path = "../../tests/rig/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
mod rig;
mod rollout;
mod seats;
mod tofu;
mod watches;

use std::collections::{HashMap, HashSet};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use fleet::Fleet;
use measure::*;
use rig::*;
use serde_json::{Value, json};

const FLEET: usize = 1000;
const CONCURRENCY: usize = 64;

type Part<'a> = &'a dyn Fn(&mut Samples);

fn main() {
    let parts: Vec<_> = std::env::args()
        .skip(1)
        .filter(|arg| !arg.starts_with('-'))
        .collect();
    if std::env::var_os("TOFU_PLUGINS").is_none() {
        let mut again = isolated(r#"exec "$BENCH" $PARTS"#);
        again
            .envs(std::env::vars())
            .env("PATH", &*PATH)
            .env("FOR_BENCHMARK", "true")
            .env("BENCH", std::env::current_exe().unwrap())
            .env("PARTS", parts.join(" "));
        std::process::exit(again.status().unwrap().code().unwrap_or(1));
    }
    let wants = |part: &str| parts.is_empty() || parts.iter().any(|wanted| wanted == part);
    let mut samples = Samples::default();
    for _ in 0..std::env::var("DEOP_BENCH_RUNS").map_or(3, |runs| runs.parse().unwrap()) {
        let google = Emulator::start();
        google.set(json!({"latencyMs": 50}));
        let all: [(&str, Part); 13] = [
            ("tofu", &|samples| {
                tofu::run(&Fleet::new(&google, FLEET), samples)
            }),
            ("fleet", &|samples| {
                operator::fleet(&Fleet::new(&google, FLEET), samples)
            }),
            ("floor", &|samples| {
                operator::floor(&Fleet::new(&google, FLEET), samples)
            }),
            ("large", &|samples| {
                operator::fleet(&Fleet::new(&google, 10 * FLEET), samples)
            }),
            ("rest", &|samples| {
                operator::rest(&Fleet::new(&google, FLEET), samples)
            }),
            ("commands", &commands::run),
            ("controls", &controls::run),
            ("documents", &documents::run),
            ("seats", &seats::run),
            ("watches", &watches::run),
            ("rollout", &rollout::run),
            ("gate", &gate::run),
            ("failover", &|samples| {
                operator::failover(&Fleet::new(&google, 1), samples)
            }),
        ];
        all.iter()
            .filter(|(part, _)| wants(part))
            .for_each(|(_, part)| part(&mut samples));
    }
    samples.print();
}
