//! Full pools, long lists and slow batches.

use std::time::Duration;

use super::*;

#[test]
fn a_full_pool_says_how_many_seats_it_lacks_and_fills_those_that_come_free() {
    let w = world(&["--interval=1h"]);
    w.google.set(json!({"revocationNeedsASeat": true}));
    w.sync("LicenseConfig", "small", subscription(3));
    seat_by_hand(&w, "small", "theirs");
    w.sync(KIND, "other", seats_of("small", "other"));
    w.google.take();
    w.put(KIND, "staff", seats_of("small", "a b c"));
    let status = w.wait_for(KIND, "staff", "Rejected", "lacks 2 seats: it has 3");
    assert_has(message(&status), &["b@example.com, c@example.com"]);
    assert_eq!(status["drift"], json!(["users"]));
    clock::sleep(Duration::from_secs(3600));
    assert_eq!(batches(&w), ["+a"]);

    w.remove(KIND, "other");
    w.wait_for(KIND, "staff", "Rejected", "lacks 1 seat:");
    w.sync(KIND, "staff", seats_of("small", "b c"));
    assert_eq!(batches(&w), ["-other", "+b", "-a", "+c"]);
}

#[test]
fn a_subscription_that_can_give_no_seat_still_revokes() {
    let w = world(&[]);
    w.sync(KIND, "staff", seats("a b c d"));
    w.google.take();
    let elsewhere = |config: &str, names| with(seats(names), json!({"licenseConfig": config}));
    w.put(KIND, "staff", seats_of("absent", "b c d new"));
    w.wait_for(
        KIND,
        "staff",
        "WaitingForDependency",
        "absent does not exist",
    );
    let other_project = "projects/other/locations/global/licenseConfigs/plus";
    w.put(KIND, "staff", elsewhere(other_project, "c d new"));
    w.wait_for(KIND, "staff", "Invalid", "only in its own project");
    let ended = json!({"autoRenew": false, "endDate": {"year": 2026, "month": 6, "day": 1}});
    w.edit(&format!("{LOCATION}/licenseConfigs/standard"), ended);
    w.put(KIND, "staff", seats("d new"));
    w.wait_for(KIND, "staff", "Rejected", "EXPIRED");
    assert_eq!(batches(&w), ["-a", "-b", "-c"]);
}

#[test]
fn a_blocked_user_stays_blocked() {
    let w = world(&[]);
    let row = json!({"userPrincipal": "out@example.com", "licenseAssignmentState": "BLOCKED"});
    w.google.write_seat(LOCATION, row);
    w.put(KIND, "staff", seats("a out"));
    w.wait_for(KIND, "staff", "Rejected", "no seat: out@example.com");
    w.sync(KIND, "staff", seats("a"));
    assert_eq!(batches(&w), ["+a"]);
}

#[test]
fn batches_run_one_at_a_time_however_slow_they_are() {
    let names = |team: &str| String::from_iter((0..250).map(|n| format!("{team}{n} ")));
    for settings in [
        json!({"operationMs": 25_000}),
        json!({"operationMs": 70_000}),
        json!({"latencyMs": 15_000}),
    ] {
        let w = world(&["--interval=1h"]);
        w.google.subscribe(LOCATION, "large", 500);
        w.google.set(settings.clone());
        w.put(KIND, "hr", seats_of("large", &names("hr")));
        w.put(KIND, "it", seats_of("large", &names("it")));
        clock::sleep(Duration::from_secs(900));
        await_all_ready(&w);
        let statuses = Vec::from_iter(w.google.take_writes().iter().map(|it| it["status"].clone()));
        assert_eq!(statuses, [200; 6], "{settings}");
    }
}

#[test]
fn batches_that_cannot_be_polled_still_all_arrive() {
    let w = world(&["--interval=1h"]);
    w.google.subscribe(LOCATION, "large", 500);
    w.google
        .set(json!({"operationMs": 3000, "operationsPollable": false}));
    let names = String::from_iter((0..250).map(|n| format!("u{n} ")));
    w.sync(KIND, "staff", seats_of("large", &names));
    assert_eq!(w.google.seated(LOCATION, "large").len(), 250);
}

#[test]
fn ten_thousand_seats_take_about_a_hundred_calls_and_fit_in_an_object() {
    const USERS: usize = 10_000;
    let w = world(&["--interval=1h"]);
    w.google.subscribe(LOCATION, "large", USERS);
    let put_users = |domain: &str| {
        let lines = (0..USERS).map(|n| format!("first.last-{n}@{domain}.example.com\n"));
        let list = json!({"users": String::from_iter(lines)});
        w.put_text("ConfigMap", "list", list);
    };
    let sizes = |calls: &[Value]| {
        let batches = calls.iter().filter(|call| Emulator::is_write(call));
        let size = |call: &Value| items(&call["body"]["inlineSource"]["userLicenses"]).len();
        Vec::from_iter(batches.map(size))
    };
    let config = json!({"licenseConfig": format!("{LOCATION}/licenseConfigs/large")});
    put_users("subsidiary");
    w.put(KIND, "staff", with(seats_from("list"), config));
    clock::sleep(Duration::from_secs(10));
    w.wait(KIND, "staff", "Synced");
    let calls = w.google.take();
    assert_eq!(sizes(&calls), [100; 100]);
    // The subscription is read twice, and the list takes one page before and ten after.
    assert_eq!(calls.len(), 113);

    let at_rest = w.get(KIND, "staff");
    clock::sleep(Duration::from_secs(4000));
    let calls = w.google.take();
    assert_eq!((calls.len(), sizes(&calls)), (11, vec![]));
    assert!(w.get(KIND, "staff") == at_rest);

    // Status is at its largest while every user is being replaced.
    let hold = json!({"path": ":batchUpdate", "times": 1, "hold": "before"});
    w.google.fault(hold);
    put_users("renamed");
    w.google.await_faults(1);
    let size = w.get(KIND, "staff").to_string().len();
    assert!(size < 750 << 10, "{size}");
}
