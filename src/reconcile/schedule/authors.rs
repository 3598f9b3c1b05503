//! Who may have caused the drift that is found next, going by the audit log.

use k8s_openapi::jiff::{SignedDuration, Timestamp};

const MAX_AUTHORS: usize = 3;
/// How far Google's clock may be ahead of this one.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_secs(60);

#[derive(Default)]
pub struct Authors {
    settled: Timestamp,
    /// The latest few, each with the time of their last write.
    since: Vec<(String, Timestamp)>,
}

impl Authors {
    /// No change from before this time is left in Google, and none of deop's own writes is later.
    pub fn settle(&mut self, settled: Timestamp) {
        self.settled = settled;
        self.since.retain(|(_, time)| *time > settled);
    }

    /// Takes who wrote and when, if an audit entry says both.
    pub fn add(&mut self, write: Option<(&str, Timestamp)>, now: Timestamp) {
        let Some((author, mut time)) = write.filter(|(_, time)| *time < now + CLOCK_SKEW) else {
            return;
        };
        // A time in whole seconds stands for all of that second.
        if time.subsec_nanosecond() == 0 {
            time += SignedDuration::from_millis(999);
        }
        let time = time.min(now);
        if time > self.settled {
            self.since.retain(|(earlier, _)| earlier != author);
            self.since.push((author.into(), time));
            let excess = self.since.len().saturating_sub(MAX_AUTHORS);
            self.since.drain(..excess);
        }
    }

    pub fn in_words(&self) -> Option<String> {
        let names: Vec<_> = self.since.iter().map(|(author, _)| &**author).collect();
        (!names.is_empty()).then(|| names.join(", "))
    }
}
