//! Where each value of a YAML document stands in its text.

use std::ops::Range;

use libyaml_safer::{Encoding, Event, EventData, MappingStyle, Parser, ScalarStyle, SequenceStyle};

use crate::model::json::{Key, Path};

pub struct Node {
    /// In bytes, without space at its end.
    pub span: Range<usize>,
    /// `None` for a collection or an alias.
    pub style: Option<ScalarStyle>,
    /// Whether it is written with brackets or braces, or inside some.
    pub is_flow: bool,
    pub children: Vec<Child>,
}

pub struct Child {
    pub key: Key,
    /// Where its key begins, or else its value.
    pub start: usize,
    pub node: Node,
}

impl Node {
    /// The text must have passed the manifest reader, which limits its depth.
    pub fn parse(text: &str) -> Option<Self> {
        let mut parser = Parser::new();
        parser.set_encoding(Encoding::Utf8);
        parser.set_input(text.as_bytes());
        let mut events = parser.map_while(Result::ok).skip(2);
        let first = events.next()?;
        Self::read(text, first, &mut events, false)
    }

    fn read(
        text: &str,
        first: Event,
        rest: &mut impl Iterator<Item = Event>,
        is_in_flow: bool,
    ) -> Option<Self> {
        let (start, end) = (
            first.start_mark.index as usize,
            first.end_mark.index as usize,
        );
        let end = start
            + text
                .get(start..end)?
                .trim_end_matches([' ', '\r', '\n'])
                .len();
        let mut node = Self {
            span: start..end,
            style: None,
            is_flow: is_in_flow,
            children: Vec::new(),
        };
        let is_a_map = match first.data {
            EventData::MappingStart { style, .. } => {
                node.is_flow = style == MappingStyle::Flow;
                true
            }
            EventData::SequenceStart { style, .. } => {
                node.is_flow = style == SequenceStyle::Flow;
                false
            }
            EventData::Scalar { style, .. } => {
                return Some(Self {
                    style: Some(style),
                    ..node
                });
            }
            _ => return Some(node),
        };
        loop {
            let mut event = rest.next()?;
            let (start, mut key) = (
                event.start_mark.index as usize,
                Key::Index(node.children.len()),
            );
            match &event.data {
                EventData::MappingEnd | EventData::SequenceEnd => {
                    // The end of a block is marked only at what follows it.
                    node.span.end = match node.children.last() {
                        Some(last) if !node.is_flow => last.node.span.end,
                        _ => event.end_mark.index as usize,
                    };
                    return Some(node);
                }
                EventData::Scalar { value, .. } if is_a_map => {
                    key = Key::Field(value.clone());
                    event = rest.next()?;
                }
                _ if is_a_map => return None,
                _ => {}
            }
            let child = Self::read(text, event, rest, node.is_flow)?;
            node.children.push(Child {
                key,
                start,
                node: child,
            });
        }
    }

    pub fn position(&self, key: &Key) -> Option<usize> {
        self.children.iter().rposition(|it| it.key == *key)
    }

    pub fn find(&self, path: &Path) -> Option<&Self> {
        path.0.iter().try_fold(self, |node, key| {
            Some(&node.children[node.position(key)?].node)
        })
    }
}
