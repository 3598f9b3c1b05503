//! An object owns only the users that it lists.

use std::time::Duration;

use super::*;

#[test]
fn only_differences_are_sent_and_other_users_are_left_alone() {
    let w = world(&[]);
    seat_by_hand(&w, "standard", "theirs had");
    w.sync(KIND, "staff", seats("a B had"));
    assert_eq!(batches(&w), ["+a +B"]);
    w.sync(KIND, "staff", seats("b c"));
    assert_eq!(batches(&w), ["-a -had", "+c"]);
    assert_eq!(seated(&w), users("b c theirs"));

    let at_rest = w.get(KIND, "staff");
    w.google.await_reads(6);
    assert_eq!((batches(&w), w.get(KIND, "staff")), (vec![], at_rest));

    // A user who has left the list is no longer this object's.
    seat_by_hand(&w, "standard", "a");
    let row = json!({"userPrincipal": "c@example.com"});
    w.google.write_seat(LOCATION, row);
    until("c has a seat again", || seated(&w) == users("a b c theirs"));
}

#[test]
fn deleting_revokes_only_what_deop_gave_unless_it_says_delete() {
    let w = world(&[]);
    seat_by_hand(&w, "standard", "had");
    seat_by_hand(&w, "plus", "moved");
    w.sync(KIND, "staff", seats("had moved new"));
    w.remove(KIND, "staff");
    assert_eq!(seated(&w), users("had moved"));
    assert_has(
        &w.event("Orphaned"),
        &["had@example.com, moved@example.com"],
    );
    w.sync(KIND, "staff", deleting(seats("had")));
    w.remove(KIND, "staff");
    assert_eq!(seated(&w), users("moved"));
}

#[test]
fn a_user_keeps_the_seat_until_the_last_object_drops_them() {
    let w = world(&["--interval=1h"]);
    w.google.set(json!({"latencyMs": 50, "operationMs": 700}));
    put_list(&w, "list", "c shared");
    w.put(KIND, "a", seats("a shared"));
    w.put(KIND, "b", seats("b SHARED"));
    w.put(KIND, "c", seats_from("list"));
    await_all_ready(&w);
    assert!(w.google.peek().iter().all(|call| call["status"] == 200));
    w.google.take();
    w.remove(KIND, "a");
    w.sync(KIND, "b", seats("b"));
    assert_eq!(batches(&w), ["-a"]);
    w.remove(KIND, "c");
    assert_eq!(seated(&w), users("b"));
}

#[test]
fn a_rename_takes_no_seat_away_even_to_a_suspended_object_with_a_config_map() {
    let w = world(&["--interval=1h"]);
    w.sync(KIND, "old", seats("a b"));
    w.google.take();
    put_list(&w, "list", "a b");
    w.put(
        KIND,
        "new",
        with(seats_from("list"), json!({"suspend": true})),
    );
    w.remove(KIND, "old");
    w.sync(KIND, "new", seats_from("list"));
    w.put(
        KIND,
        "newer",
        with(seats_from("list"), json!({"id": "new"})),
    );
    w.remove(KIND, "new");
    w.wait(KIND, "newer", "Synced");
    assert_eq!(batches(&w), NO_WRITES);
    w.remove(KIND, "newer");
    assert_eq!(batches(&w), ["-a -b"]);
}

#[test]
fn a_user_who_moves_between_two_lists_of_one_config_map_keeps_the_seat() {
    let w = world(&["--interval=1h"]);
    let put = |hr: &str, it: &str| {
        let lists = json!({"users": users(hr).join("\n"), "it": users(it).join("\n")});
        w.put_text("ConfigMap", "lists", lists);
    };
    put("a mover", "b");
    let mut it = seats_from("lists");
    it["usersFrom"]["configMapKeyRef"]["key"] = json!("it");
    w.sync(KIND, "hr", seats_from("lists"));
    w.sync(KIND, "it", it);
    w.google.take();
    put("a", "b mover");
    clock::sleep(Duration::from_secs(10));
    w.remove(KIND, "hr");
    assert_eq!(batches(&w), ["-a"]);
    w.remove(KIND, "it");
    assert_eq!(seated(&w), users(""));
}

