//! Decides what a run asks next, and when it has its verdict. The caller brings the time and the answers.

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::suite::{Before, Standing, Tally};
use super::trial::Trial;
use super::{Case, Grade, Graded, RunResults, RunSpec};
use crate::model::api::verify::DEFAULT_TIMEOUT;
use crate::model::api::{CheckResult, SuiteResult};

const MAX_AT_ONCE: usize = 20;
const MAX_PAUSE: Duration = Duration::from_secs(30);
/// A question that ends in an error may still be billed, so after this many the pauses are long.
const MANY_ERRORS: usize = 30;
const LONG_PAUSE: Duration = Duration::from_secs(300);
/// After this many errors, a case is no longer waited for if its suite's verdict is sure without it.
const FEW_ERRORS: usize = 3;

/// The index of a check in its set, or of a case in its suite.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Subject {
    Check(usize),
    Case(usize),
    /// The live app's side of a pair.
    LiveCase(usize),
}

/// One asking of a check or a case, with all its turns.
#[derive(Clone, Copy, Debug)]
pub struct Ask {
    entry: usize,
    pub set: usize,
    pub subject: Subject,
    /// The answer may come from the old settings.
    pub is_early: bool,
    /// A miss would fail the check.
    pub is_last_attempt: bool,
}

struct Entry {
    set: usize,
    subject: Subject,
    id: String,
    forbids: bool,
    trial: Trial,
    /// Those since its last answer.
    errors: usize,
}

pub struct Run<'a> {
    spec: &'a RunSpec,
    retries: Option<usize>,
    /// The checks of all sets, and then their cases. The live side of a pair follows its case.
    entries: Vec<Entry>,
    /// One for each set.
    suites: Vec<Option<Tally>>,
    ready: VecDeque<usize>,
    /// They wait for `settled_at`.
    parked: BTreeSet<usize>,
    /// They wait after an error, and keep their place among those that are asked at once.
    paused: BTreeSet<(Timestamp, usize)>,
    asking: BTreeSet<usize>,
    given_up_in_a_row: usize,
    has_stopped: bool,
}

impl<'a> Run<'a> {
    /// `cases` has those of each set. `retries` is how often a question is asked again after an error, or for ever.
    pub fn new(spec: &'a RunSpec, cases: &[&[Case]], retries: Option<usize>) -> Self {
        let mut run = Self {
            spec,
            retries,
            entries: entries(spec, cases),
            suites: Vec::from_iter(spec.sets.iter().zip(cases).map(|(set, cases)| {
                let minimum = set.verify.suite.as_ref().and_then(|it| it.min_pass_rate);
                (!cases.is_empty()).then(|| Tally::new(minimum))
            })),
            ready: VecDeque::new(),
            parked: BTreeSet::new(),
            paused: BTreeSet::new(),
            asking: BTreeSet::new(),
            given_up_in_a_row: 0,
            has_stopped: false,
        };
        for (index, entry) in run.entries.iter().enumerate() {
            let may_fail_early = spec.trusts_early_failures
                && matches!(entry.subject, Subject::Check(_))
                && spec.before.get(&entry.id) == Some(&Grade::Passed);
            if may_fail_early {
                run.ready.push_back(index);
            } else {
                run.parked.insert(index);
            }
            let standing = run.standing(index);
            if let (Subject::Case(_), Some(tally)) = (entry.subject, &mut run.suites[entry.set]) {
                tally.add(standing);
            }
        }
        run
    }

    /// Call it until it gives `None`, and end each asking with `answered`, `postponed` or `failed`.
    pub fn next(&mut self, now: Timestamp) -> Option<Ask> {
        if self.has_stopped {
            return None;
        }
        let is_early = now < self.spec.settled_at;
        if !is_early {
            // A check that comes back goes ahead of a long suite.
            while let Some(index) = self.parked.pop_last() {
                self.ready.push_front(index);
            }
        }
        let index = match self.paused.first() {
            Some((until, _)) if *until <= now => self.paused.pop_first()?.1,
            _ if self.asking.len() + self.paused.len() >= MAX_AT_ONCE => return None,
            _ => self.ready.pop_front()?,
        };
        self.asking.insert(index);
        let entry = &self.entries[index];
        Some(Ask {
            entry: index,
            set: entry.set,
            subject: entry.subject,
            is_early,
            is_last_attempt: entry.trial.is_at_its_last_attempt(),
        })
    }

