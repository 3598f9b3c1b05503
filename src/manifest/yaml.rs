//! YAML and JSON as kubectl reads them, with the line of each field; and YAML as deop writes it.

use std::cell::OnceCell;
use std::fmt;

use indexmap::IndexMap;
use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess};
use serde_json::Value;
use serde_saphyr::{DuplicateKeyPolicy, MergeKeyPolicy, Spanned};

use super::allowance::{ALIAS_BYTES, ALIAS_VALUES, Allowance, Size};
use super::count_values;
use crate::json::{Key, Path};

const MAX_DEPTH: usize = 100;
/// Later items of a list share its line, which saves most of the memory of a huge one.
const MAX_ITEMS_WITH_LINES: usize = 100_000;

pub struct Document<'a> {
    pub value: Value,
    /// Keys given twice in one mapping, with the line of the later one, which wins.
    pub repeated: Vec<(String, usize)>,
    text: &'a str,
    lines_before: usize,
    lines: OnceCell<Lines>,
}

pub struct Unreadable {
    pub line: usize,
    pub message: String,
}

/// Where each key or item below a value starts.
#[derive(Default)]
struct Lines(IndexMap<String, (usize, Lines)>);

impl Document<'_> {
    /// The line of a field, or of the nearest thing around it that is written down.
    pub fn line(&self, path: &Path) -> usize {
        let mut lines = self.lines.get_or_init(|| {
            parse(self.text, Allowance::default().for_yaml(self.text.len()))
                .map(|node| node.lines)
                .unwrap_or_default()
        });
        let mut line = lines.0.first().map_or(1, |(_, (line, _))| *line);
        for key in &path.0 {
            let found = match key {
                Key::Field(name) => lines.0.get(name),
                Key::Index(index) => lines.0.get(&index.to_string()),
            };
            let Some((at, below)) = found else { break };
            (line, lines) = (*at, below);
        }
        self.lines_before + line
    }

    /// As `line`, but JSON is not parsed again for it: the document's first line then stands in.
    pub fn cheap_line(&self, path: &Path) -> usize {
        let blank = self.text.len() - self.text.trim_start().len();
        if self.lines.get().is_some() {
            self.line(path)
        } else {
            self.lines_before + 1 + self.text[..blank].matches('\n').count()
        }
    }
}

/// Each document stands alone, so a broken one hides no other. They end once the allowance is spent.
pub fn documents<'a>(
    text: &'a str,
    allowance: &mut Allowance,
) -> impl Iterator<Item = Result<Document<'a>, Unreadable>> {
    let json = json_values(text);
    let is_json = json.is_some();
    let (mut counted, mut lines_before) = (0, 0);
    json.unwrap_or_else(|| yaml_documents(text))
        .into_iter()
        .map_while(move |range| {
            if allowance.is_spent() {
                return None;
            }
            lines_before += text[counted..range.start].matches('\n').count();
            counted = range.start;
            let mut document = Document {
                value: Value::Null,
                repeated: Vec::new(),
                text: &text[range],
                lines_before,
                lines: OnceCell::new(),
            };
            let read = if is_json {
                document.read_json(allowance)
            } else {
                document.read_yaml(allowance)
            };
            Some(read.map(|()| {
                allowance.spend(&document.value, document.text.len());
                document
            }))
        })
}

impl Document<'_> {
    fn too_large(&self, allowance: &mut Allowance) -> Unreadable {
        Unreadable {
            line: self.cheap_line(&Path::default()),
            message: allowance.exceed(),
        }
    }

    fn read_json(&mut self, allowance: &mut Allowance) -> Result<(), Unreadable> {
        let lines_before = self.lines_before;
        let refused = |error: serde_json::Error| Unreadable {
            line: lines_before + error.line(),
            message: error.to_string(),
        };
        if count_values(self.text).map_err(refused)? > allowance.values() {
            return Err(self.too_large(allowance));
        }
        self.value = serde_json::from_str(self.text).map_err(refused)?;
        Ok(())
    }

    fn read_yaml(&mut self, allowance: &mut Allowance) -> Result<(), Unreadable> {
        let limit = allowance.for_yaml(self.text.len());
        let node = parse(self.text, limit).map_err(|error| {
            if limit.values == allowance.values() && error.to_string().contains("Nodes") {
                return self.too_large(allowance);
            }
            if self.text.contains('&') && self.text.contains('*') {
                allowance.spend_on_broken_aliases();
            }
            explain(&error, self.lines_before)
        })?;
        self.repeated = node
            .repeated
            .into_iter()
            .map(|(key, line)| (key, self.lines_before + line))
            .collect();
        (self.value, self.lines) = (node.value, node.lines.into());
        Ok(())
    }
}

