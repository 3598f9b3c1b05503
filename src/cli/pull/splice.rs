//! Changes one value in YAML text, and leaves every other byte as it is.
//!
//! Each way of writing the value is only a proposal. It counts once the text reads back as the same document with that
//! one change, which also catches a value that an alias repeats.

use std::ops::Range;

use libyaml_safer::ScalarStyle;
use serde_json::{Value, json};

use super::tree::Node;
use crate::cli::manifest::yaml;
use crate::model::json::{Key, Path, entries, items};

/// A part of the text, and what takes its place. Lines end with LF here.
type Proposal = (Range<usize>, String);

/// With no `new`, the value is removed. `None` if no way of writing it reads back right.
pub fn edited(
    file: &str,
    document: usize,
    path: &Path,
    is_inserted: bool,
    new: Option<&Value>,
) -> Option<String> {
    let range = yaml::ranges(file).into_iter().nth(document)?;
    let text = &file[range.clone()];
    let (key, above) = path.0.split_last()?;
    let above = Path(above.to_vec());
    let mut expected = yaml::values(text).pop()?;
    change(&mut expected, path, is_inserted, new)?;

    let root = Node::parse(text)?;
    let (parent, writer) = (
        root.find(&above)?,
        Writer {
            text,
            is_json: root.is_flow,
        },
    );
    let existing = parent
        .position(key)
        .filter(|_| !is_inserted || matches!(key, Key::Field(_)));
    let proposals = match (existing, new) {
        (Some(index), Some(new)) => writer.replace(parent, index, new),
        (Some(index), None) => writer.remove(parent, index),
        (None, Some(new)) => writer.insert(parent, key, new),
        (None, None) => Vec::new(),
    };
    let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let mut texts = proposals.into_iter().map(|(part, new)| {
        [
            &text[..part.start],
            &new.replace('\n', line_end),
            &text[part.end..],
        ]
        .concat()
    });
    let right = texts.find(|it| yaml::values(it) == [expected.clone()])?;
    Some([&file[..range.start], &right, &file[range.end..]].concat())
}

/// The same change, of a value in memory.
pub fn change(root: &mut Value, path: &Path, is_inserted: bool, new: Option<&Value>) -> Option<()> {
    let (key, above) = path.0.split_last()?;
    match (Path(above.to_vec()).find_mut(root)?, key, new.cloned()) {
        (Value::Object(map), Key::Field(name), Some(new)) => drop(map.insert(name.clone(), new)),
        (Value::Object(map), Key::Field(name), None) => drop(map.shift_remove(name)),
        (Value::Array(list), Key::Index(at), Some(new)) if is_inserted && *at <= list.len() => {
            list.insert(*at, new)
        }
        (Value::Array(list), Key::Index(at), Some(new)) => *list.get_mut(*at)? = new,
        (Value::Array(list), Key::Index(at), None) if *at < list.len() => drop(list.remove(*at)),
        _ => return None,
    }
    Some(())
}

struct Writer<'a> {
    text: &'a str,
    is_json: bool,
}

fn indented(text: &str, columns: usize) -> String {
    let line = |line: &str| {
        if line.is_empty() {
            String::new()
        } else {
            format!("{:columns$}{line}", "")
        }
    };
    Vec::from_iter(text.split('\n').map(line)).join("\n")
}

