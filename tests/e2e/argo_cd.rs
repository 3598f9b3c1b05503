//! Real Argo CD. It can run only where nothing but loopback exists, so the scenarios are scripts.

use crate::world::*;

#[test]
fn commits_renames_and_prunes_reach_google_and_a_bad_commit_never_reaches_production() {
    let ran = run(&mut isolated("bash tests/argo-cd/all.sh"), "");
    assert_has(
        &ran.expect(0).out,
        &[
            "Keep answers short.",
            "Argo CD: Synced, Degraded",
            "Rollback",
            "Deleting the Application leaves both apps",
            "All scenarios passed.",
        ],
    );
}
