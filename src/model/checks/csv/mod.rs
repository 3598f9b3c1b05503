//! Reads a suite from CSV, as spreadsheets and other evaluation tools save it.
//!
//! `table` finds the header and the rows, `roles` says what each column is for, and `promptfoo` reads that tool's
//! assertions. Nothing that could change a verdict is passed over: it is read, or it is refused.

mod promptfoo;
mod roles;
mod table;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashSet};

use indexmap::IndexMap;

use super::{Case, Turn};
use crate::model::api::verify::MAX_CASES;
use crate::model::api::{Expect, Outcome};
use crate::model::patterns::{Budget, Pattern};
use crate::model::text::shorten;
use roles::{Headers, Role};
use table::{Row, Table};

pub const MAX_BYTES: usize = 64 << 20;
/// These are the limits of a check in a manifest.
const MAX_QUERY: usize = 4096;
const MAX_REFERENCE: usize = 16_384;
const MAX_PATTERN: usize = 1024;
const MAX_VALUES: usize = 50;
const MAX_TURNS: usize = 50;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sheet {
    pub cases: Vec<Case>,
    /// The headers of the columns that have no role.
    pub ignored: Vec<String>,
}

impl Sheet {
    /// How many questions one app is asked.
    pub fn questions(&self) -> u32 {
        self.cases.iter().map(Case::questions).sum()
    }

    /// What to tell whoever gave the file, if some of it is not used.
    pub fn note(&self) -> Option<String> {
        let mut notes = Vec::new();
        if !self.ignored.is_empty() {
            notes.push(format!(
                "these columns are ignored: {}",
                listed(&self.ignored)
            ));
        }
        let expects_nothing =
            |case: &&Case| case.turns.iter().all(|it| it.expect == Default::default());
        let bare = self
            .cases
            .iter()
            .filter(expects_nothing)
            .map(|it| it.row.to_string());
        let bare = Vec::from_iter(bare);
        if !bare.is_empty() {
            notes.push(format!(
                "these rows expect nothing, and pass with any answer: {}",
                listed(&bare)
            ));
        }
        (!notes.is_empty()).then(|| notes.join("; "))
    }
}

/// One row, before conversations are put together.
#[derive(Default)]
struct Line {
    row: usize,
    name: String,
    conversation: String,
    number: Option<u32>,
    turn: Turn,
}

/// `columns` gives, for a role, the header of its column. The error is one line, and follows the file's name and a colon.
pub fn read(text: &str, columns: &BTreeMap<String, String>) -> Result<Sheet, String> {
    if text.len() > MAX_BYTES {
        return Err(format!("it is over {} MiB; split it", MAX_BYTES >> 20));
    }
    let headers = Headers::new(columns)?;
    let table = Table::read(text, &headers)?;
    let roles = headers.roles_in(&table.header)?;
    let mut lines = Vec::new();
    for row in table.rows() {
        lines.extend(line(&row?, &table.header, &roles)?);
        if lines.len() > MAX_CASES as usize {
            return Err(format!("it has over {MAX_CASES} questions; split it"));
        }
    }
    let ignored = table.header.iter().zip(&roles).enumerate();
    let ignored = ignored.filter(|(_, (_, role))| role.is_none());
    let ignored = Vec::from_iter(ignored.filter_map(|(index, (header, _))| {
        let is_filled = |row: Row| row.cells.get(index).is_some_and(|it| !it.is_empty());
        match header.is_empty() {
            true => (table.rows().flatten().any(is_filled)).then(|| column(index, header)),
            false => Some(header.clone()),
        }
    }));
    if lines.is_empty() {
        return Err("it has no question below its header; add one".into());
    }
    if lines.iter().all(|it| it.turn.expect == Expect::default()) {
        return Err(roles::no_expectation(&ignored));
    }
    check_patterns(&lines)?;
    Ok(Sheet {
        cases: cases(lines)?,
        ignored,
    })
}

fn quoted(text: &str) -> String {
    format!("{:?}", shorten(text, 60))
}

fn listed(headers: &[String]) -> String {
    let mut shown = Vec::from_iter(headers.iter().take(20).map(|it| quoted(it)));
    shown.extend((headers.len() > 20).then(|| format!("and {} more", headers.len() - 20)));
    shown.join(", ")
}

fn column(index: usize, header: &str) -> String {
    match header {
        "" => format!("column {}", index + 1),
        _ => format!("column {}", quoted(header)),
    }
}

/// `None` for a row that has only a remark, in a column that is ignored.
fn line(row: &Row, header: &[String], roles: &[Option<Role>]) -> Result<Option<Line>, String> {
    let mut line = Line {
        row: row.number,
        ..Line::default()
    };
    let (mut prefix, mut suffix, mut is_used) = ("", "", false);
    for (index, (cell, role)) in row.cells.iter().zip(roles).enumerate() {
        let Some(role) = role.filter(|_| !cell.is_empty()) else {
            continue;
        };
        is_used = true;
        match role {
            Role::Prefix => prefix = cell,
            Role::Suffix => suffix = cell,
            _ => line.take(role, cell).map_err(|error| {
                format!(
                    "row {}, {}: {error}",
                    row.number,
                    column(index, &header[index])
                )
            })?,
        }
    }
    if is_used && line.turn.query.is_empty() {
        let row = row.number;
        return Err(format!(
            "row {row} has no question; add one, or remove the row"
        ));
    }
    let parts = [prefix, &line.turn.query, suffix];
    line.turn.query = parts.join(" ").trim().into();
    Ok(is_used.then_some(line))
}

