//! The verdict on a suite, from how its cases did.

use std::collections::BTreeMap;

use super::Grade;
use crate::model::api::{SuiteResult, SuiteVerdict};

/// How often chance alone may make a suite look worse.
const SIGNIFICANCE: f64 = 0.05;
/// With fewer cases to compare, not even the failure of all is significant.
const FEWEST_TO_COMPARE: u32 = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Before {
    Unknown,
    /// The live app has yet to answer.
    Open,
    Was(Grade),
}

/// All that the verdict needs to know of one case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Standing {
    pub forbids: bool,
    pub now: Option<Grade>,
    pub before: Before,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    Forbidden,
    Worse,
    BelowMinimum,
    BelowHalf,
    NotAllPassed,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Finding {
    Passed,
    FailedAsBefore(Fault),
    Failed(Fault),
}

/// How many of a suite's cases have each standing.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    min_pass_rate: Option<f64>,
    counts: BTreeMap<Standing, u32>,
}

impl Standing {
    fn passes(&self) -> bool {
        self.now == Some(Grade::Passed)
    }

    fn fails(&self) -> bool {
        self.now > Some(Grade::Passed)
    }

    fn passed_before(&self) -> bool {
        self.before == Before::Was(Grade::Passed)
    }

    fn failed_before(&self) -> bool {
        self.before > Before::Was(Grade::Passed)
    }

    fn is_forbidden(&self) -> bool {
        self.now == Some(Grade::Forbidden)
    }

    /// With the results that are still open as good for the change as they can be, or as bad.
    fn completed(mut self, is_lucky: bool) -> Self {
        let worst = match self.forbids {
            true => Grade::Forbidden,
            false => Grade::Missed,
        };
        let (now, before) = match is_lucky {
            true => (Grade::Passed, worst),
            false => (worst, Grade::Passed),
        };
        self.now.get_or_insert(now);
        if self.before == Before::Open {
            self.before = Before::Was(before);
        }
        self
    }
}

impl Tally {
    pub fn new(min_pass_rate: Option<f64>) -> Self {
        Self {
            min_pass_rate,
            counts: BTreeMap::new(),
        }
    }

    pub fn add(&mut self, standing: Standing) {
        *self.counts.entry(standing).or_default() += 1;
    }

    pub fn replace(&mut self, old: Standing, new: Standing) {
        self.counts.entry(old).and_modify(|count| *count -= 1);
        self.add(new);
    }

    fn count(&self, is_meant: impl Fn(&Standing) -> bool) -> u32 {
        let meant = self.counts.iter().filter(|(it, _)| is_meant(it));
        meant.map(|(_, count)| count).sum()
    }

    fn worse_and_better(&self) -> (u32, u32) {
        (
            self.count(|it| it.fails() && it.passed_before()),
            self.count(|it| it.passes() && it.failed_before()),
        )
    }

    fn finding(&self, is_lucky: bool) -> Finding {
        let mut all = Self::new(self.min_pass_rate);
        for (standing, count) in &self.counts {
            *all.counts.entry(standing.completed(is_lucky)).or_default() += count;
        }
        let cases = all.count(|_| true);
        let compared = all.count(|it| it.before != Before::Unknown);
        // A last run of other cases says little about these.
        let is_known = 2 * compared >= cases;
        let is_below = |passed: u32, of: u32| {
            let minimum = self.min_pass_rate.unwrap_or_default();
            100.0 * f64::from(passed) / f64::from(of) < minimum
        };
        let is_low = is_below(all.count(Standing::passes), cases);
        let was_low = is_known && is_below(all.count(Standing::passed_before), compared);
        let all_must_pass =
            self.min_pass_rate.is_none() && !(is_known && compared >= FEWEST_TO_COMPARE);
        // Each run is the next one's measure, so small steps could otherwise take a suite to zero.
        let has_fallen_below_half = self.min_pass_rate.is_none()
            && 2 * all.count(Standing::passes) < cases
            && 2 * all.count(Standing::passed_before) >= compared;
        let (worse, better) = all.worse_and_better();

        if all.count(|it| it.is_forbidden() && it.before != Before::Was(Grade::Forbidden)) > 0 {
            Finding::Failed(Fault::Forbidden)
        } else if chance_of(worse, better) <= SIGNIFICANCE {
            Finding::Failed(Fault::Worse)
        } else if is_low && !was_low {
            Finding::Failed(Fault::BelowMinimum)
        } else if all_must_pass && all.count(|it| it.fails() && !it.failed_before()) > 0 {
            Finding::Failed(Fault::NotAllPassed)
        } else if has_fallen_below_half {
            Finding::Failed(Fault::BelowHalf)
        } else if is_low {
            Finding::FailedAsBefore(Fault::BelowMinimum)
        } else if all.count(Standing::is_forbidden) > 0 {
            Finding::FailedAsBefore(Fault::Forbidden)
        } else {
            Finding::Passed
        }
    }