#[test]
fn a_list_that_is_missing_or_broken_revokes_nothing() {
    let w = world(&[]);
    let saved = "\u{feff}a@example.com\r\n\r\n  B@example.com \r\na@example.com\r\nb@example.com";
    w.put_text("ConfigMap", "list", json!({"users": saved}));
    w.sync(KIND, "staff", seats_from("list"));
    assert_eq!(batches(&w), ["+a +B"]);
    w.put_text("ConfigMap", "list", json!({"users": "a@example.com\nBob"}));
    w.wait_for(KIND, "staff", "Invalid", "line 2: \"Bob\" is not valid");
    w.remove("ConfigMap", "list");
    w.wait(KIND, "staff", "WaitingForDependency");
    assert_eq!(batches(&w), NO_WRITES);
    w.remove(KIND, "staff");
    assert_eq!(batches(&w), ["-a -b"]);
}

#[test]
fn two_subscriptions_for_one_user_are_a_conflict_and_no_fight() {
    let w = world(&[]);
    w.sync(KIND, "standard", seats("a both"));
    w.google.take();
    w.put("LicenseConfig", "plus", subscription(10));
    let plus = json!({"licenseConfigRef": {"name": "plus"}, "users": users("b both")});
    w.put(KIND, "plus", plus);
    w.wait_for(KIND, "plus", "Conflict", "both@example.com");
    w.wait_for(KIND, "standard", "Conflict", "plus");
    clock::sleep(Duration::from_secs(60));
    assert_eq!(batches(&w), ["+b"]);

    // The user moves, and is never without a seat.
    w.sync(KIND, "standard", seats("a"));
    w.wait(KIND, "plus", "Synced");
    assert_eq!(batches(&w), ["+both"]);
    w.remove(KIND, "plus");
    assert_eq!(batches(&w), ["-b -both"]);
}

#[test]
fn another_subscription_moves_the_users_and_still_revokes_those_who_left() {
    let w = world(&[]);
    w.sync(KIND, "staff", seats("a left"));
    w.google.take();
    w.sync(KIND, "staff", seats_of("plus", "a"));
    assert_eq!(batches(&w), ["-left", "+a"]);
    assert_eq!(w.google.seated(LOCATION, "plus"), users("a"));
    assert_has(&w.event("Updated"), &["users"]);
}

#[test]
fn a_crash_between_two_batches_leaves_no_seat_behind() {
    let mut w = world(&[]);
    w.google.subscribe(LOCATION, "large", 300);
    let names = String::from_iter((0..250).map(|n| format!("u{n} ")));
    let second = json!({"path": ":batchUpdate", "skip": 1, "times": 1, "hold": "after"});
    w.google.fault(second);
    w.put(KIND, "staff", seats_of("large", &names));
    w.google.await_faults(1);
    w.operator = None;
    w.google.clear_faults();
    assert_eq!(w.google.seated(LOCATION, "large").len(), 200);
    w.delete(KIND, "staff");
    w.start(&[]);
    w.await_gone(KIND, "staff");
    assert_eq!(w.google.seated(LOCATION, "large"), users(""));
}

#[test]
fn a_row_that_fails_is_named_and_a_failed_revocation_is_not_forgotten() {
    let w = world(&[]);
    seat_by_hand(&w, "standard", "had");
    w.sync(KIND, "staff", seats("had"));
    w.google.set(json!({"failingUsers": users("had")}));
    w.put(KIND, "staff", seats("new"));
    w.wait_for(KIND, "staff", "Rejected", "had@example.com was not found");
    assert_eq!(seated(&w), users("had new"));
    w.google.set(json!({"failingUsers": []}));
    w.wait(KIND, "staff", "Synced");
    assert_eq!(seated(&w), users("new"));
}

#[test]
fn an_observer_reports_who_lacks_a_seat_and_sends_nothing() {
    let w = world(&[]);
    let observing = with(seats("a"), json!({"managementPolicy": "Observe"}));
    w.put(KIND, "staff", observing);
    w.wait_for(KIND, "staff", "Drifted", "users");
    seat_by_hand(&w, "standard", "a");
    w.wait(KIND, "staff", "Synced");
    w.remove(KIND, "staff");
    assert_eq!(batches(&w), NO_WRITES);
}