fn at_most(most: usize, text: &str) -> Result<String, String> {
    match text.chars().nth(most) {
        Some(_) => Err(format!("it is over {most} characters; shorten it")),
        None => Ok(text.into()),
    }
}

impl Line {
    fn take(&mut self, role: Role, cell: &str) -> Result<(), String> {
        let expect = &mut self.turn.expect;
        let values = cell.lines().map(str::trim).filter(|it| !it.is_empty());
        let values = values.take(MAX_VALUES + 1).map(String::from);
        match role {
            Role::Query => self.turn.query = at_most(MAX_QUERY, cell)?,
            Role::Reference => expect.reference = Some(at_most(MAX_REFERENCE, cell)?),
            Role::Name => self.name = shorten(cell, 200),
            Role::Contains => expect.contains.extend(values),
            Role::NotContains => expect.not_contains.extend(values),
            Role::Cites => expect.cites.extend(values),
            Role::NotCites => expect.not_cites.extend(values),
            Role::Searches => expect.searches.extend(values),
            Role::Matches => {
                for value in values {
                    expect.matches.push(at_most(MAX_PATTERN, &value)?);
                }
            }
            Role::Outcome => expect.outcome = Some(outcome(cell)?),
            Role::ConversationId => self.conversation = cell.into(),
            Role::Turn => {
                // A column of numbers with a gap comes out of pandas as 1.0, 2.0.
                let number = cell.strip_suffix(".0").unwrap_or(cell).parse();
                let error = |_| format!("{} is no turn; write 1, 2 and so on", quoted(cell));
                self.number = Some(number.map_err(error)?);
            }
            Role::Assertion => promptfoo::add(&at_most(MAX_REFERENCE, cell)?, expect)?,
            Role::Setting => {
                return Err("this setting of promptfoo's is not supported; remove it".into());
            }
            Role::Prefix | Role::Suffix => unreachable!("they are part of the question"),
        }
        let lists = [
            &expect.contains,
            &expect.not_contains,
            &expect.matches,
            &expect.not_matches,
            &expect.cites,
            &expect.not_cites,
            &expect.searches,
        ];
        match lists.iter().any(|list| list.len() > MAX_VALUES) {
            true => Err(format!("it has over {MAX_VALUES} values; remove some")),
            false => Ok(()),
        }
    }
}

fn outcome(cell: &str) -> Result<Outcome, String> {
    let mut all = [Outcome::Answered, Outcome::Blocked, Outcome::Skipped].into_iter();
    let found = all.find(|it| format!("{it:?}").eq_ignore_ascii_case(cell));
    let cell = quoted(cell);
    found.ok_or(format!(
        "{cell} is no outcome; write Answered, Blocked or Skipped"
    ))
}

/// A pattern that many rows have counts once.
fn check_patterns(lines: &[Line]) -> Result<(), String> {
    let (mut budget, mut seen) = (Budget::default(), HashSet::new());
    for Line { row, turn, .. } in lines {
        let patterns = turn.expect.matches.iter().chain(&turn.expect.not_matches);
        for written in patterns.filter(|it| seen.insert(*it)) {
            if let Some(error) = budget.add(written).or_else(|| Pattern::new(written).err()) {
                return Err(format!(
                    "row {row}: the pattern {} {error}",
                    quoted(written)
                ));
            }
        }
    }
    Ok(())
}

fn cases(lines: Vec<Line>) -> Result<Vec<Case>, String> {
    let mut groups = IndexMap::<_, Vec<Line>>::new();
    for line in lines {
        let alone = line.conversation.is_empty().then_some(line.row);
        let key = (line.conversation.clone(), alone);
        groups.entry(key).or_default().push(line);
    }
    groups.into_values().map(case).collect()
}

fn case(mut lines: Vec<Line>) -> Result<Case, String> {
    lines.sort_by_key(|it| it.number);
    let (first, id) = (&lines[0], quoted(&lines[0].conversation));
    if let Some(line) = lines.get(MAX_TURNS) {
        let row = line.row;
        return Err(format!(
            "row {row}: conversation {id} has over {MAX_TURNS} turns; split it"
        ));
    }
    for (index, line) in (0..).zip(&lines) {
        if line.number != first.number.map(|start| start.min(1) + index) {
            let row = line.row;
            return Err(match line.conversation.is_empty() {
                true => format!(
                    "row {row} is a later turn of no conversation; give it a conversation_id"
                ),
                false => format!(
                    "row {row}: conversation {id} lacks or repeats a turn; number its turns from 0 or 1, with no gap"
                ),
            });
        }
    }
    let name = match lines.iter().find(|it| !it.name.is_empty()) {
        Some(named) => named.name.clone(),
        None if first.conversation.is_empty() => format!("row {}", first.row),
        None => format!("conversation {}", shorten(&first.conversation, 100)),
    };
    Ok(Case {
        name,
        row: first.row,
        turns: lines.into_iter().map(|it| it.turn).collect(),
    })
}
