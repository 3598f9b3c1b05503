//! An error or a warning about the input, and the limit on how many are shown.

use std::fmt;

use serde::Serialize;

use crate::model::text::{one_line, shorten};

const MAX_FOR_THE_INPUT: usize = 1_000;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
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
    /// Kind and name; `None` if it is about the file as a whole.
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

impl Severity {
    pub fn in_file(self, file: &str, message: impl Into<String>) -> Diagnostic {
        Diagnostic {
            severity: self,
            file: file.into(),
            line: None,
            object: None,
            field: None,
            message: message.into(),
            folder: None,
        }
    }
}

impl Diagnostic {
    pub fn kind_and_name(&self) -> Option<(&str, &str)> {
        let object = self.object.as_deref()?;
        Some(object.split_once(' ').unwrap_or((object, "")))
    }

    pub fn at_line(mut self, line: usize) -> Self {
        self.line = Some(line);
        self
    }

    pub fn in_object(mut self, kind: &str, name: &str) -> Self {
        self.object = Some(format!("{kind} {}", shorten(name, 253)).trim_end().into());
        self
    }

    pub fn in_field(mut self, field: &str) -> Self {
        self.field = Some(shorten(field, 500));
        self
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        let mut text = format!("{}{line}: {}: ", self.file, self.severity);
        for part in self.object.iter().chain(&self.field) {
            text += &format!("{part}: ");
        }
        f.write_str(&one_line(&(text + &self.message)))
    }
}

/// Keeps the first errors and the first warnings of many objects, and ends with a note for each of the two that had more.
pub fn cut(mut diagnostics: Vec<Diagnostic>) -> Vec<Diagnostic> {
    // Those about whole files are counted apart, so that one is always kept: a plan must know of it.
    let (mut counts, mut omitted) = ([[0; 2]; 2], [0; 2]);
    diagnostics.retain(|diagnostic| {
        let severity = diagnostic.severity as usize;
        let count = &mut counts[severity][usize::from(diagnostic.object.is_some())];
        *count += 1;
        omitted[severity] += usize::from(*count > MAX_FOR_THE_INPUT);
        *count <= MAX_FOR_THE_INPUT
    });
    for severity in [Severity::Error, Severity::Warning] {
        let omitted = omitted[severity as usize];
        if omitted > 0 {
            let message = format!(
                "has {omitted} more {severity}s, which are not shown; fix those above, and run it again"
            );
            diagnostics.push(severity.in_file("the input", message));
        }
    }
    diagnostics
}
