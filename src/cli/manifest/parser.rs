//! Builds the value of one YAML document. kubectl's parser is a port of libyaml, so this uses one too.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io::{BufReader, Chain, Read};
use std::sync::LazyLock;

use indexmap::IndexMap;
use libyaml_safer::{Encoding, Event, EventData, MappingStyle, Parser, ScalarStyle, SequenceStyle};
use regex::{Captures, Regex};
use serde_json::{Map, Value};

use super::budget::Size;
use crate::model::text::shorten;
use crate::model::yaml::scalar;

pub const MAX_DEPTH: usize = 100;
/// Later items of a list share its line, which saves most of the memory of a huge one.
const MAX_ITEMS_WITH_LINES: usize = 100_000;

/// Where each key or item below a value starts.
#[derive(Default)]
pub struct Lines(pub IndexMap<String, (usize, Lines)>);

pub struct ParsedDocument {
    pub value: Value,
    pub lines: Lines,
    /// The line and the text of each warning.
    pub warnings: Vec<(usize, String)>,
}

pub struct ParseError {
    pub line: usize,
    pub cause: ParseCause,
}

pub enum ParseCause {
    /// What is wrong, and the fix. It quotes no value, as that could be a Secret's.
    Invalid(String),
    TooManyValues,
    TooDeepOrLong,
}

fn invalid_at(line: usize, message: &str) -> ParseError {
    let cause = ParseCause::Invalid(message.into());
    ParseError { line, cause }
}

pub fn parse(text: &str, limit: Size) -> Result<ParsedDocument, ParseError> {
    // The library panics on a tag that ends at a comma. So a copy is parsed first, in which such a tag is a syntax
    // error and quoted text is still valid.
    static BEFORE_A_COMMA: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"![^\s,]*,").expect("a valid pattern"));
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    let without_tag = |found: &Captures| found[0].replace('!', "@");
    if let Cow::Owned(copy) = BEFORE_A_COMMA.replace_all(text, without_tag) {
        Builder::new(&copy, limit).document()?;
    }
    Builder::new(text, limit).document()
}

struct Builder<'a> {
    text: &'a str,
    events: Parser<BufReader<Chain<&'a [u8], &'a [u8]>>>,
    /// The line of the latest event.
    line: usize,
    limit: Size,
    built: Size,
    /// The size of the copies in `anchors`.
    copied: Size,
    anchors: HashMap<String, Anchor>,
    warnings: Vec<(usize, String)>,
}

struct Anchor {
    value: Value,
    size: Size,
    height: usize,
}

#[derive(Default)]
struct Node {
    value: Value,
    lines: Lines,
    /// How many levels of lists and mappings it has.
    height: usize,
}

impl Node {
    fn with_value(self, value: impl Into<Value>) -> Self {
        let value = value.into();
        Self { value, ..self }
    }
}

/// How deeply a node is nested, and whether it is inside `[...]` or `{...}`.
#[derive(Clone, Copy, Default)]
struct Within {
    depth: usize,
    brackets: bool,
}

impl<'a> Builder<'a> {
    fn new(text: &'a str, limit: Size) -> Self {
        // kubectl adds a missing final newline, which becomes part of a block scalar at the end of a file.
        let is_ended = text.ends_with(['\n', '\r']);
        let end = if is_ended { "" } else { "\n" };
        let mut events = Parser::new();
        events.set_encoding(Encoding::Utf8);
        events.set_input(BufReader::new(text.as_bytes().chain(end.as_bytes())));
        Self {
            text,
            events,
            line: 1,
            limit,
            built: Size::default(),
            copied: Size::default(),
            anchors: HashMap::new(),
            warnings: Vec::new(),
        }
    }

    fn document(mut self) -> Result<ParsedDocument, ParseError> {
        let mut root = None;
        loop {
            let event = self.next()?;
            match event.data {
                EventData::StreamEnd => break,
                EventData::DocumentStart { .. } if root.is_some() => {
                    return Err(self.invalid("a second document starts here; put --- on a line of its own, and end lines with LF or CRLF"));
                }
                EventData::StreamStart { .. }
                | EventData::DocumentStart { .. }
                | EventData::DocumentEnd { .. } => {}
                _ => root = Some(self.node(event, Within::default())?),
            }
        }
        let Node { value, lines, .. } = root.unwrap_or_default();
        Ok(ParsedDocument {
            value,
            lines,
            warnings: self.warnings,
        })
    }

    fn next(&mut self) -> Result<Event, ParseError> {
        let event = self.events.parse();
        let event = event.map_err(|error| syntax_error(&error, self.text))?;
        self.line = event.start_mark.line as usize + 1;
        Ok(event)
    }

    /// `None` at the event that ends a list or a mapping.
    fn next_member(&mut self) -> Result<Option<Event>, ParseError> {
        let is_end = |it: &Event| matches!(it.data, EventData::SequenceEnd | EventData::MappingEnd);
        Ok(Some(self.next()?).filter(|event| !is_end(event)))
    }

