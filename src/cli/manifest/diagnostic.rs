//! Keeps a report short, however many faults the input has.

use std::fmt;

use serde::Serialize;

use super::validate::error;
use crate::model::schema::conform::{self, Class};
use crate::model::text::one_line;

pub const MAX_MESSAGE_BYTES: usize = 2_000;
const MAX_FOR_AN_OBJECT: usize = 50;
const MAX_FOR_THE_INPUT: usize = 1_000;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
}

/// The fields of `deop validate -o json`.
#[derive(Clone, Debug, Serialize)]
pub struct Diagnostic {
    pub severity: Severity,
    pub file: String,
    pub line: Option<usize>,
    /// Kind and name; `None` for a fault of the file.
    pub object: Option<String>,
    pub field: Option<String>,
    pub message: String,
    #[serde(skip)]
    pub folder: Option<Folder>,
}

/// Why a folder gave no file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Folder {
    Empty,
    NotRead,
}

impl Diagnostic {
    pub(super) fn in_file(
        severity: Severity,
        file: &str,
        line: Option<usize>,
        message: impl Into<String>,
    ) -> Self {
        Self {
            severity,
            file: file.into(),
            line,
            object: None,
            field: None,
            message: message.into(),
            folder: None,
        }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let position = self
            .line
            .map_or_else(|| self.file.clone(), |line| format!("{}:{line}", self.file));
        let severity = if self.severity == Severity::Error {
            "error"
        } else {
            "warning"
        };
        let parts = [
            Some(&*position),
            Some(severity),
            self.object.as_deref(),
            self.field.as_deref(),
            Some(&self.message),
        ];
        f.write_str(&one_line(
            &parts.into_iter().flatten().collect::<Vec<_>>().join(": "),
        ))
    }
}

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
