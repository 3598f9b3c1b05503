//! The results as JUnit XML, with a test suite for each object.

use super::report::{Entry, Report, Standing, Verified, said};
use crate::cli::html::escaped;
use crate::model::text::one_line;

pub fn write(report: &Report) -> String {
    let mut suites = Vec::from_iter(report.objects.iter().map(of_object));
    if !report.input_errors.is_empty() {
        let cases = report.input_errors.iter().map(|it| error_case("files", it));
        suites.push(suite("files", "", cases.collect()));
    }
    let cases = || suites.iter().flat_map(|(_, cases)| cases.iter().copied());
    let (counts, time) = (counts(cases()), report.time);
    let body = String::from_iter(suites.iter().map(|(xml, _)| xml.as_str()));
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"deop verify\" {counts} timestamp=\"{time}\">\n{body}</testsuites>\n"
    )
}

fn attribute(text: &str) -> String {
    escaped(&one_line(text))
}

fn counts(all: impl Iterator<Item = Standing> + Clone) -> String {
    let failures = all.clone().filter(|it| *it <= Standing::Failed).count();
    let errors = all.clone().filter(|it| *it == Standing::NoResult).count();
    format!(
        "tests=\"{}\" failures=\"{failures}\" errors=\"{errors}\"",
        all.count()
    )
}

fn suite(name: &str, properties: &str, cases: Vec<(String, Standing)>) -> (String, Vec<Standing>) {
    let (body, standings): (String, Vec<_>) = cases.into_iter().unzip();
    let (name, counts) = (attribute(name), counts(standings.iter().copied()));
    let xml = format!("  <testsuite name=\"{name}\" {counts}>\n{properties}{body}  </testsuite>\n");
    (xml, standings)
}

fn of_object(object: &Verified) -> (String, Vec<Standing>) {
    let (name, mut cases) = (
        object.key.to_string(),
        Vec::from_iter(object.entries().map(case)),
    );
    if cases.iter().all(|(_, it)| *it != Standing::NoResult) {
        cases.extend(object.error.iter().map(|error| error_case(&name, error)));
    }
    let properties = object.suite.as_ref().map(|suite| {
        let values = [
            ("verdict", format!("{:?}", suite.verdict)),
            ("passRate", suite.pass_rate.to_string()),
            ("worse", suite.worse.to_string()),
            ("better", suite.better.to_string()),
        ];
        let lines = values
            .map(|(name, value)| format!("      <property name=\"{name}\" value=\"{value}\"/>\n"));
        format!("    <properties>\n{}    </properties>\n", lines.concat())
    });
    suite(&name, &properties.unwrap_or_default(), cases)
}

fn test_case(class: &str, name: &str, body: &str) -> String {
    let (class, name) = (attribute(class), attribute(name));
    format!("    <testcase classname=\"{class}\" name=\"{name}\">\n{body}    </testcase>\n")
}

fn error_element(message: &str) -> String {
    format!("      <error message=\"{}\"/>\n", attribute(message))
}

fn error_case(class: &str, error: &str) -> (String, Standing) {
    (
        test_case(class, "deop verify", &error_element(error)),
        Standing::NoResult,
    )
}

fn case(entry: Entry) -> (String, Standing) {
    let mut chat = String::new();
    for (index, turn) in entry.turns().iter().enumerate() {
        chat += &format!("Question: {}\nAnswer: {}\n", turn.query, said(turn));
        chat.extend(
            entry
                .live_turns()
                .get(index)
                .map(|it| format!("The live app's answer: {}\n", said(it))),
        );
    }
    if entry.is_retried() {
        chat += "It passed only after a retry.\n";
    }
    let chat = escaped(&chat);
    let body = match (entry.standing(), entry.failure()) {
        (Standing::NoResult, _) => {
            error_element(entry.object.error.as_deref().unwrap_or("It got no answer."))
        }
        (standing, Some(why)) => {
            let why = attribute(&why);
            format!("      <failure type=\"{standing:?}\" message=\"{why}\">{chat}</failure>\n")
        }
        (_, None) => format!("      <system-out>{chat}</system-out>\n"),
    };
    let class = entry.object.key.to_string();
    (
        test_case(&class, &entry.transcript.name, &body),
        entry.standing(),
    )
}
