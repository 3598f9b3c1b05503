//! Time and memory, and the table of them.

use super::*;

#[derive(Default)]
pub struct Samples(Vec<(String, Vec<f64>)>);

impl Samples {
    pub fn add(&mut self, name: &str, value: f64) {
        eprintln!("{name}: {value:.3}");
        match self.0.iter_mut().find(|(known, _)| known == name) {
            Some((_, values)) => values.push(value),
            None => self.0.push((name.into(), vec![value])),
        }
    }

    pub fn add_run(&mut self, name: &str, command: &mut Command) {
        let (time, memory) = measure(command);
        self.add(&format!("{name} (s)"), time);
        self.add(&format!("{name} (MiB)"), memory);
    }

    pub fn print(&mut self) {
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

pub fn seconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

pub fn peak_mib(process: u32) -> Option<f64> {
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

/// Runs a program to its end, where 2 is a plan with writes. Returns its time, and the greatest sum of the peak memory of it and its children.
pub fn measure(command: &mut Command) -> (f64, f64) {
    let (start, mut child, mut peak) = (
        Instant::now(),
        command.stdout(Stdio::null()).spawn().unwrap(),
        0.0_f64,
    );
    loop {
        if let Some(status) = child.try_wait().unwrap() {
            assert!(matches!(status.code(), Some(0 | 2)), "{command:?} failed");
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
        // Often enough to time a short run, and seldom enough to take nothing from a long one.
        std::thread::sleep(
            (start.elapsed() / 100).clamp(Duration::from_millis(2), Duration::from_millis(20)),
        );
    }
}