    fn error(&self, cause: ParseCause) -> ParseError {
        let line = self.line;
        ParseError { line, cause }
    }

    fn invalid(&self, message: &str) -> ParseError {
        invalid_at(self.line, message)
    }

    /// Checks the limits. Call it before allocating the value.
    fn count(&mut self, size: Size, depth: usize) -> Result<(), ParseError> {
        self.built.values += size.values;
        self.built.bytes += size.bytes;
        if self.built.values > self.limit.values {
            Err(self.error(ParseCause::TooManyValues))
        } else if self.built.bytes > self.limit.bytes || depth > MAX_DEPTH {
            Err(self.error(ParseCause::TooDeepOrLong))
        } else {
            Ok(())
        }
    }

    fn node(&mut self, event: Event, within: Within) -> Result<Node, ParseError> {
        let before = self.built;
        let one = |bytes| Size { values: 1, bytes };
        let inside = |brackets| Within {
            depth: within.depth + 1,
            brackets: within.brackets || brackets,
        };
        let (anchor, node) = match &event.data {
            EventData::Alias { anchor } => return self.alias(anchor, within),
            EventData::Scalar {
                anchor,
                tag,
                value,
                style,
                ..
            } => {
                self.count(one(value.len()), within.depth)?;
                self.refuse_what_kubectl_does(&event, value, *style, within)?;
                let value = self.scalar(value, tag.as_deref(), *style)?;
                (anchor, Node::default().with_value(value))
            }
            EventData::SequenceStart { anchor, style, .. } => {
                self.count(one(0), within.depth + 1)?;
                (anchor, self.list(inside(*style == SequenceStyle::Flow))?)
            }
            EventData::MappingStart { anchor, style, .. } => {
                self.count(one(0), within.depth + 1)?;
                (anchor, self.mapping(inside(*style == MappingStyle::Flow))?)
            }
            _ => return Err(self.invalid("a value is missing; check the brackets on this line")),
        };
        if let Some(name) = anchor {
            self.remember(name, &node, before)?;
        }
        Ok(node)
    }

    fn remember(&mut self, name: &str, node: &Node, before: Size) -> Result<(), ParseError> {
        let size = Size {
            values: self.built.values - before.values,
            bytes: self.built.bytes - before.bytes,
        };
        // Anchors inside anchors are copied again at each level.
        self.copied.values += size.values;
        self.copied.bytes += size.bytes;
        if self.copied.values > self.limit.values || self.copied.bytes > self.limit.bytes {
            return Err(self.error(ParseCause::TooDeepOrLong));
        }
        let anchor = Anchor {
            value: node.value.clone(),
            size,
            height: node.height,
        };
        self.anchors.insert(name.into(), anchor);
        Ok(())
    }

    fn alias(&mut self, name: &str, within: Within) -> Result<Node, ParseError> {
        let Some(&Anchor { size, height, .. }) = self.anchors.get(name) else {
            return Err(
                self.invalid("an alias has no anchor above it; quote text that starts with '*'")
            );
        };
        self.count(size, within.depth + height)?;
        Ok(Node {
            value: self.anchors[name].value.clone(),
            lines: Lines::default(),
            height,
        })
    }

    /// libyaml accepts two forms that kubectl's older port of it refuses.
    fn refuse_what_kubectl_does(
        &self,
        event: &Event,
        value: &str,
        style: ScalarStyle,
        within: Within,
    ) -> Result<(), ParseError> {
        let escapes_a_slash = || {
            let range = event.start_mark.index as usize..event.end_mark.index as usize;
            let written = self.text.get(range).unwrap_or_default();
            written.split(r"\\").any(|part| part.contains(r"\/"))
        };
        match style {
            ScalarStyle::Plain if within.brackets && value.contains('?') => Err(self.invalid(
                "kubectl and Kustomize refuse a '?' inside [...] or {...}; put the text in quotes",
            )),
            ScalarStyle::DoubleQuoted if escapes_a_slash() => {
                Err(self.invalid(r"kubectl and Kustomize refuse the escape \/; write / alone"))
            }
            _ => Ok(()),
        }
    }

    fn scalar(
        &self,
        text: &str,
        tag: Option<&str>,
        style: ScalarStyle,
    ) -> Result<Value, ParseError> {
        match tag {
            Some(tag) => scalar::tagged(tag, text)
                .ok_or_else(|| self.invalid("a value is not what its tag says; remove the tag")),
            None if style == ScalarStyle::Plain => scalar::plain(text).ok_or_else(|| {
                self.invalid("Kubernetes takes no infinity or NaN; put it in quotes if it is text")
            }),
            None => Ok(text.into()),
        }
    }