/// kubectl takes JSON objects one after another, which is not YAML.
fn json_values(text: &str) -> Option<Vec<std::ops::Range<usize>>> {
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<de::IgnoredAny>();
    let mut ranges = Vec::new();
    while text[stream.byte_offset()..].trim_start().starts_with('{') {
        let start = stream.byte_offset();
        stream.next()?.ok()?;
        ranges.push(start..stream.byte_offset());
    }
    text[stream.byte_offset()..]
        .trim()
        .is_empty()
        .then_some(ranges)
}

fn yaml_documents(text: &str) -> Vec<std::ops::Range<usize>> {
    let (mut ranges, mut start, mut offset) = (Vec::new(), 0, 0);
    for line in text.split_inclusive(['\n', '\r']) {
        if line
            .strip_prefix("---")
            .map(str::trim)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('#'))
        {
            ranges.push(start..offset);
            start = offset + line.len();
        }
        offset += line.len();
    }
    ranges.push(start..offset);
    ranges
}

fn parse(text: &str, limit: Size) -> Result<Node, Box<serde_saphyr::Error>> {
    let (nodes, bytes) = (limit.values, limit.bytes);
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_nodes: nodes,
            max_events: 2 * nodes + 8,
            max_aliases: nodes,
            max_anchors: nodes,
            max_merge_keys: nodes,
            max_recorded_anchor_events: 2 * nodes,
            max_total_scalar_bytes: bytes,
            max_recorded_anchor_bytes: bytes,
            max_total_comment_bytes: bytes,
            max_buffered_comment_events: nodes,
            enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: 2 * nodes },
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        merge_keys: MergeKeyPolicy::AsOrdinary,
        legacy_octal_numbers: true,
        emit_comments: false,
        // A snippet could show a Secret's value.
        with_snippet: false,
    };
    serde_saphyr::from_str_with_options(text, options).map_err(Box::new)
}

fn explain(error: &serde_saphyr::Error, lines_before: usize) -> Unreadable {
    let words = error.to_string();
    let cause = words.split(" at line ").next().unwrap_or_default();
    let message = if ["budget", "limit"].iter().any(|word| cause.contains(word)) {
        format!(
            "is over a limit of {MAX_DEPTH} levels of nesting, or of {ALIAS_VALUES} values and {} MiB added by aliases in the whole input ({cause}); flatten or split it",
            ALIAS_BYTES >> 20
        )
    } else {
        format!("is not valid YAML: {cause}; check the indentation and quotes near this line")
    };
    Unreadable {
        line: lines_before
            + error
                .location()
                .map_or(1, |location| location.line() as usize),
        message,
    }
}

#[derive(Default)]
struct Node {
    value: Value,
    lines: Lines,
    repeated: Vec<(String, usize)>,
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NodeVisitor)
    }
}

struct NodeVisitor;

macro_rules! scalars {
    ($($method:ident: $type:ty),+) => {$(
        fn $method<E>(self, value: $type) -> Result<Node, E> {
            Ok(Node { value: value.into(), ..Node::default() })
        }
    )+};
}

