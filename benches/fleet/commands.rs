//! The commands that need no cluster, at two sizes.

use super::*;

fn against(google: &Emulator, command: &str) -> Command {
    let mut deop = deop();
    deop.args([command, "--endpoint", &google.endpoint()]);
    deop
}

pub fn run(samples: &mut Samples) {
    for size in [FLEET, 10 * FLEET] {
        let google = Emulator::start();
        let fleet = Fleet::new(&google, size);
        fleet.create_in_google();
        google.set(json!({"latencyMs": 50}));
        plans(&fleet, samples);
        export(size, samples);
    }
}

fn plans(fleet: &Fleet, samples: &mut Samples) {
    let (google, size) = (fleet.google, fleet.size);
    let folder = scratch();
    let base = fleet.save(folder.path(), 0);
    let edited = fleet.save(folder.path(), 1);
    samples.add_run(
        &format!("deop validate, {size}"),
        deop().args(["validate", "-f"]).arg(&base),
    );

    google.take();
    let flags = [
        "--rate-limit=0",
        &format!("--concurrency={CONCURRENCY}"),
        "-f",
    ];
    samples.add_run(
        &format!("deop plan, no change, {size}"),
        against(google, "plan").args(flags).arg(&base),
    );
    let bare = fleet.replay(&google.take(), CONCURRENCY);
    samples.add(&format!("bare calls of that plan, {size} (s)"), bare);

    google.take();
    let mut narrow = against(google, "plan");
    narrow
        .args(["--changed-only", "--base"])
        .arg(&base)
        .arg("-f")
        .arg(&edited);
    samples.add_run(&format!("deop plan --changed-only, {size}"), &mut narrow);
    samples.add(
        &format!("calls of that plan, {size}"),
        google.take().len() as f64,
    );
}

/// One project, as `export` takes no more, with a hundred controls on each engine.
fn export(size: usize, samples: &mut Samples) {
    let google = Emulator::start();
    controls::create(&google, size);
    google.set(json!({"latencyMs": 50}));
    let flags = ["--project", controls::PROJECT, "--rate-limit=0"];
    samples.add_run(
        &format!("deop export, {size} controls"),
        against(&google, "export").args(flags).stderr(Stdio::null()),
    );
}
