//! A field is the unit of ownership: one leaf of a spec, with its path in Google's JSON and in an update mask.

use serde_json::Value;

use crate::model::json::{self, entries, segments};
use crate::model::resource::{Kind, Update};
use crate::model::schema::field_schema::{EXTRA_FIELDS, FREE};
use crate::model::schema::{FieldSchema, Merge};

/// The parts of Google's JSON format that aren't public yet, and so are set by flags.
#[derive(Clone, Debug)]
pub struct Wiring {
    pub answer_agent_path: String,
}

impl Wiring {
    /// Where a top-level spec field goes in Google's JSON.
    pub fn place(&self, name: &str, schema: &FieldSchema) -> Vec<String> {
        if schema.rules.answer_agent {
            segments(&self.answer_agent_path)
        } else {
            vec![name.into()]
        }
    }
}

#[derive(Clone)]
pub struct Field {
    /// As in the manifest and in `status.ownedFields`.
    pub path: String,
    /// `path` in parts, which splitting can't give where a key holds dots.
    pub keys: Vec<String>,
    /// The path in Google's JSON.
    pub wire: Vec<String>,
    /// How much of `wire` the mask names.
    mask_depth: usize,
    pub schema: &'static FieldSchema,
    pub immutable: bool,
    pub write_only: bool,
    /// Google may put a value back after a clear, so a clear is sent once and not checked.
    pub refills: bool,
}

impl PartialEq for Field {
    fn eq(&self, other: &Self) -> bool {
        self.path == other.path
    }
}

impl std::fmt::Debug for Field {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.path)
    }
}

fn has_fields(schema: &FieldSchema) -> bool {
    schema.rules.merge == Merge::ByKey
        || (schema.is_message() && schema.rules.merge != Merge::Whole)
}

impl Field {
    /// `None` if the kind has no such field, as after a downgrade.
    pub fn at(kind: &'static Kind, wiring: &Wiring, path: &str) -> Option<Self> {
        let (top, mut rest) = split(path);
        let mut field = Self {
            path: path.into(),
            keys: vec![top.into()],
            wire: Vec::new(),
            mask_depth: 1,
            schema: kind.spec().properties.get(top)?,
            immutable: kind.methods.update == Update::Never,
            write_only: false,
            refills: false,
        };
        if top == EXTRA_FIELDS {
            field.keys.push(rest?.into());
            let schema = kind.spec().extra_field();
            return Some(Self {
                wire: vec![rest?.into()],
                schema,
                // Google never returns parameters.
                write_only: schema.rules.sensitive && rest?.ends_with("Params"),
                refills: true,
                ..field
            });
        }
        field.wire = wiring.place(top, field.schema);
        field.mask_depth = field.wire.len() + usize::from(field.schema.rules.deep_mask);
        let masks_leaves = field.schema.rules.leaf_mask;
        loop {
            let rules = &field.schema.rules;
            field.immutable |= rules.immutable;
            field.write_only |= rules.write_only;
            field.refills |= rules.server_filled || rules.merge == Merge::ByKey;
            if !field.schema.is_sent() || has_fields(field.schema) != rest.is_some() {
                return None;
            }
            let Some(below) = rest else {
                return Some(field);
            };
            // A map's key may hold dots, as model ids do.
            let key;
            (key, rest) = if rules.merge == Merge::ByKey {
                (below, None)
            } else {
                split(below)
            };
            field.keys.push(key.into());
            field.wire.push(key.into());
            field.mask_depth += usize::from(masks_leaves);
            field.schema = field.schema.member(key)?;
        }
    }

    pub fn is_extra(&self) -> bool {
        self.keys[0] == EXTRA_FIELDS
    }

    /// Whether Google leaves it, or a part of it, out of a read.
    pub fn is_hidden(&self) -> bool {
        self.write_only || self.schema.may_come_from_a_secret()
    }

    /// The field's value in a resource, or null.
    pub fn value_in<'a>(&self, resource: &'a Value) -> &'a Value {
        let elsewhere = || json::get(resource, &segments(self.schema.rules.returned_at.as_ref()?));
        let value = json::get(resource, &self.wire).or_else(elsewhere);
        value.unwrap_or(&Value::Null)
    }

    pub fn mask(&self) -> &[String] {
        &self.wire[..self.mask_depth]
    }

    /// Whether the field is at or below `path`.
    pub fn is_within(&self, path: &str) -> bool {
        let rest = self.path.strip_prefix(path);
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    }

    /// Every field that a spec sets, with its value.
    pub fn all_in<'a>(
        kind: &'static Kind,
        wiring: &Wiring,
        spec: &'a Value,
    ) -> Vec<(Self, &'a Value)> {
        let leaves = leaves(kind.spec(), spec, "");
        let field = |(path, value): (String, _)| Some((Self::at(kind, wiring, &path)?, value));
        leaves.into_iter().filter_map(field).collect()
    }
}

fn split(path: &str) -> (&str, Option<&str>) {
    path.split_once('.')
        .map_or((path, None), |(first, rest)| (first, Some(rest)))
}

/// The path and value of each field below this place.
fn leaves<'a>(schema: &FieldSchema, value: &'a Value, prefix: &str) -> Vec<(String, &'a Value)> {
    let members = entries(value).filter(|(_, value)| !value.is_null());
    let below = members.flat_map(|(key, value)| {
        let path = format!("{prefix}{key}");
        match schema.member(key).unwrap_or(&FREE) {
            it if !it.is_sent() => Vec::new(),
            it if has_fields(it) || path == EXTRA_FIELDS => leaves(it, value, &(path + ".")),
            _ => vec![(path, value)],
        }
    });
    below.collect()
}
