//! `make bench`: deop beside OpenTofu, on one emulator with 50 ms a call. docs/concepts/performance.md gives the method.
//! `cargo bench --bench fleet -- PART...` runs only some of: tofu, fleet, floor, large, files, failover, rollout.

mod operator;
#[path = "../../tests/rig/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
mod rig;
mod rollout;
mod tofu;

use std::collections::{HashMap, HashSet};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use rig::*;
use serde_json::{Value, json};

const FLEET: usize = 1000;
const CONCURRENCY: usize = 64;
const ENGINES_PER_PROJECT: usize = 100;

/// Assistants, one for each engine, in projects that no other measurement uses.
struct Fleet<'a> {
    google: &'a Emulator,
    prefix: String,
    size: usize,
}

impl<'a> Fleet<'a> {
    fn new(google: &'a Emulator, size: usize) -> Self {
        let fleet = Self {
            google,
            prefix: format!("p{:06x}", fastrand::u32(..1 << 24)),
            size,
        };
        fleet.each(|n| {
            let path = format!(
                "projects/{}/locations/global/collections/default_collection/engines?engineId=e{n}",
                fleet.project(n)
            );
            google.console(
                "POST",
                &path,
                json!({"displayName": "e", "solutionType": "SOLUTION_TYPE_GENERATIVE_CHAT"}),
            );
        });
        fleet
    }

    fn project(&self, n: usize) -> String {
        format!("{}-{}", self.prefix, n / ENGINES_PER_PROJECT)
    }

    fn collection(&self, n: usize) -> String {
        format!(
            "projects/{}/locations/global/collections/default_collection",
            self.project(n)
        )
    }

    fn prompt(n: usize, edit: usize) -> String {
        format!(
            "Assistant {n}, edit {edit}. {}",
            "Answer from company policy only, and cite it. ".repeat(32)
        )
    }

    fn manifest(&self, n: usize, edit: usize) -> Value {
        let generation =
            json!({"systemInstruction": {"additionalSystemInstruction": Self::prompt(n, edit)}});
        let spec = json!({"project": self.project(n), "engine": format!("e{n}"), "displayName": "Helpdesk", "generationConfig": generation});
        object("Assistant", &format!("a{n}"), spec)
    }

    fn each(&self, work: impl Fn(usize) + Sync) {
        let next = AtomicUsize::new(0);
        let worker = || {
            std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed))
                .take_while(|n| *n < self.size)
                .for_each(&work)
        };
        std::thread::scope(|scope| (0..CONCURRENCY).for_each(|_| drop(scope.spawn(worker))));
    }
}

type Part<'a> = &'a dyn Fn(&mut Samples);

#[derive(Default)]
struct Samples(Vec<(String, Vec<f64>)>);

impl Samples {
    fn add(&mut self, name: &str, value: f64) {
        eprintln!("{name}: {value:.3}");
        match self.0.iter_mut().find(|(known, _)| known == name) {
            Some((_, values)) => values.push(value),
            None => self.0.push((name.into(), vec![value])),
        }
    }

    fn print(&mut self) {
        println!("| Measure | Median | Least | Most | Samples |\n|---|---|---|---|---|");
        for (name, values) in &mut self.0 {
            values.sort_by(f64::total_cmp);
            println!(
                "| {name} | {:.3} | {:.3} | {:.3} | {} |",
                values[values.len() / 2],
                values[0],
                values[values.len() - 1],
                values.len()
            );
        }
    }
}

fn seconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

fn peak_mib(process: u32) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    Some(
        status
            .split_once("VmHWM:")?
            .1
            .split_whitespace()
            .next()?
            .parse::<f64>()
            .ok()?
            / 1024.0,
    )
}

/// Runs a program to its end. Returns its time, and the greatest sum of the peak memory of it and its children.
fn measure(command: &mut Command) -> (f64, f64) {
    let (start, mut child, mut peak) = (
        Instant::now(),
        command.stdout(Stdio::null()).spawn().unwrap(),
        0.0_f64,
    );
    loop {
        if let Some(status) = child.try_wait().unwrap() {
            assert!(status.success(), "{command:?} failed");
            return (start.elapsed().as_secs_f64(), peak);
        }
        let threads = std::fs::read_dir(format!("/proc/{}/task", child.id()))
            .into_iter()
            .flatten()
            .flatten();
        let children: Vec<_> = threads
            .filter_map(|thread| std::fs::read_to_string(thread.path().join("children")).ok())
            .collect();
        peak = peak.max(
            children
                .join(" ")
                .split_whitespace()
                .filter_map(|id| id.parse().ok())
                .chain([child.id()])
                .filter_map(peak_mib)
                .sum(),
        );
        std::thread::sleep(Duration::from_millis(20));
    }
}

fn files(google: &Emulator, samples: &mut Samples) {
    for size in [FLEET, 10 * FLEET] {
        let (fleet, folder) = (
            Fleet {
                google,
                prefix: "files".into(),
                size,
            },
            scratch(),
        );
        let file = write(
            folder.path(),
            "all.yaml",
            (0..size)
                .map(|n| format!("---\n{}\n", fleet.manifest(n, 0)))
                .collect::<String>(),
        );
        let (time, memory) = measure(deop().arg("validate").arg("-f").arg(file));
        samples.add(&format!("deop validate, {size} objects (s)"), time);
        samples.add(&format!("deop validate, {size} objects (MiB)"), memory);
    }
}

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
            .env("BENCH", std::env::current_exe().unwrap())
            .env("PARTS", parts.join(" "));
        std::process::exit(again.status().unwrap().code().unwrap_or(1));
    }
    let wants = |part: &str| parts.is_empty() || parts.iter().any(|wanted| wanted == part);
    let mut samples = Samples::default();
    for _ in 0..std::env::var("DEOP_BENCH_RUNS").map_or(3, |runs| runs.parse().unwrap()) {
        let google = Emulator::start();
        google.set(json!({"latencyMs": 50}));
        let all: [(&str, Part); 7] = [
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
                operator::large(&Fleet::new(&google, 10 * FLEET), samples)
            }),
            ("files", &|samples| files(&google, samples)),
            ("rollout", &rollout::run),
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
