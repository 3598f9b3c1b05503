//! Real Argo CD. It can run only where nothing but loopback exists, so the scenarios are a script.

use crate::world::*;

#[test]
fn a_teams_commits_reach_google_and_a_bad_one_never_reaches_production() {
    assert_has(
        &run(&mut isolated("bash tests/argo-cd.sh"), "")
            .expect(0)
            .out,
        &["All scenarios passed."],
    );
}

#[test]
fn the_demo_takes_a_commit_to_the_emulator() {
    let said = run(&mut isolated("bash scripts/demo-argocd.sh"), "")
        .expect(0)
        .out;
    assert_has(
        &said,
        &[
            "Keep answers short.",
            "Argo CD: Synced, Degraded",
            "Rollback",
        ],
    );
}
