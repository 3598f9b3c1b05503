//! A change of one field, as plans and history show it.

use anstyle::{AnsiColor, Style};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::line_diff::{diff, hint};
use crate::model::invisible::spelled_out;
use crate::model::text::HIDDEN;
use crate::reconcile::diff::Change;

/// Longer values get a line diff.
const SHORT_VALUE: usize = 60;

/// A line of output: the sign in its margin, and its text.
pub type Line = (char, String);

/// Its values hold no secrets.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FieldChange {
    pub path: String,
    pub old: Value,
    pub new: Value,
    pub sensitive: bool,
}

impl FieldChange {
    pub fn of(change: &Change) -> Self {
        let schema = change.field.schema;
        // A reviewer must see the rest of a list, such as the host that a connector's credentials go to.
        let shows_a_difference = || {
            let is_of_messages = schema.item().is_message();
            is_of_messages && schema.redacted(&change.old) != schema.redacted(&change.new)
        };
        let sensitive = schema.holds_secret() && !shows_a_difference();
        let redacted = |value: &Value| match sensitive {
            true => Value::Null,
            false => schema.redacted(value),
        };
        // A field that is cleared falls to a guardrail's floor, so the value that is sent is the one to show.
        let is_owned_whole = !change.field.is_extra() && schema.rules.merge.members().is_none();
        let new = match &change.new {
            Value::Null if is_owned_whole => &change.sent,
            new => new,
        };
        Self {
            path: change.field.path.clone(),
            old: redacted(&change.old),
            new: redacted(new),
            sensitive,
        }
    }

    /// Invisible characters are spelled out.
    pub fn lines(&self) -> Vec<Line> {
        let spelled = |(sign, text): Line| (sign, spelled_out(&text));
        self.raw_lines().into_iter().map(spelled).collect()
    }

    fn raw_lines(&self) -> Vec<Line> {
        let (path, old, new) = (&self.path, &self.old, &self.new);
        let (before, after) = (old.to_string(), new.to_string());
        let is_short = |text: &str| text.len() <= SHORT_VALUE && !text.contains("\\n");
        let hint = hint(&before, &after);
        let (sign, text) = match (old, new) {
            _ if self.sensitive => ('~', HIDDEN.into()),
            _ if !is_short(&before) || !is_short(&after) => {
                return [vec![(' ', format!("  {path}:"))], diff(old, new)].concat();
            }
            (Value::Null, _) => ('+', after),
            (_, Value::Null) => ('-', format!("{before} -> (cleared)")),
            _ => ('~', format!("{before} -> {after}")),
        };
        let line = (sign, format!("  {path}: {text}"));
        std::iter::once(line).chain(hint).collect()
    }
}

/// The output stream strips the colours where they are not wanted. The text must be safe to show.
pub fn coloured((sign, text): Line) -> String {
    let style = match sign {
        '+' => AnsiColor::Green.on_default(),
        '-' | '!' => AnsiColor::Red.on_default(),
        '~' => AnsiColor::Yellow.on_default(),
        _ => Style::new(),
    };
    format!("{style}{sign} {text}{style:#}\n")
}
