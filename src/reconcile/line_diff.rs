//! The lines and words that differ between two long values.

use std::time::Duration;

use serde_json::Value;
use similar::{ChangeTag, DiffOp, TextDiff};

use super::field_diff::Line;
use crate::model::invisible::{hidden_difference, look_alike};

/// In a longer line, the words that changed are marked.
const LONG_LINE: usize = 100;
/// The context around a changed word. Spaces count as words.
const WORDS_AROUND: usize = 14;
const LINES_AROUND: usize = 3;

/// A line that says how two texts differ, where that is hard to see.
pub fn hint(old: &str, new: &str) -> Option<Line> {
    let [old, new] = [old, new].map(|line| line.trim_end_matches('\n'));
    hidden_difference(old, new).map(|difference| (' ', format!("    ({difference})")))
}

pub fn diff(old: &Value, new: &Value) -> Vec<Line> {
    let [old, new] = [old, new].map(|value| {
        let mut sorted = value.clone();
        sorted.sort_all_objects();
        match sorted {
            Value::Null => String::new(),
            Value::String(text) => text,
            other => crate::model::yaml::write(&other),
        }
    });
    let diff = TextDiff::configure()
        .timeout(Duration::from_secs(1))
        .diff_lines(&old, &new);
    let mut lines = Vec::new();
    let one_lacks_newline =
        !old.is_empty() && !new.is_empty() && old.ends_with('\n') != new.ends_with('\n');
    for (index, group) in diff.grouped_ops(2).iter().enumerate() {
        lines.extend((index > 0).then(|| (' ', "    ...".into())));
        for operation in group {
            let changes: Vec<_> = diff.iter_changes(operation).collect();
            let (removed, added) = changes.split_at(operation.old_range().len());
            let pairs = || std::iter::zip(removed, added);
            let marked = pairs().map(|(old, new)| marked_words(old.value(), new.value()));
            if removed.len() == added.len()
                && !one_lacks_newline
                && let Some(marked) = marked.collect::<Option<Vec<_>>>()
            {
                for (text, (old, new)) in marked.into_iter().zip(pairs()) {
                    lines.push(('~', format!("    {text}")));
                    let (old, new) = (old.value(), new.value());
                    lines.extend(hint(old, new).filter(|_| look_alike(old, new)));
                }
                continue;
            }
            let hints = hints(removed, added);
            for change in changes {
                let sign = match change.tag() {
                    ChangeTag::Delete => '-',
                    ChangeTag::Insert => '+',
                    ChangeTag::Equal => ' ',
                };
                let mut text = format!("    {}", change.value().trim_end_matches('\n'));
                if one_lacks_newline && change.missing_newline() {
                    text += " (no newline at the end)";
                }
                lines.push((sign, text));
            }
            lines.extend(hints);
        }
    }
    lines
}

/// Compares each removed line with the added ones near it.
fn hints(removed: &[similar::Change<&str>], added: &[similar::Change<&str>]) -> Vec<Line> {
    let hint_at = |(index, old): (usize, &similar::Change<&str>)| {
        let near = added.iter().take(index + LINES_AROUND + 1);
        let mut near = near.skip(index.saturating_sub(LINES_AROUND));
        near.find_map(|new| hint(old.value(), new.value()))
    };
    removed.iter().enumerate().filter_map(hint_at).collect()
}

/// The changes in a long line, as `[-old-]{+new+}` among a few words. `None` if the lines are better shown whole.
fn marked_words(old: &str, new: &str) -> Option<String> {
    let [old, new] = [old, new].map(|line| line.trim_end_matches('\n'));
    let diff = TextDiff::configure()
        .timeout(Duration::from_millis(100))
        .diff_words(old, new);
    if old.len().max(new.len()) <= LONG_LINE || diff.ratio() < 0.7 {
        return None;
    }
    let groups = diff.grouped_ops(WORDS_AROUND);
    let marked = |operation: &DiffOp| {
        let mut text = String::new();
        let changes: Vec<_> = diff.iter_changes(operation).collect();
        for run in changes.chunk_by(|one, next| one.tag() == next.tag()) {
            let words: String = run.iter().map(|change| change.value()).collect();
            text += &match run[0].tag() {
                ChangeTag::Equal => words,
                ChangeTag::Delete => format!("[-{words}-]"),
                ChangeTag::Insert => format!("{{+{words}+}}"),
            };
        }
        text
    };
    let excerpt = |group: &Vec<DiffOp>| group.iter().map(marked).collect::<String>();
    let excerpts: Vec<_> = groups.iter().map(excerpt).collect();
    let dots = |is_cut| if is_cut { "..." } else { "" };
    let start = dots(groups.first()?.first()?.old_range().start > 0);
    let end = dots(groups.last()?.last()?.old_range().end < diff.ops().last()?.old_range().end);
    Some(format!("{start}{}{end}", excerpts.join(" ... ")))
}
