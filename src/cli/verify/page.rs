//! The results as one web page, with what got worse first. Every text from outside goes through `escaped`.

use similar::{ChangeTag, TextDiff};
use strum::IntoEnumIterator;

use super::report::{Entry, Report, Standing, said};
use crate::cli::html::{self, escaped};
use crate::google::answers::Citation;
use crate::google::answers::transcript::GradedTurn;
use crate::model::api::{Expect, SuiteVerdict};
use crate::model::checks::Grade;

/// The failures after this many start closed, so that a long list can be scanned.
const MAX_OPEN: usize = 20;
/// Longer answers are not compared word by word.
const MAX_COMPARED_BYTES: usize = 8_000;

impl Standing {
    /// Its label, its colour and what it means.
    fn words(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Worse => ("Worse", "red", "passed before, and fails now"),
            Self::Failed => ("Failed", "amber", ""),
            Self::NoResult => (
                "No result",
                "grey",
                "an error is neither a pass nor a failure",
            ),
            Self::Better => ("Better", "blue", "failed before, and passes now"),
            Self::Passed => ("Passed", "green", ""),
        }
    }
}

pub fn write(report: &Report) -> String {
    let entries = report.entries();
    let groups = Vec::from_iter(entries.chunk_by(|a, b| a.standing() == b.standing()));
    let choices = Vec::from_iter(groups.iter().map(|group| {
        let (label, colour, _) = group[0].standing().words();
        (colour, label, group.len())
    }));
    let names = match &report.objects[..] {
        [only] => only.key.to_string(),
        all => format!("{} objects", all.len()),
    };
    let mut body = heading(report, &names) + &tiles(report, &entries);
    if !entries.is_empty() {
        let parts = choices.iter().map(|(colour, _, count)| {
            format!(r#"<span class="{colour}" style="flex:{count}"></span>"#)
        });
        body += &format!(
            "<div class=\"bar\" aria-hidden=\"true\">{}</div>\n",
            String::from_iter(parts)
        );
        body += &html::filter(&choices);
    }
    let mut left_to_open = MAX_OPEN;
    for group in groups {
        let (label, colour, meaning) = group[0].standing().words();
        body += &format!(
            "<section data-group=\"{colour}\">\n<h2>{label}<small>{meaning}</small></h2>\n"
        );
        for entry in group {
            let is_open = entry.standing() <= Standing::Failed && left_to_open > 0;
            left_to_open -= usize::from(is_open);
            body += &details(report, entry, is_open);
        }
        body += "</section>\n";
    }
    let title = format!("{:?}: {names} - deop verify", report.verdict());
    html::page(&title, include_str!("page.css"), &body)
}

fn heading(report: &Report, names: &str) -> String {
    let colour = match report.verdict() {
        SuiteVerdict::Passed => "green",
        SuiteVerdict::Failed => "red",
        SuiteVerdict::Inconclusive => "amber",
    };
    let asked = match report.is_preflight {
        true => "a copy with the change",
        false => "the live app",
    };
    let time = report.time.timestamp().strftime("%Y-%m-%d %H:%M UTC");
    let mut out = format!(
        "<header>\n<p class=\"soft\">deop verify · {} · {asked} · {time}</p>\n<h1 class=\"{colour}\">{:?}</h1>\n",
        escaped(names),
        report.verdict()
    );
    for object in &report.objects {
        let mut sentences = Vec::from_iter(
            object
                .checks
                .iter()
                .filter(|it| !it.passed)
                .map(|it| format!("Check {} failed.", it.name)),
        );
        sentences.extend(object.suite.iter().map(|suite| match &*suite.message {
            "" => format!("{}.", super::text::tally(object, suite)),
            message => format!("{message}."),
        }));
        if report.objects.len() > 1 && !sentences.is_empty() {
            sentences.insert(0, format!("{}:", object.key));
        }
        if !sentences.is_empty() {
            out += &format!("<p>{}</p>\n", escaped(&sentences.join(" ")));
        }
    }
    let errors = report
        .objects
        .iter()
        .filter_map(|it| Some(format!("{}: {}", it.key, it.error.as_ref()?)));
    let errors = report
        .input_errors
        .iter()
        .cloned()
        .chain(errors)
        .map(|it| ("red", it));
    for (colour, text) in errors.chain(report.notes.iter().map(|it| ("amber", it.clone()))) {
        out += &format!("<p class=\"notice {colour}\">{}</p>\n", escaped(&text));
    }
    out + "</header>\n"
}

fn tiles(report: &Report, entries: &[Entry]) -> String {
    let mut out = String::new();
    let mut tile = |colour: &str, value: String, label: &str| {
        out += &format!(
            "<div class=\"tile {colour}\"><b>{value}</b> {}</div>\n",
            escaped(label)
        );
    };
    let suites = Vec::from_iter(
        report
            .objects
            .iter()
            .filter_map(|it| Some((it, it.suite.as_ref()?))),
    );
    for (object, suite) in &suites {
        let mut label = format!("{} of {} cases pass", suite.passed, suite.cases);
        label.extend(object.min_pass_rate.map(|rate| format!("; {rate}% must")));
        label.extend((suites.len() > 1).then(|| format!(" ({})", object.key.name)));
        tile("", format!("{}%", suite.pass_rate), &label);
    }
    let (passed, failed) = report.checks();
    if passed + failed > 0 {
        tile(
            "",
            format!("{passed} of {}", passed + failed),
            "checks pass",
        );
    }
    let is_compared = entries
        .iter()
        .any(|it| it.transcript.passed_before.is_some());
    let before = if report.is_preflight {
        "the live app"
    } else {
        "the last run"
    };
    for standing in Standing::iter() {
        let count = entries
            .iter()
            .filter(|it| it.standing() == standing)
            .count();
        let label = match standing {
            Standing::Worse if is_compared => format!("worse than {before}"),
            Standing::Better if is_compared => format!("better than {before}"),
            Standing::Failed if !is_compared => "failed".into(),
            Standing::NoResult if count > 0 => "with no result".into(),
            _ => continue,
        };
        tile(
            if count > 0 { standing.words().1 } else { "" },
            count.to_string(),
            &label,
        );
    }
    format!("<div class=\"tiles\">\n{out}</div>\n")
}

fn details(report: &Report, entry: &Entry, is_open: bool) -> String {
    let (transcript, turns, live) = (entry.transcript, entry.turns(), entry.live_turns());
    let mut place = match transcript.row {
        None => format!("check {}", transcript.name),
        Some(row) if transcript.name == format!("row {row}") => transcript.name.clone(),
        Some(row) => format!("{} · row {row}", transcript.name),
    };
    if report.objects.len() > 1 {
        place = format!("{} · {place}", entry.object.key);
    }
    let question = turns
        .first()
        .or(live.first())
        .map_or("No answer came.", |it| &it.query);
    let mut badges = String::new();
    if entry.is_retried() {
        badges += r#"<span class="badge amber">only after a retry</span> "#;
    }
    if turns.iter().any(|it| it.grade == Grade::Forbidden) {
        badges += r#"<span class="badge red">forbidden answer</span> "#;
    }
    let mut out = format!(
        "<details{}><summary><span class=\"question\" dir=\"auto\">{}</span> {badges}<span class=\"soft\">{}</span></summary>\n",
        if is_open { " open" } else { "" },
        escaped(question),
        escaped(&place)
    );
    for (index, turn) in turns.iter().enumerate() {
        out += "<div class=\"turn\">\n";
        if index > 0 {
            out += &format!("<h3 dir=\"auto\">{}</h3>\n", escaped(&turn.query));
        }
        let sides = match live.get(index) {
            Some(old) => {
                let [old_text, new_text] = compared(&said(old), &said(turn));
                side("Live app", old, &old_text) + &side("With the change", turn, &new_text)
            }
            None => side("Answer", turn, &escaped(&said(turn))),
        };
        out += &format!(
            "{}<div class=\"sides\">\n{sides}</div>\n</div>\n",
            expectations(&turn.expect)
        );
    }
    out + "</details>\n"
}

fn expectations(expect: &Expect) -> String {
    let outcome = Vec::from_iter(expect.outcome.map(|it| format!("{it:?}")));
    let rows = [
        ("Reference", &Vec::from_iter(expect.reference.clone())),
        ("Must be", &outcome),
        ("Must say", &expect.contains),
        ("Must not say", &expect.not_contains),
        ("Must match", &expect.matches),
        ("Must not match", &expect.not_matches),
        ("Must cite", &expect.cites),
        ("Must not cite", &expect.not_cites),
        ("Must search", &expect.searches),
    ];
    let rows = rows.iter().filter(|(_, values)| !values.is_empty());
    let rows = rows.map(|(label, values)| {
        format!(
            "<dt>{label}</dt> <dd dir=\"auto\">{}</dd> ",
            escaped(&values.join(" · "))
        )
    });
    format!("<dl class=\"expect\">{}</dl>\n", String::from_iter(rows))
}

/// Both as HTML, with the words marked in which they differ. Answers with little in common are left plain.
fn compared(old: &str, new: &str) -> [String; 2] {
    let is_short = old.len().max(new.len()) <= MAX_COMPARED_BYTES;
    let diff = is_short.then(|| TextDiff::from_words(old, new));
    // Spaces count as words here, and nearly always agree.
    let Some(diff) = diff.filter(|it| it.ratio() >= 0.6) else {
        return [old, new].map(escaped);
    };
    [ChangeTag::Insert, ChangeTag::Delete].map(|of_the_other| {
        let words = diff
            .iter_all_changes()
            .filter(|it| it.tag() != of_the_other);
        let marked = words.map(|word| match word.tag() {
            ChangeTag::Equal => escaped(word.value()),
            _ => format!("<mark>{}</mark>", escaped(word.value())),
        });
        String::from_iter(marked)
            .replace("</mark><mark>", "")
            .replace("</mark> <mark>", " ")
    })
}

/// `answer` is HTML.
fn side(label: &str, turn: &GradedTurn, answer: &str) -> String {
    let (colour, result) = match turn.grade {
        Grade::Passed => ("green", "✓ Passes"),
        Grade::Missed | Grade::Forbidden => ("red", "✗ Fails"),
    };
    let mut out = format!(
        "<div class=\"side {colour}\"><h4>{label} <span>{result}</span></h4>\n<div class=\"answer\" dir=\"auto\">{answer}</div>\n"
    );
    if !turn.misses.is_empty() {
        out += &format!(
            "<p class=\"miss\">It {}.</p>\n",
            escaped(&turn.misses.join("; "))
        );
    } else if let Some(reason) = &turn.judge_reason {
        out += &format!("<p class=\"soft\">The judge: {}</p>\n", escaped(reason));
    }
    let mut sources = Vec::from_iter(&turn.answer.sources);
    sources.sort_by_key(|it| !it.cited);
    if !sources.is_empty() {
        out += &format!(
            "<ul class=\"sources\">{}</ul>\n",
            String::from_iter(sources.into_iter().map(source))
        );
    }
    out + "</div>\n"
}

/// An address is shown as text, since whoever wrote a document chose it.
fn source(source: &Citation) -> String {
    let id = source.document.rsplit('/').next().unwrap_or_default();
    let title = escaped(if source.title.is_empty() {
        id
    } else {
        &source.title
    });
    let uri = escaped(&source.uri);
    match source.cited {
        true => format!("<li><span>Cites</span> {title} <span>{uri}</span></li>\n"),
        false => format!("<li><span>Found, but not cited: {title} {uri}</span></li>\n"),
    }
}
