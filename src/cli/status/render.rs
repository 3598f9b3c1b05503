//! The fleet as a tree, for a terminal.

use anstyle::{AnsiColor, Style};
use k8s_openapi::jiff::Timestamp;

use super::{App, Fleet, ObjectState, Unmanaged};
use crate::cli::table;
use crate::model::api::{Freeze, State, Time};
use crate::model::text::shorten;

/// If an app has more Ready objects of one kind than this, they share a line.
const MOST_ALIKE: usize = 3;
const LONGEST_MESSAGE: usize = 200;

struct Row {
    /// Its name, state, location, last change and note.
    cells: [String; 5],
    style: Style,
}

impl Row {
    fn new(cells: [&str; 5], style: Style) -> Self {
        let cells = cells.map(String::from);
        Self { cells, style }
    }

    fn heading(name: &str, location: &str) -> Self {
        Self::new([name, "", location, "", ""], Style::new().bold())
    }

    fn under(mut self, branches: &str) -> Self {
        self.cells[0].insert_str(0, branches);
        self
    }
}

/// Such as "3d ago".
pub fn age(time: &Time) -> String {
    let seconds = (Timestamp::now().as_second() - time.timestamp().as_second()).max(0);
    let (unit, length) = [("d", 86_400), ("h", 3600), ("m", 60)]
        .into_iter()
        .find(|(_, length)| seconds >= 2 * length)
        .unwrap_or(("s", 1));
    format!("{}{unit} ago", seconds / length)
}

fn row(object: &ObjectState, location: &str, freeze: Option<&Freeze>) -> Row {
    let change = object.last_change.as_ref();
    let change = change.map_or(String::new(), |it| {
        format!("{} {}", it.action, age(&it.time))
    });
    // The app's own line says who froze it.
    let beyond_the_freeze = freeze.and_then(|it| object.message.split_once(&it.to_string()));
    let note = match object.reason {
        _ if let Some((before, after)) = beyond_the_freeze => {
            format!("{before}{}", after.trim_start())
        }
        _ if object.state == State::Ready && !object.key.namespace.is_empty() => String::new(),
        Some(reason) if object.state != State::Ready => format!("{reason}: {}", object.message),
        _ => object.message.clone(),
    };
    let style = match object.state {
        State::Ready => Style::new(),
        State::Stalled => AnsiColor::Red.on_default(),
        _ => AnsiColor::Yellow.on_default(),
    };
    let (name, state) = (object.key.to_string(), object.state.to_string());
    let note = shorten(&note, LONGEST_MESSAGE);
    Row::new([&name, &state, location, &change, &note], style)
}

fn unmanaged_row(found: &Unmanaged, location: &str) -> Row {
    let id = found.resource_name.rsplit('/').next().unwrap_or_default();
    let name = format!("{} {id}", found.kind);
    let title = String::from_iter(found.display_name.iter().map(|it| format!("{it:?}")));
    let cells = [&name, "Unmanaged", location, "", &title];
    Row::new(cells, AnsiColor::Cyan.on_default())
}

fn app_rows(app: &App, shows_all: bool) -> Vec<Row> {
    let (mut rows, location) = (Vec::new(), &app.location);
    let are_alike =
        |a: &ObjectState, b: &ObjectState| a.key.kind == b.key.kind && a.state == b.state;
    for alike in app.objects.chunk_by(are_alike) {
        if alike.len() > MOST_ALIKE && alike[0].state == State::Ready && !shows_all {
            let latest = alike
                .iter()
                .max_by_key(|it| it.last_change.as_ref().map(|change| &change.time));
            let mut folded = row(latest.unwrap_or(&alike[0]), location, None);
            folded.cells[0] = format!("{} ({} objects)", alike[0].key.kind, alike.len());
            rows.push(folded);
        } else {
            rows.extend(
                alike
                    .iter()
                    .map(|object| row(object, location, app.freeze.as_ref())),
            );
        }
    }
    rows.extend(app.unmanaged.iter().map(|it| unmanaged_row(it, location)));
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

/// Unless `shows_all` is set, many Ready objects of one kind share a line.
pub fn text(fleet: &Fleet, shows_all: bool) -> String {
    let titles = ["NAME", "STATE", "LOCATION", "LAST CHANGE", "NOTE"];
    let mut rows = vec![Row::new(titles, Style::new())];
    rows.extend(
        fleet
            .guardrails
            .iter()
            .map(|guardrail| row(guardrail, "", None)),
    );
    for project in &fleet.projects {
        rows.push(Row::heading(&format!("project {}", project.project), ""));
        for (index, app) in project.apps.iter().enumerate() {
            let (fork, trunk) = branch(index, project.apps.len());
            let name = app.engine.as_ref().map(|engine| format!("app {engine}"));
            let name = name.as_deref().unwrap_or("outside any app");
            let mut heading = Row::heading(name, &app.location);
            if let Some(freeze) = &app.freeze {
                (heading.cells[1], heading.cells[4]) = ("Frozen".into(), freeze.to_string());
            }
            rows.push(heading.under(fork));
            let objects = app_rows(app, shows_all);
            let count = objects.len();
            for (index, row) in objects.into_iter().enumerate() {
                rows.push(row.under(branch(index, count).0).under(trunk));
            }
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