impl Writer<'_> {
    fn line_start(&self, at: usize) -> usize {
        self.text[..at].rfind('\n').map_or(0, |it| it + 1)
    }

    fn line_end(&self, at: usize) -> usize {
        self.text[at..]
            .find(['\r', '\n'])
            .map_or(self.text.len(), |it| at + it)
    }

    fn next_line(&self, at: usize) -> usize {
        self.text[at..]
            .find('\n')
            .map_or(self.text.len(), |it| at + it + 1)
    }

    /// Where a child of a block begins: at its key, or at its dash.
    fn entry_start(&self, parent: &Node, index: usize) -> usize {
        let child = &parent.children[index];
        match child.key {
            Key::Index(_) if !parent.is_flow => {
                self.text[..child.start].rfind('-').unwrap_or(child.start)
            }
            _ => child.start,
        }
    }

    fn column(&self, at: usize) -> usize {
        at - self.line_start(at)
    }

    /// On one line, with quotes only where they may be needed.
    fn inline(&self, value: &Value) -> String {
        let is_plain = |text: &str| {
            crate::model::yaml::scalar::plain(text).is_some_and(|it| it.is_string())
                && text.starts_with(char::is_alphanumeric)
                && text.trim_end() == text
                && text
                    .chars()
                    .all(|c| c.is_alphanumeric() || " ._/@-".contains(c))
        };
        match value {
            Value::String(text) if !self.is_json && is_plain(text) => text.clone(),
            Value::Array(_) => format!(
                "[{}]",
                Vec::from_iter(items(value).iter().map(|it| self.inline(it))).join(", ")
            ),
            Value::Object(_) => {
                let pairs = entries(value)
                    .map(|(key, it)| format!("{}: {}", self.inline(&json!(key)), self.inline(it)));
                format!("{{{}}}", Vec::from_iter(pairs).join(", "))
            }
            _ => quoted(value),
        }
    }

    /// The ways to write a value, with that of `like` first. `indent` is that of a block's lines.
    fn forms(
        &self,
        value: &Value,
        like: Option<&Node>,
        is_flow: bool,
        indent: usize,
    ) -> Vec<String> {
        let mut forms = Vec::new();
        if let (Some(text), false) = (value.as_str(), self.is_json) {
            let style = like.and_then(|it| it.style);
            let is_a_block = matches!(style, Some(ScalarStyle::Literal | ScalarStyle::Folded));
            let old = like
                .filter(|_| is_a_block)
                .map_or("", |it| &self.text[it.span.clone()]);
            let (header, old_lines) = old.split_once('\n').unwrap_or_default();
            let comment = header
                .trim_start_matches(['|', '>', '+', '-'])
                .trim_start_matches(char::is_numeric)
                .trim_end();
            let first_line = old_lines.lines().find(|it| !it.trim().is_empty());
            let indent =
                first_line.map_or(indent, |it| it.len() - it.trim_start_matches(' ').len());
            let block = |sign: char, body: &str| {
                let chomp = if text.ends_with('\n') { "" } else { "-" };
                format!("{sign}{chomp}{comment}\n{}", indented(body, indent))
            };
            let body = text.strip_suffix('\n').unwrap_or(text);
            match style {
                Some(ScalarStyle::Plain) if !text.contains('\n') && !text.is_empty() => {
                    forms.push(text.into())
                }
                Some(ScalarStyle::SingleQuoted) => {
                    forms.push(format!("'{}'", text.replace('\'', "''")))
                }
                Some(ScalarStyle::DoubleQuoted) => forms.push(quoted(value)),
                Some(ScalarStyle::Folded) => forms.push(block('>', &body.replace('\n', "\n\n"))),
                _ => {}
            }
            if !is_flow && (is_a_block || text.contains('\n')) {
                forms.push(block('|', body));
            }
        }
        forms.push(self.inline(value));
        forms
    }

    fn replace(&self, parent: &Node, index: usize, new: &Value) -> Vec<Proposal> {
        let node = &parent.children[index].node;
        let indent = self.column(self.entry_start(parent, index)) + 2;
        let forms = self
            .forms(new, Some(node), parent.is_flow, indent)
            .into_iter();
        // A block, or nothing at all, follows its key's colon with no space.
        let space = if node.span.is_empty() { " " } else { "" };
        let mut proposals =
            Vec::from_iter(forms.map(|it| (node.span.clone(), format!("{space}{it}"))));
        if !node.is_flow && !node.children.is_empty() {
            let after_key = self.text[..node.span.start].trim_end().len();
            proposals.insert(
                0,
                (after_key..node.span.end, format!(" {}", self.inline(new))),
            );
        }
        proposals
    }

    fn remove(&self, parent: &Node, index: usize) -> Vec<Proposal> {
        let (child, count) = (&parent.children[index], parent.children.len());
        let (start, end) = (self.entry_start(parent, index), child.node.span.end);
        let empty = if matches!(child.key, Key::Index(_)) {
            "[]"
        } else {
            "{}"
        };
        let up_to_next = (index + 1 < count)
            .then(|| (start..self.entry_start(parent, index + 1), String::new()));
        let whole_lines = (self.line_start(start)..self.next_line(end), String::new());
        match (parent.is_flow, count) {
            (true, 1) => vec![(parent.span.clone(), empty.into())],
            (true, _) => {
                vec![up_to_next.unwrap_or_else(|| {
                    (parent.children[index - 1].node.span.end..end, String::new())
                })]
            }
            (false, 1) => vec![
                (
                    self.text[..start].trim_end().len()..end,
                    format!(" {empty}"),
                ),
                (start..end, format!("  {empty}")),
            ],
            // The first key of an item shares its line with the dash.
            (false, _) => [whole_lines].into_iter().chain(up_to_next).collect(),
        }
    }

    fn insert(&self, parent: &Node, key: &Key, new: &Value) -> Vec<Proposal> {
        let count = parent.children.len();
        let (index, label) = match key {
            Key::Index(index) => (*index, String::new()),
            Key::Field(name) => (count, format!("{}: ", self.inline(&json!(name)))),
        };
        let Some(neighbour) = parent.children.get(index.min(count).saturating_sub(1)) else {
            let inside = parent.span.start + 1;
            return vec![(inside..inside, label + &self.inline(new))];
        };
        let like = Some(&neighbour.node).filter(|_| label.is_empty());
        let first = self.entry_start(parent, 0);
        let column = self.column(first);
        let mut forms = self.forms(new, like, parent.is_flow, column + 2);
        if !parent.is_flow && new.is_object() && like.is_some_and(|it| !it.is_flow) {
            let block = indented(crate::model::yaml::write(new).trim_end(), column + 2);
            forms.insert(0, block.trim_start().into());
        }
        let end = neighbour.node.span.end;
        let place = |form: String| match (parent.is_flow, index) {
            (true, 0) => (first..first, format!("{form}, ")),
            (true, _) => (end..end, format!(", {label}{form}")),
            (false, 0) => (first..first, format!("- {form}\n{:column$}", "")),
            (false, _) => {
                let lead = if label.is_empty() { "- " } else { &label };
                (
                    self.line_end(end)..self.line_end(end),
                    format!("\n{:column$}{lead}{form}", ""),
                )
            }
        };
        forms.into_iter().map(place).collect()
    }
}

