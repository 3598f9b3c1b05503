//! Matches a check's patterns against an answer, away from the threads that reconcile and answer probes.

use std::sync::Arc;

use tokio::sync::Semaphore;

use crate::model::patterns::Pattern;

/// Limits the work for one answer, which is its length in bytes times the steps of all the check's patterns.
const MAX_STEPS: u64 = 100_000_000;

/// The whole process compiles one pattern at a time, which bounds its memory.
static COMPILING: Semaphore = Semaphore::const_new(1);

/// Describes each pattern that doesn't do as `must_match` says, or that is too costly to try.
pub async fn misses(patterns: &[String], must_match: bool, answer: &str) -> Vec<String> {
    let answer = Arc::<str>::from(answer);
    let (mut missed, mut steps) = (Vec::new(), 0);
    for written in patterns {
        let (written, answer) = (written.clone(), answer.clone());
        let permit = COMPILING.acquire().await.expect("it is never closed");
        let task = tokio::task::spawn_blocking(move || {
            let _permit = permit;
            (miss(&written, must_match, &answer, &mut steps), steps)
        });
        let miss;
        (miss, steps) = task.await.expect("matching doesn't panic");
        missed.extend(miss);
    }
    missed
}

fn miss(written: &str, must_match: bool, answer: &str, steps: &mut u64) -> Option<String> {
    let regex = Pattern::new(written).and_then(|pattern| {
        *steps += pattern.cost.steps * answer.len() as u64;
        if *steps > MAX_STEPS {
            return Err(format!(
                "takes the check over the limit of {MAX_STEPS} steps for these {} bytes; write + or * for a count such as {{0,1000}}",
                answer.len()
            ));
        }
        pattern.compile()
    });
    match regex {
        Ok(regex) if regex.is_match(answer) == must_match => None,
        Ok(_) if must_match => Some(format!("doesn't match {written:?}")),
        Ok(_) => Some(format!("matches {written:?}")),
        Err(why) => Some(format!("was not matched, as {written:?} {why}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_long_answer_is_matched_only_by_patterns_that_are_cheap_enough() {
        let patterns = [r"(?i)\bEND$", "absent", "a.{0,1000}end"].map(String::from);
        assert_eq!(
            misses(&patterns, true, "a end").await,
            ["doesn't match \"absent\""]
        );
        assert_eq!(
            misses(&patterns[1..], false, "absent").await,
            ["matches \"absent\""]
        );
        let missed = misses(&patterns, true, &("a ".repeat(100_000) + "end")).await;
        assert_eq!(missed.len(), 2);
        assert!(
            missed[1].contains("over the limit of 100000000 steps"),
            "{missed:?}"
        );
    }
}
