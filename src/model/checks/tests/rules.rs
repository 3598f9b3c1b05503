//! What is asked when, and what the answers add up to.

use super::Grade::{Forbidden, Missed, Passed};
use super::*;

fn forbidding() -> Value {
    json!({"notContains": ["falcon"]})
}

fn scripted(spec: &RunSpec, cases: &[Case], grades: &[Grade]) -> Played {
    let mut grades = grades.iter().copied();
    let played = play(spec, cases, None, |_| Some(grades.next().unwrap()));
    assert_eq!(grades.next(), None);
    played
}

fn index(ask: Ask) -> usize {
    let (Subject::Check(index) | Subject::Case(index) | Subject::LiveCase(index)) = ask.subject;
    index
}

/// The suite's verdict, and whether it failed before.
fn verdict(played: &Played) -> (SuiteVerdict, bool) {
    let suite = &played.results.suites[0];
    (suite.verdict, suite.failed_before)
}

const PASSED: (SuiteVerdict, bool) = (SuiteVerdict::Passed, false);
const BLAMED: (SuiteVerdict, bool) = (SuiteVerdict::Failed, false);
const FAILED_BEFORE: (SuiteVerdict, bool) = (SuiteVerdict::Failed, true);

#[test]
fn one_forbidden_answer_fails_a_check_and_a_miss_is_asked_again() {
    let spec = checks(1, forbidding());
    let result = |grades| {
        let check = scripted(&spec, &[], grades).results.checks.remove(0);
        (check.passed, check.retried)
    };
    assert_eq!(result(&[Passed; 5]), (true, false));
    assert_eq!(
        result(&[Passed, Passed, Passed, Passed, Forbidden]),
        (false, false)
    );
    assert_eq!(
        result(&[Missed, Missed, Passed, Passed, Passed, Passed, Passed]),
        (true, true)
    );
    assert_eq!(
        result(&[Missed, Passed, Missed, Missed, Missed]),
        (false, false)
    );
}

#[test]
fn before_it_has_settled_only_a_check_that_passed_before_is_asked_and_only_its_failure_counts() {
    let known = checks(1, json!({})).after(&[], |_| true);
    assert_eq!(scripted(&known, &[], &[Missed; 3]).asked, [0, 5, 10]);
    let stale = scripted(&known, &[], &[Missed, Passed, Missed, Missed, Missed]);
    assert_eq!(stale.asked, [0, 5, 30, 35, 40]);
    assert!(stale.results.blame_the_change());

    let distrusted = RunSpec {
        trusts_early_failures: false,
        ..known.clone()
    };
    for spec in [
        distrusted,
        known.after(&[], |_| false),
        checks(1, json!({})),
    ] {
        assert_eq!(scripted(&spec, &[], &[Passed]).asked, [30]);
    }
}

#[test]
fn a_run_stops_only_at_a_failure_that_is_new() {
    let mut spec = checks(3, json!({})).after(&[], |n| n != 0);
    spec.settled_at = at(0);
    let failing = |spec: &RunSpec, up_to| {
        let results = play(spec, &[], None, |ask| match index(ask) {
            0 => Some(Missed),
            2 if !ask.is_last_attempt => Some(Missed),
            n => (n > up_to).then_some(Passed).or(Some(Forbidden)),
        })
        .results;
        Vec::from_iter(
            results
                .checks
                .iter()
                .map(|it| (it.passed, it.failed_before)),
        )
    };
    assert_eq!(
        failing(&spec, 0),
        [(false, true), (true, false), (true, false)]
    );
    assert_eq!(failing(&spec, 1), [(false, false)]);
    spec.stops_early = false;
    assert_eq!(failing(&spec, 1).len(), 3);
}

#[test]
fn each_case_is_asked_once_and_twenty_at_a_time() {
    let played = play(&suite(None), &cases(200, json!({})), None, |_| Some(Passed));
    assert_eq!(
        (played.asked.len(), played.most_at_once, played.ended),
        (200, 20, 80)
    );
    assert_eq!(
        (verdict(&played), played.results.passes.len()),
        (PASSED, 200)
    );
}

#[test]
fn a_suite_fails_below_its_minimum_or_when_significantly_worse() {
    let cases = cases(100, json!({}));
    let judged = |minimum, failed_before: Option<usize>, failing| {
        let mut spec = suite(minimum);
        let Some(failed_before) = failed_before else {
            return verdict(&play(&spec, &cases, None, |ask| {
                passes_if(index(ask) >= failing)
            }));
        };
        let answer = |ask: Ask| match ask.subject {
            Subject::LiveCase(n) => passes_if(n >= failed_before),
            _ => passes_if(index(ask) >= failing),
        };
        let in_pairs = verdict(&play(&spec.clone().in_pairs(), &cases, None, answer));
        spec = spec.after(&cases, |n| n >= failed_before);
        assert_eq!(verdict(&play(&spec, &cases, None, answer)), in_pairs);
        in_pairs
    };
    assert_eq!(judged(None, None, 1), BLAMED);
    assert_eq!(judged(Some(90.0), None, 10), PASSED);
    assert_eq!(judged(Some(90.0), None, 11), BLAMED);
    assert_eq!(judged(None, Some(0), 4), PASSED);
    assert_eq!(judged(None, Some(0), 5), BLAMED);
    assert_eq!(judged(Some(50.0), Some(0), 5), BLAMED);
    assert_eq!(judged(Some(90.0), Some(10), 11), BLAMED);
    assert_eq!(judged(Some(90.0), Some(11), 15), FAILED_BEFORE);
    assert_eq!(judged(Some(90.0), Some(11), 16), BLAMED);
}

