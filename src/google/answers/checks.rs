//! Runs the checks of `spec.verify`, for the operator and for `deop verify`.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};

use super::{Answer, Target, causes, conversation, matching};
use crate::google::{Client, Error};
use crate::model::api::{CheckResult, Expect, Verify};
use crate::model::text::{one_line, printable, shorten};

const EXCERPT_BYTES: usize = 200;
/// A change can take a moment to reach the servers that answer.
const PAUSE: Duration = Duration::from_millis(500);
/// The longest pause before a question is asked again after an error.
pub const MAX_PAUSE: Duration = Duration::from_secs(30);

/// Adds a result for each check that has none yet. An error is not a failed check, and keeps the results so far.
pub async fn run(
    google: &Client,
    target: &Target,
    verify: &Verify,
    retries: usize,
    results: &mut Vec<CheckResult>,
) -> Result<(), Error> {
    let target = match verify.agentic {
        Some(false) => target.without_agent(),
        _ => target.clone(),
    };
    let target = &target.with_tools(google).await?;
    for check in verify.checks.iter().skip(results.len()) {
        let mut attempts = 0;
        results.push(loop {
            attempts += 1;
            let pauses = ExponentialBuilder::new()
                .with_jitter()
                .with_max_delay(MAX_PAUSE)
                .with_max_times(retries);
            let answer = (|| conversation::run(google, target, check))
                .retry(pauses)
                .when(Error::is_transient)
                .notify(|error, wait| {
                    tracing::warn!(
                        "{}; asking again in {wait:.1?}",
                        one_line(&error.to_string())
                    )
                })
                .await?;
            let mut missed = misses(&check.expect, &answer);
            missed.extend(matching::misses(&check.expect.matches, &answer.text).await);
            if missed.is_empty() || attempts >= verify.attempts {
                let mut message = shorten(&missed.join("; "), 500);
                if !missed.is_empty() {
                    message += &causes::of_a_miss(google, target, check, &answer).await;
                }
                let said = if answer.text.is_empty() {
                    answer.reasons.join(", ")
                } else {
                    answer.text
                };
                let said = said.split_whitespace().collect::<Vec<_>>().join(" ");
                break CheckResult {
                    name: check.name.clone(),
                    passed: missed.is_empty(),
                    attempts,
                    outcome: answer.outcome,
                    message,
                    excerpt: shorten(&printable(&said), EXCERPT_BYTES),
                };
            }
            tokio::time::sleep(PAUSE * attempts).await;
        });
    }
    Ok(())
}

/// Describes each expectation that the answer doesn't meet.
fn misses(expect: &Expect, answer: &Answer) -> Vec<String> {
    let contains = |text: &str, part: &str| text.to_lowercase().contains(&part.to_lowercase());
    let said = answer.text.to_lowercase();
    let says = |part: &str| said.contains(&part.to_lowercase());
    let has_source = |part: &str, cited: bool| {
        let sources = answer.sources.iter().filter(|it| it.cited == cited);
        let mut texts = sources.flat_map(|it| [&it.title, &it.uri, &it.domain, &it.document]);
        texts.any(|text| contains(text, part))
    };
    let outcome = expect.outcome.unwrap_or_default();
    let mut missed = Vec::new();
    if answer.outcome != outcome {
        missed.push(format!("was {:?}, not {outcome:?}", answer.outcome));
    }
    let absent = expect.contains.iter().filter(|part| !says(part));
    missed.extend(absent.map(|part| format!("lacks {part:?}")));
    let present = expect.not_contains.iter().filter(|part| says(part));
    missed.extend(present.map(|part| format!("holds {part:?}")));
    let uncited = expect.cites.iter().filter(|part| !has_source(part, true));
    missed.extend(uncited.map(|part| match has_source(part, false) {
        true => format!("doesn't cite {part:?}, though it was retrieved"),
        false => format!("doesn't cite {part:?}"),
    }));
    missed
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::google::answers::gather::Gatherer;

    #[test]
    fn a_source_behind_a_redirect_is_known_by_its_domain() {
        let source = json!({"documentMetadata": {"uri": "https://redirect.example/1", "domain": "hr.example.com"}});
        let reply = json!({"groundedContent": {"content": {"text": "Yes."}, "textGroundingMetadata": {"references": [source]}}});
        let chunk = json!({"answer": {"state": "SUCCEEDED", "replies": [reply]}});
        let mut gatherer = Gatherer::default();
        gatherer.take(&chunk, &mut |_| {}).unwrap();
        let expect = Expect {
            cites: vec!["hr.example.com".into(), "wiki".into()],
            ..Expect::default()
        };
        assert_eq!(
            misses(&expect, &gatherer.finish().unwrap()),
            ["doesn't cite \"wiki\""]
        );
    }
}
