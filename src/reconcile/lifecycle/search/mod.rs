//! A search for faults that nobody has thought of. The real lifecycle runs against a model of Google and of the API
//! server, through every order of a few edits and faults. docs/concepts/evidence.md gives the bounds and the
//! assumptions.

mod access;
mod calls;
mod catalogue;
mod events;
mod explore;
mod google;
mod operator;
mod rest;
mod state;
mod subject;
mod witness;
mod world;

use std::sync::Mutex;

use events::{ConsoleEdit, Edit, Event, Fault};
use explore::Search;
use state::{Object, Spec, Word};
use subject::Subject;
use world::World;

type MakeSubject = fn() -> Subject;
type Start = (&'static str, fn(&mut World));

const NEW: Start = ("a new object", |world| {
    world.state.stored[0] = Some(Object::new(Spec {
        value: Some(Word::One),
        ..Spec::default()
    }));
    world.state.deliver(0);
});

const CREATED: Start = ("an object that has created its resource", |world| {
    NEW.1(world);
    world.come_to_rest().unwrap();
});

const EDITED_BADLY: Start = (
    "an object that has just been given a value that fails its checks",
    |world| {
        CREATED.1(world);
        world.state.budget = 1;
        world
            .happen(Event::Edit(0, Edit::Value(Some(Word::Two))))
            .unwrap();
    },
);

const ADOPTED: Start = (
    "an object that has adopted a resource with a value of the console's",
    |world| {
        world.state.budget = 2;
        world
            .happen(Event::ConsoleCreates {
                has_other_title: false,
            })
            .unwrap();
        world
            .happen(Event::Console(0, ConsoleEdit::SetValue))
            .unwrap();
        world.state.stored[0] = Some(Object::new(Spec::default()));
        world.state.deliver(0);
        world.come_to_rest().unwrap();
    },
);

const RIVALS: Start = (
    "two objects, of which one has created the resource",
    |world| {
        CREATED.1(world);
        world.state.budget = 1;
        world
            .happen(Event::ApplyB(Spec {
                value: Some(Word::One),
                ..Spec::default()
            }))
            .unwrap();
        world.state.deliver(1);
        world.come_to_rest().unwrap();
    },
);

const AT_ONCE: bool = false;
const BY_OPERATIONS: bool = true;

/// Returns the number of states, or `None` after printing a violation.
fn search(
    subject: Subject,
    is_slow: bool,
    (about, start): Start,
    budget: u8,
    allows: fn(Event) -> bool,
) -> Option<usize> {
    let name = subject.kind.name;
    let coverage = Search {
        subject,
        is_slow,
        start,
        budget,
        allows,
    }
    .run();
    let coverage = coverage
        .inspect_err(|history| println!("From {about}.\n{history}"))
        .ok()?;
    let backoff = if is_slow { "by operations" } else { "at once" };
    println!(
        "{name}, {backoff}, {budget} events from {about}: {} states, {} decisions",
        coverage.states, coverage.decisions
    );
    Some(coverage.states)
}

/// With the number of events that `make explore` allows. Otherwise it is one.
const SEARCHES: [(MakeSubject, bool, Start, u8); 15] = [
    (Subject::guarded_assistant, AT_ONCE, CREATED, 2),
    (Subject::guarded_assistant, AT_ONCE, EDITED_BADLY, 1),
    (Subject::engine_with_checks, AT_ONCE, EDITED_BADLY, 2),
    (Subject::engine_with_checks, AT_ONCE, CREATED, 2),
    (Subject::canned_query, AT_ONCE, RIVALS, 3),
    (Subject::agent, AT_ONCE, CREATED, 3),
    (Subject::canned_query, AT_ONCE, ADOPTED, 3),
    (Subject::canned_query, AT_ONCE, CREATED, 3),
    (Subject::reasoning_engine, BY_OPERATIONS, CREATED, 2),
    (Subject::engine, BY_OPERATIONS, CREATED, 2),
    (Subject::canned_query, BY_OPERATIONS, NEW, 2),
    (Subject::reasoning_engine, BY_OPERATIONS, NEW, 2),
    (Subject::agent, AT_ONCE, NEW, 2),
    (Subject::canned_query, AT_ONCE, NEW, 2),
    (Subject::with_no_handover_grace, AT_ONCE, NEW, 2),
];

#[test]
#[ignore = "slow, so only make test and make explore run it"]
fn no_order_of_events_breaks_a_promise() {
    let is_deep = std::env::var_os("DEOP_EXPLORE").is_some();
    let searches = Mutex::new(SEARCHES.into_iter());
    let next = || searches.lock().unwrap().next();
    let work = || -> Vec<Option<usize>> {
        let each = std::iter::from_fn(next);
        each.map(|(subject, is_slow, start, deep)| {
            search(
                subject(),
                is_slow,
                start,
                if is_deep { deep } else { 1 },
                |_| true,
            )
        })
        .collect()
    };
    // Each search takes gigabytes at its deepest, so only two run at once.
    let states = std::thread::scope(|scope| {
        let helper = scope.spawn(work);
        [work(), helper.join().unwrap()].concat()
    });
    let states: Option<usize> = states.into_iter().sum();
    let states = states.expect("a promise was broken");
    println!("{states} states, no violation");
}

/// It takes this many events to make a stale create dangerous.
#[test]
#[ignore = "slow, so only make test runs it"]
fn no_longer_history_around_a_create_breaks_a_promise() {
    let allows = |event| {
        matches!(
            event,
            Event::FaultyStep(_, Fault::NoReply)
                | Event::GoogleRefusesCreates
                | Event::ConsoleCreates { .. }
                | Event::Delete(_)
        )
    };
    search(Subject::canned_query(), AT_ONCE, NEW, 4, allows).expect("a promise was broken");
}

#[test]
fn no_longer_history_around_a_deletion_breaks_a_promise() {
    let allows = |event| {
        matches!(
            event,
            Event::Delete(_)
                | Event::FaultyStep(_, Fault::Stray404)
                | Event::Edit(_, Edit::Deletion(_) | Edit::ToggleObserve)
        )
    };
    search(Subject::canned_query(), AT_ONCE, CREATED, 2, allows).expect("a promise was broken");
}

#[test]
fn a_namesake_that_is_going_away_is_not_taken_for_the_result_of_a_create() {
    let allows = |event| match event {
        Event::Delete(0) | Event::FaultyStep(1, Fault::Late) => true,
        Event::ApplyB(spec) => spec.never_adopts,
        _ => false,
    };
    search(Subject::agent(), AT_ONCE, CREATED, 3, allows).expect("a promise was broken");
}

#[test]
fn a_record_outlasts_the_create_of_a_rival_that_comes_to_nothing() {
    let allows = |event| {
        matches!(
            event,
            Event::Edit(0, Edit::ToggleObserve) | Event::FaultyStep(1, Fault::Stray404)
        )
    };
    search(Subject::canned_query(), AT_ONCE, RIVALS, 3, allows).expect("a promise was broken");
}

#[test]
#[ignore = "slow, so only make test runs it"]
fn an_inherited_create_counts_as_the_successors_own() {
    let allows = |event| {
        matches!(
            event,
            Event::Console(_, ConsoleEdit::Delete)
                | Event::Delete(0)
                | Event::Edit(1, Edit::ToggleNeverAdopt)
        )
    };
    search(Subject::canned_query(), AT_ONCE, RIVALS, 3, allows).expect("a promise was broken");
}

#[test]
#[ignore = "slow, so only make test runs it"]
fn checks_that_passed_on_the_consoles_value_prove_nothing() {
    let allows = |event| {
        matches!(
            event,
            Event::Console(_, ConsoleEdit::SetValue)
                | Event::FaultyStep(0, Fault::NoReply | Fault::Late)
        )
    };
    search(
        Subject::engine_with_checks(),
        AT_ONCE,
        EDITED_BADLY,
        2,
        allows,
    )
    .expect("a promise was broken");
}

#[test]
#[ignore = "slow, so only make test runs it"]
fn adopting_an_unverified_change_breaks_no_promise() {
    let allows = |event| match event {
        Event::Edit(0, Edit::ToggleObserve) => true,
        Event::ApplyB(spec) => spec.value == Some(Word::One) && !spec.never_adopts,
        _ => false,
    };
    search(
        Subject::engine_with_checks(),
        AT_ONCE,
        EDITED_BADLY,
        2,
        allows,
    )
    .expect("a promise was broken");
}