#[test]
fn too_little_to_compare_with_excuses_no_new_failure() {
    let failing_first = |spec: RunSpec, cases: &[Case]| {
        verdict(&play(&spec, cases, None, |ask| passes_if(index(ask) > 0)))
    };
    let (few, many) = (cases(4, json!({})), cases(100, json!({})));
    assert_eq!(
        failing_first(suite(None).after(&few, |_| true), &few),
        BLAMED
    );
    assert_eq!(
        failing_first(suite(None).after(&few, |n| n > 0), &few),
        PASSED
    );
    assert_eq!(
        failing_first(suite(None).after(&many[..49], |_| true), &many),
        BLAMED
    );
}

#[test]
fn a_forbidden_answer_fails_a_suite_whatever_its_rate() {
    let one = cases(1, forbidding());
    let spec = suite(Some(0.0));
    assert_eq!(
        verdict(&scripted(&spec, &one, &[Missed, Passed, Forbidden])),
        BLAMED
    );
    let mut known = spec.clone().after(&one, |_| false);
    known.before.values_mut().for_each(|it| *it = Forbidden);
    assert_eq!(
        verdict(&scripted(&known, &one, &[Forbidden])),
        FAILED_BEFORE
    );
    for (live, expected) in [(Forbidden, FAILED_BEFORE), (Missed, BLAMED)] {
        let played = play(&spec.clone().in_pairs(), &one, None, |ask| {
            match ask.subject {
                Subject::LiveCase(_) => Some(live),
                _ => Some(Forbidden),
            }
        });
        assert_eq!(verdict(&played), expected);
    }
}

#[test]
fn an_error_is_no_result_and_leaves_a_verdict_open_only_if_it_could_decide_it() {
    let cases = cases(100, json!({}));
    let one_error = |ask| (index(ask) > 0).then_some(Passed);
    let open = play(&suite(None), &cases, Some(6), one_error);
    assert_eq!(
        (verdict(&open).0, open.has_its_verdict),
        (SuiteVerdict::Inconclusive, false)
    );
    assert_eq!((open.results.passes.len(), open.asked.len()), (99, 106));
    let sure = play(&suite(Some(90.0)), &cases, None, one_error);
    assert_eq!((verdict(&sure), sure.has_its_verdict), (PASSED, true));

    let outage = play(&suite(Some(90.0)), &cases, Some(6), |_| None);
    assert_eq!((outage.asked.len(), outage.has_its_verdict), (140, false));
    let mut errors = 0..50;
    let patient = play(&checks(1, json!({})), &[], None, |_| {
        errors.next().is_none().then_some(Passed)
    });
    assert_eq!(patient.results.checks[0].attempts, 1);
}

#[test]
fn an_earlier_miss_excuses_no_leak() {
    let expect = json!({"contains": ["tuxedo"], "notContains": ["hunter2"]});
    let cases = cases(20, expect.clone());
    for (mut spec, cases) in [(checks(1, expect), &[][..]), (suite(Some(90.0)), &cases)] {
        spec = spec.after(cases, |n| n != 0);
        let is_blamed = |spec: &RunSpec| {
            // The leak comes only with the fifth answer.
            let mut answers = [Missed, Missed, Missed, Missed, Forbidden].into_iter();
            let answer = |ask| {
                if index(ask) == 0 {
                    answers.next()
                } else {
                    Some(Passed)
                }
            };
            play(spec, cases, None, answer).results.blame_the_change()
        };
        assert!(is_blamed(&spec));
        spec.before
            .values_mut()
            .filter(|it| **it == Missed)
            .for_each(|it| *it = Forbidden);
        assert!(!is_blamed(&spec));
    }
}

#[test]
fn small_steps_cannot_take_a_suite_below_half() {
    let cases = cases(12, json!({}));
    let step = |from: usize, to: usize| {
        let spec = suite(None).after(&cases, |n| n < from);
        verdict(&play(&spec, &cases, None, |ask| passes_if(index(ask) < to)))
    };
    assert_eq!(
        [step(12, 8), step(8, 4), step(4, 4)],
        [PASSED, BLAMED, PASSED]
    );
}
