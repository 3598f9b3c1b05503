//! The results as a short summary for a terminal, or as Markdown for a pull request.

use super::report::{Entry, Report, Standing, Verified, said};
use crate::cli::output::{MAX_MARKDOWN, fenced};
use crate::model::api::{CheckResult, SuiteResult, SuiteVerdict};
use crate::model::text::{one_line, shorten};

/// How many failed cases of one suite a terminal is shown.
const MAX_CASES: usize = 10;

fn brief(text: &str, max: usize) -> String {
    shorten(
        &one_line(&Vec::from_iter(text.split_whitespace()).join(" ")),
        max,
    )
}

fn check_line(object: &Verified, check: &CheckResult) -> String {
    let CheckResult {
        name,
        message,
        excerpt,
        ..
    } = check;
    let key = &object.key;
    match (check.passed, check.retried) {
        (true, false) => format!("PASS  {key} {name}"),
        (true, true) => format!("PASS  {key} {name} (only after a retry)"),
        (false, _) => format!("FAIL  {key} {name}: the answer {message}: {excerpt}"),
    }
}

/// Such as "90 of 100 cases passed (90%), 3 worse, 1 better".
pub fn tally(object: &Verified, suite: &SuiteResult) -> String {
    let SuiteResult {
        passed,
        cases,
        pass_rate,
        worse,
        better,
        ..
    } = suite;
    let mut text = format!("{passed} of {cases} cases passed ({pass_rate}%)");
    let mut cases = object.transcripts.iter().filter(|it| it.row.is_some());
    if cases.any(|it| it.passed_before.is_some()) {
        text += &format!(", {worse} worse, {better} better");
    }
    text
}

fn suite_lines(object: &Verified, suite: &SuiteResult) -> Vec<String> {
    let word = match suite.verdict {
        SuiteVerdict::Passed => "PASS ",
        SuiteVerdict::Failed => "FAIL ",
        SuiteVerdict::Inconclusive => "ERROR",
    };
    let mut lines = vec![format!(
        "{word} {} suite: {}",
        object.key,
        tally(object, suite)
    )];
    let cases = object.entries().filter(|it| it.transcript.row.is_some());
    let mut failed = Vec::from_iter(cases.filter(|it| it.standing() <= Standing::Failed));
    failed.sort_by_key(Entry::standing);
    for entry in failed.iter().take(MAX_CASES) {
        let word = if entry.standing() == Standing::Worse {
            "worse "
        } else {
            "failed"
        };
        let query = brief(entry.deciding_turn().map_or("", |it| &it.query), 80);
        let failure = brief(&entry.failure().unwrap_or_default(), 160);
        lines.push(format!(
            "      {word} {}: {query} ({failure})",
            entry.transcript.name
        ));
    }
    if failed.len() > MAX_CASES {
        let more = failed.len() - MAX_CASES;
        lines.push(format!(
            "      and {more} more; --html and -o json show all, with their answers"
        ));
    }
    lines
}

/// A sentence for the checks, and one for each suite.
fn totals(report: &Report) -> Vec<String> {
    let (passed, failed) = report.checks();
    let suites = report.objects.iter().flat_map(|it| &it.suite);
    let mut lines = Vec::from_iter(suites.map(|suite| match &*suite.message {
        "" => format!("Suite: {:?}.", suite.verdict),
        message => format!("Suite: {:?}. {message}.", suite.verdict),
    }));
    if passed + failed > 0 || lines.is_empty() {
        lines.insert(0, format!("Checks passed: {passed}, failed: {failed}."));
    }
    lines
}

pub fn plain(report: &Report) -> String {
    let mut lines = Vec::new();
    for object in &report.objects {
        lines.extend(object.checks.iter().map(|check| check_line(object, check)));
        lines.extend(
            object
                .suite
                .iter()
                .flat_map(|suite| suite_lines(object, suite)),
        );
        lines.extend(
            object
                .error
                .iter()
                .map(|it| format!("ERROR {}: {it}", object.key)),
        );
    }
    lines.extend(totals(report));
    lines.iter().map(|line| one_line(line) + "\n").collect()
}

fn entry_block(entry: &Entry) -> Option<String> {
    let word = match entry.standing() {
        Standing::Worse => "WORSE",
        Standing::Failed => "FAILED",
        _ if entry.is_retried() => "PASSED ONLY AFTER A RETRY",
        _ => return None,
    };
    let mut block = format!(
        "{word}  {} {}\n",
        entry.object.key,
        brief(&entry.transcript.name, 200)
    );
    let (index, turn) = entry
        .turns()
        .iter()
        .enumerate()
        .max_by_key(|(_, it)| it.grade)?;
    let live = entry.live_turns().get(index);
    let parts = [
        ("Question", Some(turn.query.clone())),
        ("Live app", live.map(said)),
        (
            if live.is_some() { "Changed" } else { "Answer" },
            Some(said(turn)),
        ),
        ("Why", entry.failure()),
    ];
    for (label, text) in parts {
        block.extend(
            text.map(|text| format!("  {:9} {}\n", format!("{label}:"), brief(&text, 400))),
        );
    }
    Some(block + "\n")
}

/// All of users' text, and every answer, sits in one fenced block, where it can't become a link, a mention or HTML.
pub fn markdown(report: &Report) -> String {
    let mut out = format!(
        "### deop verify: {:?}\n\n{}\n",
        report.verdict(),
        totals(report).join(" ")
    );
    let suites = report
        .objects
        .iter()
        .filter_map(|it| Some((it, it.suite.as_ref()?)));
    for (object, suite) in suites {
        out += &format!("\n- `{}`: {}\n", object.key, tally(object, suite));
    }
    let errors = report
        .objects
        .iter()
        .filter_map(|it| Some(format!("{}: {}", it.key, it.error.as_ref()?)));
    let errors = report.input_errors.iter().cloned().chain(errors);
    let errors = errors.map(|it| format!("ERROR  {}\n\n", brief(&it, 1000)));
    let notes = report
        .notes
        .iter()
        .map(|it| format!("NOTE  {}\n\n", brief(it, 1000)));
    let entries = report.entries();
    let mut parts = errors
        .chain(notes)
        .chain(entries.iter().filter_map(entry_block))
        .peekable();
    // The fence may be as long as a line, twice.
    let (room, mut block) = (MAX_MARKDOWN.saturating_sub(out.len() + 2000), String::new());
    while let Some(part) = parts.next_if(|it| block.len() + it.len() <= room) {
        block += &part;
    }
    block.pop();
    out += &fenced("text", &block);
    if parts.peek().is_some() {
        out += &format!(
            "\n{} more are too long for a comment; `--html` shows all.\n",
            parts.count()
        );
    }
    out
}
