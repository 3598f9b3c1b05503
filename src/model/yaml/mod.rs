//! YAML as deop writes it, which kubectl reads back unchanged.

pub mod scalar;

use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_saphyr::DoubleQuoted;

/// Text of several lines becomes a block.
pub fn write(value: &Value) -> String {
    let options = serde_saphyr::ser_options! { prefer_block_scalars: true, min_fold_chars: usize::MAX, folded_wrap_chars: usize::MAX, compact_list_indent: false };
    serde_saphyr::to_string_with_options(&ForKubectl(value), options)
        .expect("JSON values are YAML values")
}

/// Quotes the text that is safe without quotes in YAML 1.2, but not for kubectl.
struct ForKubectl<T>(T);

impl Serialize for ForKubectl<&Value> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::String(text) => ForKubectl(text.as_str()).serialize(serializer),
            Value::Array(items) => serializer.collect_seq(items.iter().map(ForKubectl)),
            Value::Object(map) => serializer.collect_map(
                map.iter()
                    .map(|(key, value)| (ForKubectl(key.as_str()), ForKubectl(value))),
            ),
            other => other.serialize(serializer),
        }
    }
}

impl Serialize for ForKubectl<&str> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let text = self.0;
        let is_misread = scalar::plain(text).is_none_or(|read| read.is_number())
            || text.contains(['\u{85}', '\u{2028}', '\u{2029}'])
            || text.trim_start_matches(['\n', ' ']).starts_with('\t');
        if is_misread {
            DoubleQuoted(text).serialize(serializer)
        } else {
            serializer.serialize_str(text)
        }
    }
}
