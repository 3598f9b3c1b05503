//! The fleet as a tree, for a terminal.

use anstyle::{AnsiColor, Style};

use super::{App, Fleet, ObjectState, Unmanaged};
use crate::cli::table;
use crate::model::api::condition::State;
use crate::model::api::time::Time;
use crate::model::text::shorten;

/// More Ready objects of one kind in one app share a line.
const MOST_ALIKE: usize = 3;
const LONGEST_MESSAGE: usize = 200;

#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    Folded,
    All,
}

#[derive(Default)]
struct Row {
    /// Its name, state, location, last change and note.
    cells: [String; 5],
    style: Style,
}

impl Row {
    fn heading(name: String, location: &str) -> Self {
        Self {
            cells: [
                name,
                String::new(),
                location.into(),
                String::new(),
                String::new(),
            ],
            style: Style::new().bold(),
        }
    }

    fn under(mut self, branches: &str) -> Self {
        self.cells[0].insert_str(0, branches);
        self
    }
}

/// Such as "3d ago".
fn age(fleet: &Fleet, time: &Time) -> String {
    let seconds = (fleet.now.as_second() - time.timestamp().as_second()).max(0);
    let (unit, length) = [("d", 86_400), ("h", 3600), ("m", 60)]
        .into_iter()
        .find(|(_, length)| seconds >= 2 * length)
        .unwrap_or(("s", 1));
    format!("{}{unit} ago", seconds / length)
}

fn row(fleet: &Fleet, object: &ObjectState, location: &str) -> Row {
    let slash = if object.namespace.is_empty() { "" } else { "/" };
    let name = format!("{} {}{slash}{}", object.kind, object.namespace, object.name);
    let change = object
        .last_change
        .as_ref()
        .map(|it| format!("{} {}", it.action, age(fleet, &it.time)));
    let note = match object.reason {
        _ if object.state == State::Ready && !object.namespace.is_empty() => String::new(),
        Some(reason) if object.state != State::Ready => format!("{reason}: {}", object.message),
        _ => object.message.clone(),
    };
    let style = match object.state {
        State::Ready => Style::new(),
        State::Stalled => AnsiColor::Red.on_default(),
        _ => AnsiColor::Yellow.on_default(),
    };
    Row {
        cells: [
            name,
            object.state.to_string(),
            location.into(),
            change.unwrap_or_default(),
            shorten(&note, LONGEST_MESSAGE),
        ],
        style,
    }
}

fn unmanaged_row(found: &Unmanaged, location: &str) -> Row {
    let id = found.resource_name.rsplit('/').next().unwrap_or_default();
    let title = found
        .display_name
        .as_ref()
        .map(|title| format!("{title:?}"))
        .unwrap_or_default();
    Row {
        cells: [
            format!("{} {id}", found.kind),
            "Unmanaged".into(),
            location.into(),
            String::new(),
            title,
        ],
        style: AnsiColor::Cyan.on_default(),
    }
}

fn app_rows(fleet: &Fleet, app: &App, detail: Detail) -> Vec<Row> {
    let mut rows = Vec::new();
    for alike in app
        .objects
        .chunk_by(|one, other| one.kind == other.kind && one.state == other.state)
    {
        if alike.len() > MOST_ALIKE && alike[0].state == State::Ready && detail == Detail::Folded {
            let latest = alike
                .iter()
                .max_by_key(|it| it.last_change.as_ref().map(|change| &change.time));
            let mut folded = row(fleet, latest.unwrap_or(&alike[0]), &app.location);
            folded.cells[0] = format!("{} ({} objects)", alike[0].kind, alike.len());
            rows.push(folded);
        } else {
            rows.extend(alike.iter().map(|object| row(fleet, object, &app.location)));
        }
    }
    rows.extend(
        app.unmanaged
            .iter()
            .map(|found| unmanaged_row(found, &app.location)),
    );
    rows
}

/// The branch that leads to an item, and the trunk beside what is under it.
fn branch(index: usize, count: usize) -> (&'static str, &'static str) {
    if index + 1 == count {
        ("└─ ", "   ")
    } else {
        ("├─ ", "│  ")
    }
}

pub fn text(fleet: &Fleet, detail: Detail) -> String {
    let mut rows = vec![Row {
        cells: ["NAME", "STATE", "LOCATION", "LAST CHANGE", "NOTE"].map(String::from),
        ..Row::default()
    }];
    rows.extend(
        fleet
            .guardrails
            .iter()
            .map(|guardrail| row(fleet, guardrail, "")),
    );
    for project in &fleet.projects {
        rows.push(Row::heading(format!("project {}", project.project), ""));
        for (index, app) in project.apps.iter().enumerate() {
            let (fork, trunk) = branch(index, project.apps.len());
            let name = app
                .engine
                .as_ref()
                .map_or("outside any app".into(), |engine| format!("app {engine}"));
            rows.push(Row::heading(name, &app.location).under(fork));
            let objects = app_rows(fleet, app, detail);
            let count = objects.len();
            rows.extend(
                objects
                    .into_iter()
                    .enumerate()
                    .map(|(index, row)| row.under(branch(index, count).0).under(trunk)),
            );
        }
    }
    let counts = fleet.summary.iter().filter(|(_, count)| **count > 0);
    let counts: Vec<_> = counts
        .map(|(state, count)| format!("{count} {state}"))
        .collect();
    match (rows.len(), counts.is_empty()) {
        (1, _) => "There are no objects here; -A looks in every namespace.\n".into(),
        (_, true) => styled(&rows),
        (_, false) => format!("{}\nObjects: {}.\n", styled(&rows), counts.join(", ")),
    }
}

fn styled(rows: &[Row]) -> String {
    let lines = table(rows.iter().map(|row| row.cells.clone())).into_iter();
    lines
        .zip(rows)
        .map(|(line, Row { style, .. })| format!("{style}{line}{style:#}\n"))
        .collect()
}
