//! Writes that cost time, money or a day's quota are not repeated in vain.

use std::time::Duration;

use crate::cli::simulation::*;

const ONE_PATCH: [&str; 1] = ["PATCH default_schema"];

fn schema(is_searchable: bool) -> Value {
    let title = json!({"type": "string", "retrievable": true, "searchable": is_searchable});
    json!({"dataStore": "docs", "structSchema": {"properties": {"title": title}}})
}

fn with_store() -> World {
    let w = World::new();
    w.data_store("docs", json!({}));
    w
}

fn writes_in_ten_minutes(w: &World) -> Vec<String> {
    clock::sleep(Duration::from_secs(600));
    w.google.writes()
}

#[test]
fn a_schema_that_does_not_read_back_is_sent_once_for_each_edit_or_request() {
    let mut w = with_store();
    w.google
        .fault(json!({"dropField": "structSchema.properties.title.retrievable"}));
    w.put("Schema", "s", schema(false));
    assert_eq!(writes_in_ten_minutes(&w), ONE_PATCH);
    let stalled = w.wait("Schema", "s", "NotConverging");
    assert_has(message(&stalled), &["reindexes", "deop.dev/reconcile-at"]);
    w.start(&[]);
    assert_eq!(writes_in_ten_minutes(&w), NO_WRITES);

    w.put("Schema", "s", schema(true));
    assert_eq!(writes_in_ten_minutes(&w), ONE_PATCH);
    w.wait("Schema", "s", "NotConverging");
    w.google.clear_faults();
    w.request_reconcile("Schema", "s");
    w.wait("Schema", "s", "Synced");
    assert_eq!(writes_in_ten_minutes(&w), ONE_PATCH);
}

#[test]
fn a_slow_update_is_not_sent_again_and_later_drift_is_still_repaired() {
    let w = with_store();
    w.google
        .set(json!({"operationMs": 20_000, "operationsPollable": false}));
    w.sync("Schema", "s", schema(true));
    assert_eq!(w.google.writes(), ONE_PATCH);

    w.google.set(json!({"operationMs": 0}));
    let name = format!("{COLLECTION}/dataStores/docs/schemas/default_schema");
    let drifted = json!({"structSchema": schema(false)["structSchema"]});
    for _ in 0..2 {
        w.google.console("PATCH", &name, drifted.clone());
        assert_eq!(writes_in_ten_minutes(&w), ONE_PATCH);
        w.wait("Schema", "s", "Synced");
    }
}

#[test]
fn an_update_that_fails_is_tried_again() {
    let w = with_store();
    w.google
        .fault(json!({"method": "PATCH", "failOperation": "Not now", "times": 1}));
    w.put("Schema", "s", schema(true));
    w.wait_for("Schema", "s", "Rejected", "Not now");
    w.wait("Schema", "s", "Synced");
}

#[test]
fn a_number_of_seats_that_does_not_read_back_is_not_sent_after_its_create() {
    let w = World::new();
    let licence = |seats| json!({"licenseCount": seats, "subscriptionTier": "SUBSCRIPTION_TIER_NOTEBOOK_LM", "subscriptionTerm": "SUBSCRIPTION_TERM_ONE_MONTH", "startDate": {"year": 2027, "month": 1, "day": 31}});
    w.google
        .fault(json!({"method": "POST", "hold": "after", "times": 1}));
    w.put("LicenseConfig", "l", licence(5));
    w.google.await_faults(1);
    let name = "projects/acme/locations/global/licenseConfigs/l";
    w.edit(name, json!({"licenseCount": 4}));
    w.google.clear_faults();
    assert_eq!(writes_in_ten_minutes(&w), ["POST licenseConfigs"]);
    w.wait_for("LicenseConfig", "l", "NotConverging", "billed");
}

#[test]
fn an_agent_over_the_daily_quota_stalls_until_the_next_day() {
    let w = World::new();
    w.google
        .set(json!({"agentCreatesPerDay": 1, "today": "2027-01-01"}));
    w.sync("Agent", "first", agent("First"));
    w.put("Agent", "second", agent("Second"));
    let stalled = w.wait_for("Agent", "second", "Rejected", "Agent creation quota");
    assert_has(message(&stalled), &["each day", "midnight Pacific time"]);
    w.google.set(json!({"today": "2027-01-02"}));
    w.wait("Agent", "second", "Synced");
    assert_eq!(w.google.ids("agents").len(), 2);
}