    /// When `next` may have more, even if no answer comes.
    pub fn wake_time(&self) -> Option<Timestamp> {
        let settling = self.parked.first().map(|_| self.spec.settled_at);
        let pause = self.paused.first().map(|(until, _)| *until);
        settling.into_iter().chain(pause).min()
    }

    /// Returns whether that gave its check or case a result.
    pub fn answered(&mut self, ask: Ask, graded: Graded) -> bool {
        let index = ask.entry;
        self.asking.remove(&index);
        self.given_up_in_a_row = 0;
        let case = match ask.subject {
            Subject::Check(_) => None,
            Subject::Case(_) => Some(index),
            Subject::LiveCase(_) => Some(index - 1),
        };
        let old = case.map(|case| (case, self.standing(case)));
        let entry = &mut self.entries[index];
        let is_an_early_pass = ask.is_early && graded.grade == Grade::Passed;
        entry.errors = 0;
        entry.trial.take(graded, ask.is_early);
        let Some(result) = entry.trial.result else {
            if is_an_early_pass {
                self.parked.insert(index);
            } else {
                self.ready.push_front(index);
            }
            return false;
        };
        let change = old.map(|(case, old)| (old, self.standing(case)));
        let blames_the_change = match change.zip(self.suites[ask.set].as_mut()) {
            Some(((old, new), tally)) => {
                tally.replace(old, new);
                tally.blames_the_change()
            }
            None => result != Grade::Passed && !self.failed_before(index),
        };
        self.has_stopped |= self.spec.stops_early && blames_the_change;
        true
    }

    /// An early asking has shown nothing, and is repeated at `settled_at`.
    pub fn postponed(&mut self, ask: Ask) {
        self.asking.remove(&ask.entry);
        self.parked.insert(ask.entry);
    }

    /// After an error that may pass. Returns the pause before the next try, or `None` if there is none.
    pub fn failed(&mut self, ask: Ask, now: Timestamp) -> Option<Duration> {
        self.asking.remove(&ask.entry);
        let errors = &mut self.entries[ask.entry].errors;
        *errors += 1;
        let errors = *errors;
        let set = &self.spec.sets[ask.set];
        // A copy is a new app, so it gets the whole timeout to start answering.
        let timeout = set.verify.timeout().unwrap_or(DEFAULT_TIMEOUT);
        let more = match (&set.copy, ask.subject) {
            (None, _) | (_, Subject::LiveCase(_)) => 0,
            _ => (timeout.div_duration_f64(MAX_PAUSE) as usize).min(MANY_ERRORS),
        };
        if self.retries.is_some_and(|retries| errors > retries + more) {
            self.given_up_in_a_row += 1;
            // One case may be at fault by itself, but so many mean an outage.
            self.has_stopped |= self.given_up_in_a_row >= MAX_AT_ONCE;
            return None;
        }
        let pause = match errors {
            ..=MANY_ERRORS => Duration::from_secs(1 << (errors - 1)).min(MAX_PAUSE),
            _ => LONG_PAUSE,
        };
        let until = now.checked_add(pause).unwrap_or(Timestamp::MAX);
        self.paused.insert((until, ask.entry));
        Some(pause)
    }

    pub fn is_waiting_out_an_error(&self) -> bool {
        self.under_way().any(|entry| entry.errors > 0)
    }

    fn under_way(&self) -> impl Iterator<Item = &Entry> {
        let paused = self.paused.iter().map(|(_, index)| index);
        paused.chain(&self.asking).map(|it| &self.entries[*it])
    }

    pub fn is_over(&self) -> bool {
        let is_all_begun = self.ready.is_empty() && self.parked.is_empty();
        let is_needless = |entry: &Entry| {
            entry.errors >= FEW_ERRORS
                && !matches!(entry.subject, Subject::Check(_))
                && self.suites[entry.set].as_ref().is_some_and(Tally::is_sure)
        };
        self.has_stopped || (is_all_begun && self.under_way().all(is_needless))
    }

    /// False where errors have left open what the run was to find out.
    pub fn has_its_verdict(&self) -> bool {
        let is_all_sure = self.checks().all(|(_, it)| it.trial.result.is_some())
            && self.suites.iter().flatten().all(Tally::is_sure);
        is_all_sure || (self.spec.stops_early && self.results().blame_the_change())
    }