    fn list(&mut self, within: Within) -> Result<Node, ParseError> {
        let (mut values, mut node) = (Vec::new(), Node::default());
        while let Some(event) = self.next_member()? {
            let (index, line) = (values.len(), self.line);
            let item = self.node(event, within)?;
            if index < MAX_ITEMS_WITH_LINES {
                node.lines.0.insert(index.to_string(), (line, item.lines));
            }
            node.height = node.height.max(item.height);
            values.push(item.value);
        }
        node.height += 1;
        Ok(node.with_value(values))
    }

    fn mapping(&mut self, within: Within) -> Result<Node, ParseError> {
        let (mut map, mut node) = (Map::new(), Node::default());
        while let Some(event) = self.next_member()? {
            let (line, merges) = (self.line, is_merge_key(&event));
            let key = self.node(event, within)?.value;
            let key = self.key(key, line)?;
            let event = self.next()?;
            let is_alias = matches!(event.data, EventData::Alias { .. });
            let member = self.node(event, within)?;
            node.height = node.height.max(member.height);
            if merges {
                merge(&mut map, member.value, is_alias, line)?;
                continue;
            }
            let repeated = node.lines.0.insert(key.clone(), (line, member.lines));
            if repeated.is_some() {
                let key = shorten(&key, 100);
                let warning =
                    format!("{key:?} is given twice and only the last counts; remove one");
                self.warnings.push((line, warning));
            }
            map.insert(key, member.value);
        }
        node.height += 1;
        Ok(node.with_value(map))
    }

    fn key(&mut self, key: Value, line: usize) -> Result<String, ParseError> {
        match key {
            Value::String(key) => Ok(key),
            _ if key.is_i64() || key.is_boolean() => {
                let warning = format!(
                    "kubectl reads this key as {key}, and Kustomize may refuse it; put it in quotes"
                );
                self.warnings.push((line, warning));
                Ok(key.to_string())
            }
            _ if key.is_f64() => {
                // kubectl rounds such a key to 32 bits.
                let key = (key.as_f64().unwrap_or_default() as f32).to_string();
                let warning =
                    "kubectl may respell this key, and Kustomize refuses it; put it in quotes";
                self.warnings.push((line, warning.into()));
                Ok(key)
            }
            _ => {
                let message = "a key is not text; quote it, and any text that starts with '{{'";
                Err(invalid_at(line, message))
            }
        }
    }
}

fn is_merge_key(event: &Event) -> bool {
    match &event.data {
        EventData::Scalar {
            value, tag, style, ..
        } if value == "<<" => tag
            .as_deref()
            .map_or(*style == ScalarStyle::Plain, scalar::is_merge_tag),
        _ => false,
    }
}

/// kubectl applies keys in order, so a merge key overrides the keys above it. The YAML standard says otherwise.
fn merge(
    map: &mut Map<String, Value>,
    from: Value,
    is_alias: bool,
    line: usize,
) -> Result<(), ParseError> {
    let sources = match from {
        Value::Array(sources) if !is_alias => sources,
        one => vec![one],
    };
    for source in sources.into_iter().rev() {
        let Value::Object(source) = source else {
            let message = "'<<' takes mappings only; name each one after it";
            return Err(invalid_at(line, message));
        };
        map.extend(source);
    }
    Ok(())
}

fn syntax_error(error: &libyaml_safer::Error, text: &str) -> ParseError {
    let problem = error.problem();
    let Some(at) = error.problem_mark() else {
        let is_refused = |c: char| {
            (c.is_control() && !"\t\n\r\u{85}".contains(c)) || "\u{fffe}\u{ffff}".contains(c)
        };
        let before = text.split(is_refused).next().unwrap_or_default();
        let message = format!("{problem}; remove the invisible character on this line");
        return invalid_at(before.matches('\n').count() + 1, &message);
    };
    // An unclosed quote or bracket is noticed only later, so the error points at where it opens.
    let is_left_open = at.index as usize >= text.len() || problem.starts_with("could not find");
    let start = error.context_mark().filter(|_| is_left_open).unwrap_or(at);
    let line = (start.line as usize + 1).min(text.lines().count().max(1));
    let split = text.split_at_checked(at.index as usize);
    let (before, after) = split.unwrap_or((text, ""));
    let mut last_lines = before.lines().rev().take(2);
    let separators = ['\u{85}', '\u{2028}', '\u{2029}'];
    let fix = if after.starts_with('\t') {
        "use spaces in place of the tab"
    } else if last_lines.any(|line| line.contains(":\u{a0}")) {
        "use a plain space in place of the no-break space after ':'"
    } else if problem == "found unexpected ':'" {
        "put a space after it, or the text in quotes"
    } else if before.trim_end_matches(' ').ends_with(separators)
        || (is_left_open && before.contains(separators))
    {
        "look for an invisible line separator, such as U+2028, and remove it"
    } else {
        "check the indentation and quotes near this line"
    };
    invalid_at(line, &format!("{problem}; {fix}"))
}
