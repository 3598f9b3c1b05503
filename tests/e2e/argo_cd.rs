//! Real Argo CD. It can run only where nothing but loopback exists, so the scenarios are scripts.

use crate::world::*;

fn follow(script: &str) -> String {
    let ran = run(&mut isolated(&format!("bash tests/argo-cd/{script}")), "");
    let said = ran.expect(0).out;
    assert_has(&said, &["All scenarios passed."]);
    said
}

#[test]
fn a_teams_edits_renames_and_prunes_reach_google() {
    follow("renames.sh");
}

#[test]
fn the_demo_takes_a_commit_to_the_emulator_and_a_bad_one_never_reaches_production() {
    assert_has(
        &follow("failures.sh"),
        &[
            "Keep answers short.",
            "Argo CD: Synced, Degraded",
            "Rollback",
        ],
    );
}