    fn checks(&self) -> impl Iterator<Item = (usize, &Entry)> {
        let all = self.entries.iter().enumerate();
        all.take_while(|(_, it)| matches!(it.subject, Subject::Check(_)))
    }

    /// A miss before the change excuses no forbidden answer after it.
    fn failed_before(&self, index: usize) -> bool {
        let entry = &self.entries[index];
        self.spec.before.get(&entry.id) >= entry.trial.result.max(Some(Grade::Missed)).as_ref()
    }

    fn standing(&self, index: usize) -> Standing {
        let entry = &self.entries[index];
        let live = self.entries.get(index + 1);
        let live = live.filter(|it| matches!(it.subject, Subject::LiveCase(_)));
        let before = match (live, self.spec.before.get(&entry.id)) {
            (Some(live), _) => live.trial.result.map_or(Before::Open, Before::Was),
            (None, Some(grade)) => Before::Was(*grade),
            (None, None) => Before::Unknown,
        };
        Standing {
            forbids: entry.forbids,
            now: entry.trial.result,
            before,
        }
    }

    /// For each check and case: its set, whether it has passed, and whether it did before.
    pub fn outcomes(&self) -> impl Iterator<Item = (usize, Subject, Option<bool>, Option<bool>)> {
        self.entries.iter().enumerate().filter_map(|(index, it)| {
            let Standing { now, before, .. } = self.standing(index);
            let before = match before {
                Before::Was(grade) => Some(grade == Grade::Passed),
                Before::Unknown | Before::Open => None,
            };
            let passed = now.map(|grade| grade == Grade::Passed);
            let is_live = matches!(it.subject, Subject::LiveCase(_));
            (!is_live).then_some((it.set, it.subject, passed, before))
        })
    }

    pub fn results(&self) -> RunResults {
        let mut results = RunResults::default();
        let mut ids = BTreeSet::new();
        for (index, entry) in self.entries.iter().enumerate() {
            let (set, trial) = (&self.spec.sets[entry.set], &entry.trial);
            ids.insert(&entry.id);
            let grade = match (entry.subject, trial.result) {
                (Subject::LiveCase(_), _) | (_, None) => continue,
                (_, Some(grade)) => grade,
            };
            // Two that ask and expect the same have one id.
            let worst = results.passes.entry(entry.id.clone()).or_default();
            *worst = grade.max(*worst);
            let passed = grade == Grade::Passed;
            if let Subject::Check(check) = entry.subject {
                results.checks.push(CheckResult {
                    name: set.verify.checks[check].name.clone(),
                    object: Some(set.owner.to_string()),
                    passed,
                    failed_before: !passed && self.failed_before(index),
                    attempts: trial.answers,
                    retried: passed && trial.has_missed,
                    outcome: trial.last.outcome,
                    message: trial.last.message.clone(),
                    excerpt: trial.last.excerpt.clone(),
                });
            }
        }
        results.total = ids.len();
        for (set, tally) in self.spec.sets.iter().zip(&self.suites) {
            results.suites.extend(tally.as_ref().map(|it| SuiteResult {
                object: Some(set.owner.to_string()),
                ..it.result()
            }));
        }
        results
    }
}

fn entries(spec: &RunSpec, cases: &[&[Case]]) -> Vec<Entry> {
    let mut entries = Vec::new();
    let mut add = |set, subject, id, forbids, trial| {
        entries.push(Entry {
            set,
            subject,
            id,
            forbids,
            trial,
            errors: 0,
        })
    };
    for (at, set) in spec.sets.iter().enumerate() {
        for (index, check) in set.verify.checks.iter().enumerate() {
            let trial = Trial::new(check.samples(), Some(set.verify.attempts));
            let (id, forbids) = (check.id(&set.resource), check.expect.forbids());
            add(at, Subject::Check(index), id, forbids, trial);
        }
    }
    for (at, (set, cases)) in spec.sets.iter().zip(cases).enumerate() {
        for (index, case) in cases.iter().enumerate() {
            let live = set.copy.as_ref().map(|_| Subject::LiveCase(index));
            for subject in [Subject::Case(index)].into_iter().chain(live) {
                let trial = Trial::new(case.samples(), None);
                add(at, subject, case.id(&set.resource), case.forbids(), trial);
            }
        }
    }
    entries
}
