//! `make demo`.

use crate::world::*;

#[test]
fn the_demo_tells_its_whole_story() {
    let mut demo = command("scripts/demo.sh");
    demo.env("DEOP_BINARY", env!("CARGO_BIN_EXE_deop"))
        .env("KUBEBUILDER_ASSETS", PATH.split(':').next().unwrap());
    assert_has(
        &run(&mut demo, "").expect(0).out,
        &[
            "AiModeEngine default/orders: create",
            "Sent: Update with mask [\"generationConfig.defaultLanguage\"]",
            "DriftCorrected: Restored displayName",
            "managementPolicy: Observe",
            "Deleted: Deleted projects/",
            "6 of 6 cases passed",
            "below the minPassRate of 90%",
            "The earlier values are restored and held.",
            "Blocked: CUSTOMER_POLICY_VIOLATION",
            "so the change never went live",
            "DriftRepair",
            "\"Renamed by hand\" -> ",
            "Intent: TIME_OFF\nInstructions: Quote the rule.\nFound: \"Book time off",
            "Intent: IT_HELP\nInstructions: Give the next step.\nFound: \"If your laptop is lost",
            "Everyone gets 28 days of paid leave a year, as well as public holidays.\"\n\n\
             Sources:\n  [1] leave gs://acme-handbook/hr/leave.txt",
        ],
    );
}
