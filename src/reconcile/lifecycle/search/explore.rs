//! Breadth first through every order of events, so the first broken promise has the shortest history.

use std::collections::{HashSet, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};

use super::catalogue::Catalogue;
use super::events::Event;
use super::state::State;
use super::subject::Subject;
use super::world::{Broken, World};

pub struct Search {
    pub subject: Subject,
    /// Google answers every write with an operation.
    pub is_slow: bool,
    /// Makes the first state.
    pub start: fn(&mut World),
    /// How many edits and faults a history may have.
    pub budget: u8,
    /// Which of them.
    pub allows: fn(Event) -> bool,
}

pub struct Coverage {
    pub states: usize,
    /// The distinct situations in which the lifecycle was asked.
    pub decisions: usize,
}

/// States are told apart by 64 bits. Among a hundred million, two are confused once in some thousands of searches.
pub fn fingerprint(value: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Search {
    /// The error tells the shortest history that breaks a promise.
    pub fn run(self) -> Result<Coverage, String> {
        let mut catalogue = Catalogue::new(self.subject);
        let mut world = World {
            state: State::default(),
            catalogue: &mut catalogue,
            is_slow: self.is_slow,
            story: None,
        };
        (self.start)(&mut world);
        let first = State {
            budget: self.budget,
            ..world.state
        };
        let mut known = HashSet::from([fingerprint(&first)]);
        // For each state but the first: the state before it, and the event between them.
        let mut references: Vec<(usize, Event)> = vec![(0, Event::TimePasses)];
        let mut frontier = VecDeque::from([(0, first)]);
        while let Some((index, state)) = frontier.pop_front() {
            world.state = state;
            // Every other state leads to a quiet one by events that are free.
            if state.is_quiet() && world.come_to_rest().is_err() {
                return Err(tell(world, first, history(&references, index)));
            }
            let candidates = Event::candidates(&state).into_iter();
            for event in candidates.filter(|event| event.cost() == 0 || (self.allows)(*event)) {
                world.state = state;
                match world.happen(event) {
                    Ok(true) if known.insert(fingerprint(&world.state)) => {
                        frontier.push_back((references.len(), world.state));
                        references.push((index, event));
                    }
                    Ok(_) => {}
                    Err(_) => {
                        return Err(tell(
                            world,
                            first,
                            [history(&references, index), vec![event]].concat(),
                        ));
                    }
                }
            }
        }
        Ok(Coverage {
            states: known.len(),
            decisions: catalogue.decisions(),
        })
    }
}

pub fn history<E: Copy>(references: &[(usize, E)], mut index: usize) -> Vec<E> {
    let mut events = Vec::new();
    while index > 0 {
        events.push(references[index].1);
        index = references[index].0;
    }
    events.reverse();
    events
}

fn tell(world: World, first: State, events: Vec<Event>) -> String {
    let mut story = String::new();
    let mut world = World {
        state: first,
        story: Some(&mut story),
        ..world
    };
    let replay = || -> Result<(), Broken> {
        for event in events {
            world.narrate(event)?;
        }
        world.tell(|| "\nThen nothing more goes wrong:".into());
        world.come_to_rest()
    };
    let broken = { replay }().expect_err("a history repeats itself");
    let kind = world.catalogue.subject.kind.name;
    format!("VIOLATION: {broken}. The shortest history, for the kind {kind}:{story}")
}
