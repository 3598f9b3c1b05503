//! A random search over faults, for what the exhaustive one in `src/reconcile/lifecycle/search` can't reach: preflights,
//! rollout slots, references and wake-ups. A seed fixes the events, but not the order of all that happens at one time.

mod fleet;
mod promises;

use std::time::Duration;

use fastrand::Rng;

use super::*;
use fleet::{APPS, Fleet, Source};

const EVENTS: usize = 30;
/// Each of these has found a fault.
const QUICK_SEEDS: [u64; 5] = [2, 13, 43, 85, 191];
const DEEP_SEEDS: u64 = 200;

/// The number is that of an app.
#[derive(Clone, Copy, Debug)]
enum Event {
    EditPrompt(usize, Source),
    EditSharedPrompt {
        is_bad: bool,
    },
    DeleteSharedPrompt,
    ToggleOwnStore(usize),
    DeleteOwnStore(usize),
    DeleteAssistant(usize),
    /// The next call whose path has this text goes wrong.
    Fault(&'static str, Fault),
    QuestionsHang,
    FaultsEnd,
    OperationsTake(Duration),
    WatchesLag(Duration),
    Crash,
}

#[derive(Clone, Copy, Debug)]
enum Fault {
    Unavailable,
    ErrorAfterEffect,
    LostReply,
    HeldBeforeEffect,
    HeldAfterEffect,
}

impl Event {
    fn random(random: &mut Rng) -> Self {
        use Fault::*;
        let (app, is_bad) = (random.usize(..APPS), random.bool());
        let path = random.choice(["/assistants", "/engines", "deop-preflight-", ":streamA"]);
        let fault = random.choice([
            Unavailable,
            ErrorAfterEffect,
            LostReply,
            HeldBeforeEffect,
            HeldAfterEffect,
        ]);
        let time = Duration::from_millis(random.choice([0, 0, 300, 1500]).unwrap());
        match random.u8(..32) {
            0..5 => Self::EditPrompt(app, Source::Own { is_bad }),
            5..7 => Self::EditPrompt(app, Source::Shared),
            7..11 => Self::EditSharedPrompt { is_bad },
            11 => Self::DeleteSharedPrompt,
            12..15 => Self::ToggleOwnStore(app),
            15 => Self::DeleteOwnStore(app),
            16 => Self::DeleteAssistant(app),
            17..23 => Self::Fault(path.unwrap(), fault.unwrap()),
            23 => Self::QuestionsHang,
            24..26 => Self::FaultsEnd,
            26 => Self::OperationsTake(time),
            27 => Self::WatchesLag(time),
            _ => Self::Crash,
        }
    }

    fn happen(self, fleet: &mut Fleet) {
        let google = &fleet.w.google;
        match self {
            Self::EditPrompt(app, source) => fleet.edit_prompt(app, source),
            Self::EditSharedPrompt { is_bad } => fleet.edit_shared_prompt(is_bad),
            Self::DeleteSharedPrompt => fleet.w.delete("ConfigMap", "shared"),
            Self::ToggleOwnStore(app) => fleet.toggle_own_store(app),
            Self::DeleteOwnStore(app) => fleet.delete_own_store(app),
            Self::DeleteAssistant(app) => fleet.delete_assistant(app),
            Self::Fault(path, fault) => {
                let effect = match fault {
                    Fault::Unavailable => json!({"status": 503}),
                    Fault::ErrorAfterEffect => json!({"status": 504, "afterEffect": true}),
                    Fault::LostReply => json!({"loseReply": true}),
                    Fault::HeldBeforeEffect => json!({"hold": "before"}),
                    Fault::HeldAfterEffect => json!({"hold": "after"}),
                };
                google.fault(with(
                    effect,
                    json!({"method": "WRITE", "path": path, "times": 1}),
                ));
            }
            Self::QuestionsHang => hold_questions(&fleet.w),
            Self::FaultsEnd => google.clear_faults(),
            Self::OperationsTake(time) => google.set(json!({"operationMs": time.as_millis()})),
            Self::WatchesLag(time) => fleet.w.cluster.set_watch_delay(time),
            Self::Crash => fleet.restart(),
        }
    }
}

/// The error is a broken promise. `history` gets each event, with the time that passed after it.
fn explore(seed: u64, history: &mut String) -> Result<(), String> {
    fastrand::seed(seed);
    let (mut random, mut fleet) = (Rng::with_seed(seed), Fleet::at_rest());
    for _ in 0..EVENTS {
        let event = Event::random(&mut random);
        // Most pauses end in the middle of a reconcile or of a rollout. A few outlast a timeout.
        let longest = random
            .choice([20, 20, 100, 100, 500, 3000, 40_000])
            .unwrap();
        let pause = Duration::from_millis(random.u64(..longest));
        *history += &format!("\n{event:?}, then {pause:?}");
        event.happen(&mut fleet);
        clock::sleep(pause);
        fleet.check_writes()?;
    }
    fleet.end_disturbances();
    let result = fleet.check_rest();
    if result.is_err() && std::env::var_os("DEOP_SEED").is_some() {
        *history += &format!("\nThe last operator's log:\n{}", fleet.w.operator().log());
    }
    result
}

#[test]
fn no_random_order_of_events_breaks_a_promise() {
    let seeds = match (std::env::var("DEOP_SEED"), std::env::var_os("DEOP_EXPLORE")) {
        (Ok(seed), _) => vec![seed.parse().unwrap()],
        (_, Some(_)) => (0..DEEP_SEEDS).collect(),
        _ => QUICK_SEEDS.into(),
    };
    let mut violations = Vec::new();
    for &seed in &seeds {
        let mut history = String::new();
        if let Err(broken) = explore(seed, &mut history) {
            println!("VIOLATION: {broken}\nThe events of DEOP_SEED={seed}:{history}\n");
            violations.push(seed);
        }
    }
    assert!(
        violations.is_empty(),
        "seeds {violations:?} broke a promise"
    );
    println!("{} seeds of {EVENTS} events, no violation", seeds.len());
}
