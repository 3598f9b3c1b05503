//! Leader election. How long a takeover takes is in the benchmark.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::world::*;

const ELECT: [&str; 2] = ["--leader-elect", "--lease-name=lease"];

fn standby(w: &World) -> Operator {
    let standby =
        Operator::spawn(&mut w.run_command(&[&ELECT[..], &["--quota-project=standby"]].concat()));
    standby.await_log("waiting for the lease");
    standby
}

#[test]
fn a_standby_is_ready_but_silent_and_takes_over_after_sigterm_and_after_a_kill() {
    let mut w = World::with(&ELECT);
    let second = standby(&w);
    w.sync("AiModeEngine", "e", json!({}));
    w.google.await_reads(2);
    assert!(
        w.google
            .take()
            .iter()
            .all(|call| call["quotaProject"].is_null())
    );
    assert_eq!(second.page("/readyz").0, 200);
    assert_has(&second.page("/metrics").1, &["deop_leader 0"]);

    let holder = || w.get("Lease", "lease")["spec"]["holderIdentity"].clone();
    let first = holder();
    let mut leader = w.operator.replace(second).unwrap();
    leader.signal("TERM");
    assert_eq!(leader.exit_code(), Some(0));
    assert_ne!(
        w.get("Lease", "lease")["spec"]["holderIdentity"],
        first,
        "the lease is released, not left to run out"
    );
    w.sync("AiModeEngine", "e", json!({"displayName": "Second"}));

    w.operator = Some(standby(&w));
    w.sync("AiModeEngine", "e", json!({"displayName": "Third"}));
    assert_eq!(w.get("Lease", "lease")["spec"]["leaseTransitions"], 2);
}

#[test]
fn a_freeze_outlasts_a_failover() {
    let mut w = World::with(&ELECT);
    let second = standby(&w);
    w.sync(
        "Assistant",
        "a",
        json!({"engine": "app", "description": "From Git"}),
    );
    let namespace = w.namespace.clone();
    let on_the_app = ["app/app", "--by=ada", "-n", &namespace];
    w.deop(
        &[&["freeze", "--reason=INC-1"], &on_the_app[..]].concat(),
        "",
    )
    .expect(0);
    let leader = w.operator.replace(second).unwrap();
    leader.signal("TERM");
    w.operator().await_log("reconciling");
    w.edit(ASSISTANT, json!({"description": "A hot-fix"}));
    w.google.take();
    w.google.await_reads(3);
    assert_eq!(w.google.get(ASSISTANT)["description"], "A hot-fix");
    w.deop(&[&["unfreeze", "--discard"], &on_the_app[..]].concat(), "")
        .expect(0);
    until("the new leader repairs it", || {
        w.google.get(ASSISTANT)["description"] == "From Git"
    });
}

/// Passes TCP on to the API server until it is cut; then it swallows everything, as a partition does.
fn relay(target: String, cut: Arc<AtomicBool>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let server = TcpStream::connect(&target).unwrap();
            for (from, to) in [(&client, &server), (&server, &client)] {
                let (mut from, mut to, cut) = (
                    from.try_clone().unwrap(),
                    to.try_clone().unwrap(),
                    cut.clone(),
                );
                std::thread::spawn(move || {
                    let mut buffer = [0; 16 << 10];
                    while let Ok(count @ 1..) = from.read(&mut buffer) {
                        if !cut.load(Ordering::Relaxed) && to.write_all(&buffer[..count]).is_err() {
                            break;
                        }
                    }
                });
            }
        }
    });
    url
}

#[test]
fn a_leader_that_is_cut_off_stops_writing_before_the_next_one_starts() {
    let (mut w, cut) = (World::idle(), Arc::new(AtomicBool::new(false)));
    let kubeconfig = w.cluster.kubeconfig_with(
        Some(&relay(w.cluster.url.replace("https://", ""), cut.clone())),
        None,
    );
    w.start(&[&ELECT[..], &["--kubeconfig", kubeconfig.to_str().unwrap()]].concat());
    // Each assistant gives the old leader a fresh reason to write, which needs no API server until afterwards.
    let names: Vec<_> = (0..12).map(|n| format!("e{n}")).collect();
    names
        .iter()
        .for_each(|name| w.put("AiModeEngine", name, json!({"displayName": "Wanted"})));
    names
        .iter()
        .for_each(|name| drop(w.wait("AiModeEngine", name, "Synced")));
    let second = standby(&w);
    w.google.take();
    cut.store(true, Ordering::Relaxed);
    let mut next = names.iter().cycle();
    until("the standby leads", || {
        w.edit(
            &format!("{COLLECTION}/engines/{}", next.next().unwrap()),
            json!({"displayName": "Drifted"}),
        );
        std::thread::sleep(std::time::Duration::from_secs(1));
        second.log().contains("leading")
    });
    let old = w.operator.as_mut().unwrap();
    assert!(old.has_exited() && old.exit_code() == Some(1) && old.log().contains("lost the lease"));
    until("the new leader writes", || {
        w.google
            .peek()
            .iter()
            .any(|call| call["method"] == "PATCH" && call["quotaProject"] == "standby")
    });
    let by_new: Vec<_> = w
        .google
        .take_writes()
        .iter()
        .map(|call| call["quotaProject"] == "standby")
        .collect();
    assert!(
        !by_new[0] && by_new.is_sorted(),
        "the old leader wrote while cut off, and never after the new one: {by_new:?}"
    );
}

#[test]
fn each_shard_has_its_own_lease() {
    let w = World::with(&["--leader-elect", "--selector=shard=a"]);
    let other = Operator::spawn(&mut w.run_command(&["--leader-elect", "--selector=shard=b"]));
    other.await_log("leading");
    assert_eq!(items(&w.get("Lease", "")["items"]).len(), 2);
}
