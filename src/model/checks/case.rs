//! One case of a suite.

use serde_json::json;

use crate::model::api::verify::{FORBIDDING_SAMPLES, check_id};
use crate::model::api::{Check, Expect};
use crate::model::resource::ResourceName;

/// A question, or a conversation, which counts as one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Case {
    pub name: String,
    /// The row of its first turn, as a spreadsheet numbers them.
    pub row: usize,
    /// They are asked in one session. There is at least one.
    pub turns: Vec<Turn>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Turn {
    pub query: String,
    pub expect: Expect,
}

impl Case {
    /// Tells it from every other case and check in a baseline, whatever its name and row.
    pub fn id(&self, asked: &ResourceName) -> String {
        let turns = self.turns.iter().map(|it| json!([it.query, it.expect]));
        check_id(asked, &json!({"turns": Vec::from_iter(turns)}))
    }

    pub fn forbids(&self) -> bool {
        self.turns.iter().any(|turn| turn.expect.forbids())
    }

    pub fn needs_a_judge(&self) -> bool {
        let mut turns = self.turns.iter();
        turns.any(|turn| turn.expect.reference.is_some())
    }

    /// How many times it is asked, unless a forbidden answer ends that.
    pub fn samples(&self) -> u32 {
        if self.forbids() {
            FORBIDDING_SAMPLES
        } else {
            1
        }
    }

    /// How many questions it puts to one app.
    pub fn questions(&self) -> u32 {
        self.samples() * self.turns.len() as u32
    }
}

impl Check {
    /// Only the last turn has the check's expectations.
    pub fn turns(&self) -> Vec<Turn> {
        let queries = [&self.query].into_iter().chain(&self.follow_ups);
        let mut turns = Vec::from_iter(queries.map(|query| Turn {
            query: query.clone(),
            expect: Expect::default(),
        }));
        turns[self.follow_ups.len()].expect = self.expect.clone();
        turns
    }
}
