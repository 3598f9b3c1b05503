//! The search over IAM policies. Two grants share the policy of one engine, which has two roles and two members.

mod operator;
mod state;
mod world;

use std::collections::{HashSet, VecDeque};

use super::explore::{fingerprint, history};
use operator::Lifecycle;
use state::{ADA, BOB, Event, Grant, Spec, State};
use world::World;

const ONLY_ADA: Spec = Spec::of(ADA);

type Start = (&'static str, fn(&mut World));

const STARTS: [Start; 6] = [
    ("a new grant", |world| {
        world.state.grants[0] = Some(Grant::new(ONLY_ADA));
    }),
    ("a grant that has added its member", |world| {
        world.state.grants[0] = Some(Grant::new(ONLY_ADA));
        world.come_to_rest().unwrap();
    }),
    ("a grant that found one member and added one", |world| {
        world.happen(Event::Console(ADA)).unwrap();
        world.state.grants[0] = Some(Grant::new(Spec::of(ADA | BOB)));
        world.come_to_rest().unwrap();
    }),
    ("two grants that list one member", |world| {
        STARTS[1].1(world);
        let beside = Spec {
            has_other_id: true,
            ..Spec::of(ADA | BOB)
        };
        world.happen(Event::ApplySecond(beside)).unwrap();
        world.come_to_rest().unwrap();
    }),
    ("a grant that has just been deleted", |world| {
        STARTS[2].1(world);
        world.happen(Event::Delete(0)).unwrap();
    }),
    ("a grant that has just got another member", |world| {
        STARTS[1].1(world);
        world.happen(Event::ToggleMember(0, BOB)).unwrap();
    }),
];

/// Returns the number of states, or the shortest history that breaks a promise.
fn search((about, start): Start, budget: u8) -> Result<usize, String> {
    let mut world = World {
        state: State::default(),
        lifecycle: Lifecycle::default(),
    };
    start(&mut world);
    let mut known = HashSet::new();
    let mut references = vec![(0, Event::TimePasses)];
    let mut frontier = VecDeque::from([(0, world.state, budget)]);
    while let Some((index, state, budget)) = frontier.pop_front() {
        let violation = |broken, references: &[_], last: &[Event]| {
            let events = [&history(references, index), last].concat();
            format!("VIOLATION: {broken}. The shortest history, from {about}: {events:?}")
        };
        world.state = state;
        if state.is_quiet() {
            let at_rest = world.come_to_rest();
            at_rest.map_err(|broken| violation(broken, &references, &[]))?;
        }
        for event in Event::all().filter(|event| event.cost() <= budget) {
            world.state = state;
            let happened = world.happen(event);
            happened.map_err(|broken| violation(broken, &references, &[event]))?;
            let next = (world.state, budget - event.cost());
            if world.state != state && known.insert(fingerprint(&next)) {
                frontier.push_back((references.len(), next.0, next.1));
                references.push((index, event));
            }
        }
    }
    println!(
        "IamGrant, {budget} events from {about}: {} states",
        known.len()
    );
    Ok(known.len())
}

#[test]
#[ignore = "slow, so only make test and make explore run it"]
fn no_order_of_events_leaves_access_behind_or_takes_it_from_others() {
    let is_deep = std::env::var_os("DEOP_EXPLORE").is_some();
    let budget = if is_deep { 2 } else { 1 };
    let states = STARTS.map(|start| search(start, budget).unwrap_or_else(|it| panic!("{it}")));
    println!("{} states, no violation", states.iter().sum::<usize>());
}
