//! Shows how far a plan has got, on standard error.

use std::cell::Cell;
use std::time::Instant;

pub struct ProgressLog {
    pub bar: indicatif::ProgressBar,
    last_line: Cell<Instant>,
}

impl ProgressLog {
    pub fn new(steps: usize) -> Self {
        Self {
            bar: indicatif::ProgressBar::new(steps as u64),
            last_line: Cell::new(Instant::now()),
        }
    }

    pub fn tick(&self) {
        self.bar.inc(1);
        // A CI log is no terminal, and gets a line now and then in place of the bar.
        if self.bar.is_hidden() && self.last_line.get().elapsed().as_secs() >= 5 {
            let (step, steps) = (self.bar.position(), self.bar.length().unwrap_or_default());
            eprintln!("planning: step {step} of {steps}");
            self.last_line.set(Instant::now());
        }
    }
}
