//! A change of one field, as plans and history show it.

use std::time::Duration;

use anstyle::{AnsiColor, Style};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use similar::{ChangeTag, TextDiff};

use crate::diff::Change;

/// Longer values get a line diff.
const SHORT_VALUE: usize = 60;

/// A sign for the margin, and text.
pub type Line = (char, String);

/// It holds no secret.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FieldChange {
    pub path: String,
    pub old: Value,
    pub new: Value,
    pub sensitive: bool,
}

impl FieldChange {
    pub fn of(change: &Change) -> Self {
        let sensitive = change.slot.shape.holds_secret();
        let shown = |value: &Value| {
            if sensitive {
                Value::Null
            } else {
                value.clone()
            }
        };
        Self {
            path: change.slot.path.clone(),
            old: shown(&change.old),
            // A clear stops at a guardrail's floor.
            new: shown(
                if change.new.is_null()
                    && !change.slot.is_extra()
                    && !change.slot.shape.traits.shared
                {
                    &change.sent
                } else {
                    &change.new
                },
            ),
            sensitive,
        }
    }

    pub fn lines(&self) -> Vec<Line> {
        let Self {
            path,
            old,
            new,
            sensitive,
        } = self;
        let (before, after) = (old.to_string(), new.to_string());
        let is_short = |text: &str| text.len() <= SHORT_VALUE && !text.contains("\\n");
        let inline = match (old, new) {
            _ if *sensitive => ('~', "(sensitive)".into()),
            _ if !is_short(&before) || !is_short(&after) => {
                return [(' ', format!("  {path}:"))]
                    .into_iter()
                    .chain(diff(old, new))
                    .collect();
            }
            (Value::Null, _) => ('+', after),
            (_, Value::Null) => ('-', format!("{before} -> (cleared)")),
            _ => ('~', format!("{before} -> {after}")),
        };
        vec![(inline.0, format!("  {path}: {}", inline.1))]
    }
}

fn diff(old: &Value, new: &Value) -> Vec<Line> {
    let [old, new] = [old, new].map(|value| {
        let mut sorted = value.clone();
        sorted.sort_all_objects();
        match sorted {
            Value::Null => String::new(),
            Value::String(text) => text,
            other => crate::manifest::yaml::write(&other),
        }
    });
    let (diff, mut lines) = (
        TextDiff::configure()
            .timeout(Duration::from_secs(1))
            .diff_lines(&old, &new),
        Vec::new(),
    );
    let one_lacks_newline =
        !old.is_empty() && !new.is_empty() && old.ends_with('\n') != new.ends_with('\n');
    for (index, group) in diff.grouped_ops(2).iter().enumerate() {
        lines.extend((index > 0).then(|| (' ', "    ...".into())));
        for change in group
            .iter()
            .flat_map(|operation| diff.iter_changes(operation))
        {
            let sign = match change.tag() {
                ChangeTag::Delete => '-',
                ChangeTag::Insert => '+',
                ChangeTag::Equal => ' ',
            };
            let end = if one_lacks_newline && change.missing_newline() {
                " (no newline at the end)"
            } else {
                ""
            };
            lines.push((
                sign,
                format!("    {}{end}", change.value().trim_end_matches('\n')),
            ));
        }
    }
    lines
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