/// As JSON, which YAML reads too, with the characters escaped that YAML would not take as they are.
fn quoted(value: &Value) -> String {
    let escape = |c: char| match c {
        '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
            format!("\\u{:04x}", u32::from(c))
        }
        _ => c.into(),
    };
    value.to_string().chars().map(escape).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::testing::seeded;

    #[test]
    fn only_the_value_changes_and_it_keeps_its_style() {
        let (set, insert) = (false, true);
        for (before, path, is_inserted, new, after) in [
            (
                "a: old # why\nb: 1\n",
                "a",
                set,
                json!("new one"),
                "a: new one # why\nb: 1\n",
            ),
            ("a: old\n", "a", set, json!("no"), "a: \"no\"\n"),
            ("é: 'old'\n", "é", set, json!("it's"), "é: 'it''s'\n"),
            ("a: \"old\"\n", "a", set, json!("x\ny"), "a: \"x\\ny\"\n"),
            (
                "a: old\r\nb: 1\r\n",
                "a",
                set,
                json!("x\ny"),
                "a: |-\r\n  x\r\n  y\r\nb: 1\r\n",
            ),
            (
                "a: | # why\n    x\n\n# b\nb: 1\n",
                "a",
                set,
                json!("y\n\nz\n"),
                "a: | # why\n    y\n\n    z\n\n# b\nb: 1\n",
            ),
            ("a: >-\n  x\n  y\n", "a", set, json!("z"), "a: >-\n  z\n"),
            ("{\"a\": \"x\"}", "a", set, json!("y"), "{\"a\": \"y\"}"),
            (
                "a: [x, 'y']\n",
                "a[2]",
                insert,
                json!("z"),
                "a: [x, 'y', 'z']\n",
            ),
            (
                "a: []\n",
                "a[0]",
                insert,
                json!({"p": "q"}),
                "a: [{p: q}]\n",
            ),
            (
                "a:\n- {p: x} # why\nb: 1\n",
                "a[1]",
                insert,
                json!({"p": "y"}),
                "a:\n- {p: x} # why\n- {p: \"y\"}\nb: 1\n",
            ),
            (
                "a:\n  - p: x\n",
                "a[0]",
                insert,
                json!({"p": "w", "q": 1}),
                "a:\n  - p: w\n    q: 1\n  - p: x\n",
            ),
            (
                "a:\n  - p: x\n",
                "a[0].q",
                insert,
                json!(true),
                "a:\n  - p: x\n    q: true\n",
            ),
            (
                "a:\n  - x\n  # why\n  - z\n",
                "a[0]",
                set,
                Value::Null,
                "a:\n  # why\n  - z\n",
            ),
            (
                "a:\n  - p: x\n    q: 1\n",
                "a[0].p",
                set,
                Value::Null,
                "a:\n  - q: 1\n",
            ),
            (
                "a:\n  p: x\nb: 1\n",
                "a.p",
                set,
                Value::Null,
                "a: {}\nb: 1\n",
            ),
            ("a: {p: x, q: 1}\n", "a.q", set, Value::Null, "a: {p: x}\n"),
            ("a:\n- x\nb: 1\n", "a", set, json!([]), "a: []\nb: 1\n"),
        ] {
            let new = Some(&new).filter(|it| !it.is_null());
            let edited = edited(before, 0, &Path::parse(path), is_inserted, new);
            assert_eq!(edited.as_deref(), Some(after), "{before:?}");
        }
    }

    #[test]
    fn a_value_that_an_alias_repeats_is_left_alone() {
        let text = "a: 1\n---\na: &same {p: x}\nb: *same\n";
        assert_eq!(
            edited(text, 1, &Path::parse("a.p"), false, Some(&json!("y"))),
            None
        );
    }

    proptest! {
        #![proptest_config(seeded(200))]
        #[test]
        fn any_text_can_be_written_in_any_style(text in "[ -~\n\r\t\u{85}\u{2028}é]{0,12}") {
            for old in ["x", "'x'", "\"x\"", "|\n  x", ">-\n  x"] {
                let before = format!("# first\na: {old}\nb: 1 # last\n");
                let after = edited(&before, 0, &Path::parse("a"), false, Some(&json!(text))).unwrap();
                prop_assert!(after.starts_with("# first\na: ") && after.ends_with("\nb: 1 # last\n"));
            }
        }
    }
}