    /// `None` while the open cases could still change it. So looking early adds no false alarms.
    fn sure_finding(&self) -> Option<Finding> {
        let (lucky, unlucky) = (self.finding(true), self.finding(false));
        (std::mem::discriminant(&lucky) == std::mem::discriminant(&unlucky)).then_some(lucky)
    }

    pub fn is_sure(&self) -> bool {
        self.sure_finding().is_some()
    }

    pub fn blames_the_change(&self) -> bool {
        matches!(self.finding(true), Finding::Failed(_))
    }

    pub fn result(&self) -> SuiteResult {
        let (cases, passed) = (self.count(|_| true), self.count(Standing::passes));
        let failed = self.count(Standing::fails);
        let (worse, better) = self.worse_and_better();
        let explain = |fault| match fault {
            Fault::Forbidden => {
                let count = self.count(Standing::is_forbidden);
                format!("{count} of {cases} cases got a forbidden answer")
            }
            Fault::Worse => format!(
                "{worse} of {cases} cases got worse and {better} better, which is more than chance explains"
            ),
            Fault::BelowMinimum => format!(
                "{failed} of {cases} cases failed, so it is below the minPassRate of {}%",
                self.min_pass_rate.unwrap_or_default()
            ),
            Fault::BelowHalf => format!(
                "{failed} of {cases} cases failed, and with no minPassRate it may not fall below half"
            ),
            Fault::NotAllPassed => format!(
                "{failed} of {cases} cases failed, and with no minPassRate and too little to compare with, each must pass"
            ),
        };
        let finding = self.sure_finding();
        let (verdict, message) = match finding {
            Some(Finding::Passed) => (SuiteVerdict::Passed, String::new()),
            Some(Finding::Failed(fault) | Finding::FailedAsBefore(fault)) => {
                (SuiteVerdict::Failed, explain(fault))
            }
            None => {
                let open = self.count(|it| it.now.is_none() || it.before == Before::Open);
                let message = format!("{open} of {cases} cases have no result");
                (SuiteVerdict::Inconclusive, message)
            }
        };
        let permille = 1000.0 * f64::from(passed) / f64::from((passed + failed).max(1));
        SuiteResult {
            object: None,
            cases,
            passed,
            // It is rounded down, so that a suite below its minimum never shows the minimum.
            pass_rate: permille.floor() / 10.0,
            worse,
            better,
            verdict,
            failed_before: matches!(finding, Some(Finding::FailedAsBefore(_))),
            message,
        }
    }
}

/// The exact one-sided sign test: the chance of at most `better` heads in `worse + better` tosses of a fair coin.
fn chance_of(worse: u32, better: u32) -> f64 {
    let tosses = f64::from(worse + better);
    // In logarithms, since 2 to the power of -2000 is no f64.
    let mut term = -tosses * std::f64::consts::LN_2;
    let mut sum = term.exp();
    for heads in (1..=better).map(f64::from) {
        term += ((tosses - heads + 1.0) / heads).ln();
        sum += term.exp();
    }
    sum
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sign_test_has_its_known_thresholds() {
        let needed = |better| (0..).find(|worse| chance_of(*worse, better) <= SIGNIFICANCE);
        assert_eq!([0, 1, 2, 3].map(needed), [5, 7, 9, 10].map(Some));
        assert_eq!(needed(0), Some(FEWEST_TO_COMPARE));
        assert!((chance_of(1000, 1000) - 0.508_92).abs() < 1e-5);
    }
}
