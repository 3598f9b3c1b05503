//! Keeps a report short, however many faults the input has.

use super::validate::error;
use super::{Diagnostic, Severity};
use crate::model::schema::conform::{self, Class};

pub const MAX_MESSAGE_BYTES: usize = 2_000;
const MAX_FOR_AN_OBJECT: usize = 50;
const MAX_FOR_THE_INPUT: usize = 1_000;

/// Keeps the first errors and the first warnings, and returns a note for each of the two that had more.
pub fn cut_those_of_an_object(
    diagnostics: &mut Vec<conform::Diagnostic>,
) -> Vec<conform::Diagnostic> {
    let mut counts = [0; 2];
    diagnostics.retain(|diagnostic| {
        let count = &mut counts[usize::from(diagnostic.class == Class::Warning)];
        *count += 1;
        *count <= MAX_FOR_AN_OBJECT
    });
    let classes = [(Class::Invalid, "errors"), (Class::Warning, "warnings")];
    let cut = classes
        .into_iter()
        .zip(counts)
        .filter(|(_, count)| *count > MAX_FOR_AN_OBJECT);
    cut.map(|((class, name), _)| {
        let message = format!("has more {name} than the {MAX_FOR_AN_OBJECT} that are shown; fix these, and run it again");
        error(class, "spec", message)
    })
    .collect()
}

/// Keeps the first errors and the first warnings of many objects, and ends with a note for each of the two that had more.
pub fn cut(mut diagnostics: Vec<Diagnostic>) -> Vec<Diagnostic> {
    // The faults of files have room of their own, since a plan must know that there is one.
    let (mut counts, mut omitted) = ([[0; 2]; 2], [0; 2]);
    diagnostics.retain(|diagnostic| {
        let severity = diagnostic.severity as usize;
        let count = &mut counts[severity][usize::from(diagnostic.object.is_some())];
        *count += 1;
        omitted[severity] += usize::from(*count > MAX_FOR_THE_INPUT);
        *count <= MAX_FOR_THE_INPUT
    });
    for (severity, name) in [(Severity::Error, "errors"), (Severity::Warning, "warnings")] {
        let omitted = omitted[severity as usize];
        if omitted > 0 {
            let message = format!(
                "has {omitted} more {name}, which are not shown; fix those above, and run it again"
            );
            diagnostics.push(Diagnostic::in_file(severity, "the input", None, message));
        }
    }
    diagnostics
}
