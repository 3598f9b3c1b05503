//! Seeded rounds of changes and faults, each followed by a check of every promise. It restarts the API server, so it
//! has a control plane of its own. The seed fixes the choices, not the timing.

mod imports;
mod model;
mod roles;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use fastrand::Rng;

use crate::world::*;
use model::Model;
use roles::Slot;

const STEPS_PER_ROUND: usize = 20;
const STRIKE_TIME: Duration = Duration::from_millis(1500);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    KillBeforeGoogleWrite,
    KillAfterGoogleWrite,
    KillAfterKubernetesWrite,
    LostReply,
    ErrorAfterEffect,
    Storm429,
    Storm5xx,
    SlowOperation,
    LeaderStopped,
    LeaderKilled,
    ApiServerRestart,
}

/// The last two take many seconds each, so they are rare.
const WEIGHTS: [(Fault, usize); 11] = [
    (Fault::KillBeforeGoogleWrite, 16),
    (Fault::KillAfterGoogleWrite, 24),
    (Fault::KillAfterKubernetesWrite, 20),
    (Fault::LostReply, 24),
    (Fault::ErrorAfterEffect, 16),
    (Fault::Storm429, 8),
    (Fault::Storm5xx, 8),
    (Fault::SlowOperation, 12),
    (Fault::LeaderStopped, 4),
    (Fault::LeaderKilled, 1),
    (Fault::ApiServerRestart, 1),
];

struct Campaign {
    w: World,
    model: Model,
    imports: imports::Imports,
    random: Rng,
    /// A killed operator's successor takes a new Lease, to skip the wait that `LeaderKilled` covers.
    lease: usize,
}

impl Campaign {
    fn spawn(&self) -> Operator {
        Operator::spawn(&mut self.w.run_command(&[
            "--leader-elect",
            &format!("--lease-name=lease-{}", self.lease),
            "--create-grace=3s",
        ]))
    }

    fn restart(&mut self) {
        self.w.operator = None;
        self.w.google.clear_faults();
        self.lease += 1;
        let operator = self.spawn();
        self.w.operator.insert(operator).await_log("reconciling");
    }

    fn change(&mut self) -> Slot {
        if self.random.u8(..6) == 0 {
            self.imports.change(&self.w, &mut self.random);
        }
        self.model.change(&self.w, &mut self.random)
    }

    /// Makes a change with the fault armed, and says whether it struck.
    fn strike(&mut self, fault: Value) -> bool {
        self.w.google.fault(fault);
        self.change();
        let start = Instant::now();
        while self.w.google.faults() > 0 && start.elapsed() < STRIKE_TIME {
            std::thread::sleep(Duration::from_millis(10));
        }
        self.w.google.faults() == 0
    }

    fn inject(&mut self, fault: Fault) -> bool {
        let on_write = |more| with(json!({"method": "WRITE", "times": 1}), more);
        let struck = match fault {
            Fault::KillBeforeGoogleWrite => self.strike(on_write(json!({"hold": "before"}))),
            Fault::KillAfterGoogleWrite => self.strike(on_write(json!({"hold": "after"}))),
            Fault::LostReply => self.strike(on_write(json!({"loseReply": true}))),
            Fault::ErrorAfterEffect => {
                self.strike(on_write(json!({"status": 504, "afterEffect": true})))
            }
            Fault::Storm429 => self.strike(json!({"status": 429, "times": 10})),
            Fault::Storm5xx => {
                let status = self.random.choice([500, 502, 503]);
                self.strike(json!({"status": status, "times": 10}))
            }
            Fault::SlowOperation => {
                self.w
                    .google
                    .set(json!({"operationMs": self.random.u64(300..1500)}));
                self.strike(on_write(json!({"path": "ngines"})))
            }
            Fault::KillAfterKubernetesWrite => {
                let slot = self.change();
                let (kind, name) = (slot.role().kind, slot.name());
                let version = self.w.get(kind, &name)["metadata"]["resourceVersion"].take();
                let query = format!(
                    "?watch=true&timeoutSeconds=1&resourceVersion={}",
                    text(&version)
                );
                !version.is_null()
                    && self
                        .w
                        .cluster
                        .lines(&(Cluster::path(&self.w.namespace, kind, "") + &query))
                        .next()
                        .is_some()
            }
            Fault::LeaderStopped | Fault::LeaderKilled => {
                let standby = self.spawn();
                standby.await_log("waiting for the lease");
                self.change();
                let leader = self.w.operator.replace(standby).unwrap();
                leader.signal(if fault == Fault::LeaderKilled {
                    "KILL"
                } else {
                    "TERM"
                });
                self.w.operator().await_log("reconciling");
                true
            }
            Fault::ApiServerRestart => {
                self.change();
                self.w.cluster.restart_api_server();
                true
            }
        };
        if fault <= Fault::KillAfterKubernetesWrite {
            self.restart();
        }
        self.w.google.clear_faults();
        self.revive();
        struck
    }

    /// An operator that lost its lease exits, and a kubelet would start it again.
    fn revive(&mut self) {
        if self.w.operator.as_mut().unwrap().has_exited() {
            assert_has(&self.w.operator().log(), &["lost the lease"]);
            self.restart();
        }
    }

    fn settle(&mut self) {
        self.w.google.set(json!({"operationMs": 0}));
        eventually(|| {
            self.revive();
            self.model
                .violation(&self.w)
                .and_then(|()| self.imports.violation(&self.w))
                .map_err(|violation| format!("VIOLATION: {violation}"))
        });
    }
}

#[test]
fn faults_break_no_promise() {
    let setting = |name: &str, default: usize| {
        std::env::var(name).map_or(default, |value| value.parse().unwrap())
    };
    let (seed, goal) = (
        setting("DEOP_CAMPAIGN_SEED", 1),
        setting("DEOP_CAMPAIGN_FAULTS", 40),
    );
    let cluster = Cluster::with_crds();
    let mut campaign = Campaign {
        w: World::on(&cluster),
        model: Model::default(),
        imports: Default::default(),
        random: Rng::with_seed(seed as u64),
        lease: 0,
    };
    let quick = json!({"dataStoreDeletionMs": 500, "authorizationLingerMs": 500, "reasoningEngineWritesPerMinute": 0});
    campaign.w.google.set(with(
        quick,
        json!({"returnClientSecret": true, "returnConnectorParams": true, "listOwnAgentsOnly": false}),
    ));
    Model::prepare(&campaign.w);
    imports::Imports::prepare(&campaign.w);
    campaign.restart();
    let bag: Vec<_> = WEIGHTS
        .iter()
        .flat_map(|(fault, weight)| vec![*fault; *weight])
        .collect();
    // Even a short campaign tries each fault once.
    let (mut first, mut counts, mut round) = (
        WEIGHTS.map(|(fault, _)| fault).to_vec(),
        BTreeMap::<_, usize>::new(),
        0,
    );
    while counts.values().sum::<usize>() < goal {
        round += 1;
        campaign.model.begin_round(&campaign.w, round);
        for _ in 0..STEPS_PER_ROUND {
            let fault = first
                .pop()
                .or(campaign.random.choice(bag.iter().copied()))
                .unwrap();
            *counts.entry(fault).or_default() += usize::from(campaign.inject(fault));
        }
        campaign.settle();
        println!(
            "round {round}: {} faults, no violation",
            counts.values().sum::<usize>()
        );
    }
    campaign.model.begin_round(&campaign.w, round + 1);
    Slot::all().for_each(|slot| campaign.model.delete(&campaign.w, slot));
    campaign.settle();
    println!("seed {seed}: {counts:#?}");
}
