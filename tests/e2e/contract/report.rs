//! What `make contract` prints. It is made of names from the manual, booleans and numbers, so it can't name a project.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::{PROBES, Service, assumptions};
use crate::world::*;

fn report(google: &mut Service, defaults: &Value) -> String {
    let (mut seen, mut stopped) = (json!({}), Vec::new());
    for (name, probe) in PROBES {
        // A surprise in one probe must not cost the results of the others.
        if catch_unwind(AssertUnwindSafe(|| probe(google, &mut seen))).is_err() {
            stopped.push(name.to_owned());
        }
    }
    let (mut differing, mut matching, mut unknown) = (Vec::new(), 0, Vec::new());
    for name in assumptions() {
        match &seen[&name] {
            Value::Null => unknown.push(name),
            value if *value == defaults[&name] => matching += 1,
            value => differing.push(format!("{name}={value}")),
        }
    }
    let listed = |all: Vec<String>| {
        if all.is_empty() {
            "none".into()
        } else {
            all.join(", ")
        }
    };
    format!(
        "Contract report of deop {}\n\
         - Settings that match the emulator: {matching}\n\
         - Settings that differ: {}\n\
         - Not probed: {}\n\
         - Probes that stopped early: {}",
        env!("CARGO_PKG_VERSION"),
        listed(differing),
        listed(unknown),
        listed(stopped)
    )
}

#[test]
fn the_report_says_what_differs_and_names_no_project() {
    let emulator = Emulator::start();
    let defaults = emulator.call("GET", "emulator/settings", &Value::Null).1;
    if let Some(mut google) = Service::real() {
        let report = report(&mut google, &defaults);
        drop(google);
        return println!("\nYou can paste what follows into an issue.\n\n{report}\n");
    }
    emulator.set(json!({"answerAgentPath": "answerAgent"}));
    let mut google = Service::emulated(&emulator);
    let missing = "projects/acme/locations/global/collections/gone/dataConnector";
    google.options.insert("CONNECTOR".into(), missing.into());
    let report = report(&mut google, &defaults);
    println!("\nOn an emulator with one setting changed and one probe made to fail:\n\n{report}\n");
    assert_has(
        &report,
        &[
            "differ: answerAgentPath=\"answerAgent\"\n",
            "Not probed: trialsNeedStartDate, ",
            "stopped early: connector",
        ],
    );
    assert!(
        !report.contains("acme") && !report.contains("token"),
        "{report}"
    );
}
