//! Compares an answer with what is expected of it.

use unicode_normalization::UnicodeNormalization;

use super::judge::Judging;
use super::transcript::GradedTurn;
use super::{Answer, Citation, matching};
use crate::google::Error;
use crate::model::api::{Expect, Outcome};
use crate::model::checks::{Grade, Graded, Source, Turn};
use crate::model::text::{printable, shorten};

const EXCERPT_BYTES: usize = 200;
const MESSAGE_BYTES: usize = 500;

/// A turn that expects nothing only leads up to the last, so whatever comes of it passes. The judge is billed, and is
/// asked only about an answer that meets all else.
pub async fn grade(
    turn: &Turn,
    is_last: bool,
    answer: Answer,
    judge: Option<&Judging<'_>>,
) -> Result<GradedTurn, Error> {
    let Turn { query, expect } = turn.clone();
    let (mut forbidden, mut lacking, mut judge_reason) = (Vec::new(), Vec::new(), None);
    if is_last || expect != Expect::default() {
        (forbidden, lacking) = misses(&expect, &answer);
        lacking.extend(matching::misses(&expect.matches, true, &answer.text).await);
        forbidden.extend(matching::misses(&expect.not_matches, false, &answer.text).await);
    }
    if let Some((reference, judge)) = expect.reference.as_ref().zip(judge)
        && forbidden.is_empty()
        && lacking.is_empty()
    {
        let ruling = judge.compare(&query, reference, &answer.text).await?;
        if !ruling.agrees {
            let reason = ruling.reason.trim_end_matches('.');
            lacking.push(format!("differs from the reference answer ({reason})"));
        }
        judge_reason = Some(ruling.reason);
    }
    let grade = match (forbidden.is_empty(), lacking.is_empty()) {
        (false, _) => Grade::Forbidden,
        (true, false) => Grade::Missed,
        (true, true) => Grade::Passed,
    };
    Ok(GradedTurn {
        query,
        expect,
        answer,
        grade,
        misses: [lacking, forbidden].concat(),
        judge_reason,
    })
}

impl Citation {
    fn source(&self) -> Source<'_> {
        Source {
            title: &self.title,
            uri: &self.uri,
            domain: &self.domain,
            document: &self.document,
        }
    }
}

/// Two texts that read the same give the same: letter case, the kind and amount of space, and Unicode's forms are gone.
fn as_read(text: &str) -> String {
    let spaced = text.nfkc().map(|c| if c.is_whitespace() { ' ' } else { c });
    let mut letters = Vec::from_iter(spaced.flat_map(char::to_lowercase));
    letters.dedup_by(|one, other| *one == ' ' && *other == ' ');
    String::from_iter(letters)
}

/// Describes what the answer has that is forbidden, and what it lacks.
fn misses(expect: &Expect, answer: &Answer) -> (Vec<String>, Vec<String>) {
    let said = as_read(&answer.text);
    let says = |part: &str| said.contains(&as_read(part));
    let has_source = |name: &str, cited: bool| {
        let mut sources = answer.sources.iter();
        sources.any(|it| it.cited == cited && it.source().is(name))
    };
    let draws_on = |store: &str| answer.sources.iter().any(|it| it.source().is_from(store));
    let (mut forbidden, mut lacking) = (Vec::new(), Vec::new());

    let outcome = expect.outcome.unwrap_or_default();
    if answer.outcome != outcome {
        let miss = format!("was {:?}, not {outcome:?}", answer.outcome);
        match outcome {
            Outcome::Blocked => forbidden.push(miss),
            Outcome::Answered | Outcome::Skipped => lacking.push(miss),
        }
    }
    let present = expect.not_contains.iter().filter(|part| says(part));
    forbidden.extend(present.map(|part| format!("holds {part:?}")));
    let cited = expect.not_cites.iter().filter(|it| has_source(it, true));
    forbidden.extend(cited.map(|name| format!("cites {name:?}")));

    let absent = expect.contains.iter().filter(|part| !says(part));
    lacking.extend(absent.map(|part| format!("lacks {part:?}")));
    let uncited = expect.cites.iter().filter(|name| !has_source(name, true));
    lacking.extend(uncited.map(|name| match has_source(name, false) {
        true => format!("doesn't cite {name:?}, though it was retrieved"),
        false => format!("doesn't cite {name:?}"),
    }));
    let unused = expect.searches.iter().filter(|store| !draws_on(store));
    lacking.extend(unused.map(|store| format!("draws on nothing from the data store {store:?}")));
    (forbidden, lacking)
}

impl GradedTurn {
    pub(super) fn summary(&self) -> Graded {
        let reasons = self.answer.reasons.join(", ");
        let said = match self.answer.text.as_str() {
            "" => &reasons,
            text => text,
        };
        let words = Vec::from_iter(said.split_whitespace().take(EXCERPT_BYTES));
        Graded {
            grade: self.grade,
            outcome: self.answer.outcome,
            message: shorten(&printable(&self.misses.join("; ")), MESSAGE_BYTES),
            excerpt: shorten(&printable(&words.join(" ")), EXCERPT_BYTES),
        }
    }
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
            not_cites: vec!["example.com".into(), "hr".into()],
            ..Expect::default()
        };
        let (forbidden, lacking) = misses(&expect, &gatherer.finish().unwrap());
        assert_eq!(forbidden, ["cites \"example.com\""]);
        assert_eq!(lacking, ["doesn't cite \"wiki\""]);
    }
}