impl<'de> de::Visitor<'de> for NodeVisitor {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a YAML value")
    }

    scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Node, E> {
        Ok(Node::default())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Node, A::Error> {
        let (mut node, mut values) = (Node::default(), Vec::new());
        while let Some(Spanned::<Node> {
            value: item,
            referenced,
            ..
        }) = items.next_element()?
        {
            if values.len() < MAX_ITEMS_WITH_LINES {
                node.lines.0.insert(
                    values.len().to_string(),
                    (referenced.line() as usize, item.lines),
                );
            }
            node.repeated.extend(item.repeated);
            values.push(item.value);
        }
        Ok(Node {
            value: values.into(),
            ..node
        })
    }

    /// kubectl applies keys in order, so a merge key overrides the keys above it. The YAML standard says otherwise.
    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Node, A::Error> {
        let (mut node, mut map) = (Node::default(), serde_json::Map::new());
        while let Some((key, member)) = entries.next_entry::<Spanned<Value>, Node>()? {
            let line = key.referenced.line() as usize;
            let key = key
                .value
                .as_str()
                .map_or_else(|| key.value.to_string(), String::from);
            node.repeated.extend(member.repeated);
            if key != "<<" {
                if node
                    .lines
                    .0
                    .insert(key.clone(), (line, member.lines))
                    .is_some()
                {
                    node.repeated.push((key.clone(), line));
                }
                map.insert(key, member.value);
                continue;
            }
            let sources = if let Value::Array(sources) = member.value {
                sources
            } else {
                vec![member.value]
            };
            for source in sources.into_iter().rev() {
                let Value::Object(source) = source else {
                    return Err(de::Error::custom("'<<' takes mappings only"));
                };
                map.extend(source);
            }
        }
        Ok(Node {
            value: map.into(),
            ..node
        })
    }
}

/// Text of several lines becomes a block.
pub fn write(value: &Value) -> String {
    let options = serde_saphyr::ser_options! { prefer_block_scalars: true, min_fold_chars: usize::MAX, folded_wrap_chars: usize::MAX, compact_list_indent: false };
    serde_saphyr::to_string_with_options(value, options).expect("JSON values are YAML values")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::seeded;
    use proptest::prelude::*;
    use serde_json::json;

    fn read(text: &str) -> Vec<Result<Value, String>> {
        documents(text, &mut Allowance::default())
            .map(|document| {
                document
                    .map(|document| document.value)
                    .map_err(|error| error.message)
            })
            .collect()
    }

    #[test]
    fn fields_have_their_lines_across_documents() {
        for text in [
            "# none\n---\na: 1\n--- # next\nb:\n- x\n- c: 2\n",
            "{\"a\":\n1}\n\n\n{\"b\":\n[\"x\",\n{\"c\": 2}]}",
        ] {
            let last = documents(text, &mut Allowance::default())
                .last()
                .unwrap()
                .ok()
                .unwrap();
            assert_eq!(
                (
                    last.line(&Path::parse("b[1].c")),
                    last.line(&Path::parse("b.absent"))
                ),
                (7, 5),
                "{text}"
            );
        }
    }

    #[test]
    fn bombs_and_deep_nesting_are_refused_by_name() {
        let level = |n: usize| {
            format!(
                "a{n}: &a{n} [{}]\n",
                vec![format!("*a{}", n - 1); 9].join(",")
            )
        };
        let laughs = "a0: &a0 [x]\n".to_owned() + &(1..12).map(level).collect::<String>();
        let long_text = format!(
            "a: &a {}\nb: [{}]",
            "x".repeat(1 << 20),
            vec!["*a"; 5000].join(",")
        );
        for text in [
            laughs,
            long_text,
            "[".repeat(100_000),
            format!("{}1{}", "{\"a\":".repeat(5000), "}".repeat(5000)),
        ] {
            let error = read(&text).remove(0).unwrap_err();
            assert!(error.contains("limit"), "{error}");
        }
    }

    proptest! {
        #![proptest_config(seeded(2000))]

        #[test]
        fn what_is_written_reads_back(text in r##"(no|y|On|null|~|0x1|1e3|007|<<|---|\.\.\.|[ \t\n\r:#'"\\|>&*!%@`\-\u{85}\u{2028}\u{feff}\x00\x1b]|[a-c]|.){0,7}"##) {
            let value = json!({"a": {"b": text, "c": [text, {"d": text}]}, "z": text});
            let written = write(&value);
            prop_assert_eq!(read(&written), [Ok(value)], "{}", written);
        }
    }
}
