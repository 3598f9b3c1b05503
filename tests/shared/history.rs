//! Reads an object's history, as `deop history` shows it and as it is stored.

use super::*;

pub fn history(w: &World, target: &str, flags: &[&str]) -> Output {
    w.deop(
        &[&["history", target, "-n", &w.namespace], flags].concat(),
        "",
    )
}

/// Waits until the revisions have these numbers, causes and verdicts, and returns them.
#[track_caller]
pub fn await_history(w: &World, target: &str, expected: &[&str]) -> Vec<Value> {
    eventually(|| {
        let all =
            items(&history(w, target, &["-o", "json"]).expect(0).json()["revisions"]).to_vec();
        let brief = |it: &Value| {
            format!(
                "{} {} {}",
                it["revision"],
                text(&it["cause"]),
                text(&it["verdict"])
            )
        };
        let found: Vec<_> = all
            .iter()
            .map(|it| brief(it).trim_end().to_owned())
            .collect();
        if found == expected {
            Ok(all)
        } else {
            Err(format!("{found:?}"))
        }
    })
}

/// The ControllerRevisions that are history, and no tombstones.
pub fn stored(w: &World) -> Vec<Value> {
    let mut all = items(&w.get("ControllerRevision", "")["items"]).to_vec();
    all.retain(|it| it["metadata"]["labels"]["deop.dev/owner-uid"].is_string());
    all
}
