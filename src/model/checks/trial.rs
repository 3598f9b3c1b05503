//! The askings of one check, or of one case on one app, and when they add up to a result.

use super::{Grade, Graded};

#[derive(Clone, Debug, Default)]
pub struct Trial {
    samples: u32,
    /// How many misses fail a check. A case has none: its first answer decides, and further ones only look for what is
    /// forbidden.
    attempts: Option<u32>,
    counted: u32,
    misses: u32,
    pub answers: u32,
    pub has_missed: bool,
    /// The latest answer of a check.
    pub last: Graded,
    pub result: Option<Grade>,
}

impl Trial {
    pub fn new(samples: u32, attempts: Option<u32>) -> Self {
        Self {
            samples,
            attempts,
            ..Self::default()
        }
    }

    pub fn is_at_its_last_attempt(&self) -> bool {
        self.attempts.is_some_and(|most| self.misses + 1 >= most)
    }

    /// An early answer may come from the old settings.
    pub fn take(&mut self, graded: Graded, is_early: bool) {
        self.answers += 1;
        self.has_missed |= graded.grade == Grade::Missed;
        match (graded.grade, self.attempts) {
            (Grade::Forbidden, _) => self.result = Some(Grade::Forbidden),
            // The further answers of a check that fails anyway may still have something forbidden.
            (Grade::Missed, Some(_))
                if self.is_at_its_last_attempt() && (is_early || self.answers >= self.samples) =>
            {
                self.result = Some(Grade::Missed);
            }
            (Grade::Missed, Some(_)) => self.misses += 1,
            // The check starts afresh later, or asking early would make a sound one fail more often.
            (Grade::Passed, _) if is_early => self.misses = 0,
            (grade, _) => {
                self.misses += u32::from(grade == Grade::Missed && self.counted == 0);
                self.counted += 1;
            }
        }
        if self.result.is_none() && self.counted >= self.samples {
            let has_failed = self.misses >= self.attempts.unwrap_or(1);
            self.result = Some(match has_failed {
                true => Grade::Missed,
                false => Grade::Passed,
            });
        }
        if self.attempts.is_some() {
            self.last = graded;
        }
    }
}
