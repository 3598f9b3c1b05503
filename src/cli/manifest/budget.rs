//! Limits the size of all the input files together, since they are all in memory at once.

use serde_json::Value;

use crate::model::count::MAX_VALUES;
use crate::model::json::{entries, items, text};

/// How much YAML aliases may add to the input, on top of what each document's length allows.
pub const ALIAS_VALUES: usize = 250_000;
pub const ALIAS_BYTES: usize = 32 << 20;
const BYTES_PER_BYTE: usize = 4;

pub struct Budget {
    /// How many more keys and values may be read; `None` once a document has exceeded that.
    values: Option<usize>,
    for_aliases: Size,
}

#[derive(Clone, Copy, Default)]
pub struct Size {
    /// Keys count as values.
    pub values: usize,
    pub bytes: usize,
}

impl Size {
    fn add(&mut self, value: &Value) {
        self.values += 1;
        self.bytes += text(value).len();
        items(value).iter().for_each(|item| self.add(item));
        for (key, member) in entries(value) {
            self.values += 1;
            self.bytes += key.len();
            self.add(member);
        }
    }
}

impl Default for Budget {
    fn default() -> Self {
        Self {
            values: Some(MAX_VALUES),
            for_aliases: Size {
                values: ALIAS_VALUES,
                bytes: ALIAS_BYTES,
            },
        }
    }
}

impl Budget {
    pub fn is_spent(&self) -> bool {
        self.values.is_none()
    }

    pub fn values(&self) -> usize {
        self.values.unwrap_or(0)
    }

    /// The most that a YAML document of this length may hold, with its aliases expanded.
    pub fn for_yaml(&self, length: usize) -> Size {
        Size {
            values: self.values().min(self.for_aliases.values + length + 1),
            bytes: self.for_aliases.bytes + BYTES_PER_BYTE * length,
        }
    }

    pub fn spend(&mut self, value: &Value, length: usize) {
        let mut size = Size::default();
        size.add(value);
        self.values = Some(self.values().saturating_sub(size.values));
        let added_values = size.values.saturating_sub(length);
        let added_bytes = size.bytes.saturating_sub(BYTES_PER_BYTE * length);
        self.for_aliases.values = self.for_aliases.values.saturating_sub(added_values);
        self.for_aliases.bytes = self.for_aliases.bytes.saturating_sub(added_bytes);
    }

    /// For a document that failed after an unknown amount of alias expansion. Halving bounds the total work of all such
    /// documents.
    pub fn spend_on_broken_aliases(&mut self) {
        self.for_aliases.values /= 2;
        self.for_aliases.bytes /= 2;
    }

    /// Ends the reading, and returns the error for the document that went over the limit.
    pub fn exceed(&mut self) -> String {
        self.values = None;
        format!(
            "takes the input over the limit of {MAX_VALUES} keys and values, so the rest was not read; give it in parts"
        )
    }
}
