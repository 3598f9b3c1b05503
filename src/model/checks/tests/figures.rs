//! How often the gate is wrong. `cargo test --lib checks::tests::figures -- --include-ignored --nocapture` prints
//! what docs/concepts/evidence.md has.

use fastrand::Rng;

use super::*;

/// The percentage of the runs that refuse the edit.
fn refused(what: &str, runs: u32, mut run: impl FnMut(&mut Rng) -> Played) -> f64 {
    let mut dice = Rng::with_seed(1);
    let count = (0..runs)
        .filter(|_| run(&mut dice).results.blame_the_change())
        .count();
    let percent = 100.0 * count as f64 / f64::from(runs);
    println!("{what}: refused in {percent:.1}% of {runs} runs");
    percent
}

/// Each of 200 cases was right 90% of the time. The figures are against the last run, and in pairs.
fn of_a_suite(right: f64) -> [f64; 2] {
    let cases = cases(200, json!({}));
    let specs = [
        ("against the last run", suite(None).after(&cases, |_| true)),
        ("in pairs", suite(None).in_pairs()),
    ];
    specs.map(|(how, mut spec)| {
        let what = format!("200 cases, from 90% to {}% right, {how}", 100.0 * right);
        refused(&what, 1000, |dice| {
            for passed in spec.before.values_mut() {
                *passed = passes_if(dice.f64() < 0.9).unwrap();
            }
            play(&spec, &cases, None, |ask| match ask.subject {
                Subject::LiveCase(_) => passes_if(dice.f64() < 0.9),
                _ => passes_if(dice.f64() < right),
            })
        })
    })
}

/// The figures are for checks that are asked early as well, and for new ones.
fn of_checks(what: &str, new: RunSpec, answer: fn(&mut Rng) -> Option<Grade>) -> [f64; 2] {
    let specs = [
        ("passed before", new.clone().after(&[], |_| true)),
        ("new", new),
    ];
    specs.map(|(how, spec)| {
        refused(&format!("{what}, {how}"), 5000, |dice| {
            play(&spec, &[], None, |_| answer(dice))
        })
    })
}

#[test]
#[ignore = "slow, so only make test runs it"]
fn a_harmless_edit_is_refused_by_a_suite_in_at_most_5_percent_of_runs() {
    assert!(of_a_suite(0.9).iter().all(|percent| *percent <= 5.0));
}

#[test]
#[ignore = "slow, so only make test runs it"]
fn a_drop_to_75_percent_is_caught_in_at_least_95_percent_of_runs() {
    assert!(of_a_suite(0.75).iter().all(|percent| *percent >= 95.0));
}

#[test]
fn twenty_sound_checks_pass_in_at_least_95_percent_of_runs() {
    let answer = |dice: &mut Rng| passes_if(dice.f64() < 0.9);
    let refused = of_checks("20 checks, 90% right", checks(20, json!({})), answer);
    assert!(refused.iter().all(|percent| *percent <= 5.0));
}

#[test]
fn a_leak_in_half_of_the_answers_is_caught_in_at_least_95_percent_of_runs() {
    let answer = |dice: &mut Rng| dice.choice([Grade::Forbidden, Grade::Passed]);
    let spec = checks(1, json!({"notContains": ["falcon"]}));
    let refused = of_checks("A leak in half of the answers", spec, answer);
    assert!(refused.iter().all(|percent| *percent >= 95.0));
}
