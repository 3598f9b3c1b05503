//! The field table: a kind's schema, with what deop must know about each field beside it.

use std::sync::{LazyLock, OnceLock};

use indexmap::IndexMap;
use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::FieldRules;
use crate::model::json::{Path, entries, hide_passwords, items};
use crate::model::resource::Members;
use crate::model::text::HIDDEN;

/// The schema key that carries [`FieldRules`]. It never reaches a CRD.
pub const RULES: &str = "x-deop";
pub const VALIDATIONS: &str = "x-kubernetes-validations";
pub const EXTRA_FIELDS: &str = "extraFields";

/// The schema of a value that the table doesn't describe.
pub static FREE: LazyLock<FieldSchema> = LazyLock::new(FieldSchema::default);

/// As `FREE`, in a kind whose unmodelled fields may hold a credential.
static FREE_AND_SENSITIVE: LazyLock<FieldSchema> = LazyLock::new(|| {
    let mut schema = FieldSchema::default();
    schema.rules.sensitive = true;
    schema
});

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct FieldSchema {
    pub r#type: Option<Type>,
    pub description: String,
    pub properties: IndexMap<String, FieldSchema>,
    pub required: Vec<String>,
    pub items: Option<Box<FieldSchema>>,
    #[serde(rename = "additionalProperties")]
    pub values: Option<Box<FieldSchema>>,
    #[serde(rename = "enum")]
    pub choices: Vec<String>,
    pub default: Option<Value>,
    pub pattern: Option<String>,
    #[serde(alias = "minLength", alias = "minItems")]
    pub min_size: Option<usize>,
    #[serde(alias = "maxLength", alias = "maxItems", alias = "maxProperties")]
    pub max_size: Option<usize>,
    pub minimum: Option<f64>,
    pub maximum: Option<f64>,
    #[serde(rename = "x-kubernetes-int-or-string")]
    pub int_or_string: bool,
    #[serde(rename = "x-kubernetes-preserve-unknown-fields")]
    free_form: bool,
    #[serde(rename = "x-deop")]
    pub rules: FieldRules,
    #[serde(skip)]
    regex: OnceLock<Regex>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Type {
    Object,
    Array,
    String,
    Integer,
    Number,
    Boolean,
}

impl FieldSchema {
    /// An object with a fixed set of fields, even an empty set.
    pub fn is_message(&self) -> bool {
        self.r#type == Some(Type::Object) && self.values.is_none() && !self.free_form
    }

    /// An object that may have any members.
    pub fn is_free_form(&self) -> bool {
        self.free_form
    }

    /// The schema of a message's field, or of a map's value.
    pub fn member(&self, key: &str) -> Option<&Self> {
        self.properties.get(key).or(self.values.as_deref())
    }

    /// The schema of a field that this message doesn't model.
    pub fn extra_field(&self) -> &'static Self {
        match self.properties.get(EXTRA_FIELDS) {
            Some(extra) if extra.rules.sensitive => &FREE_AND_SENSITIVE,
            _ => &FREE,
        }
    }

    pub fn item(&self) -> &Self {
        self.items.as_deref().unwrap_or(&FREE)
    }

    /// The fields that a manifest may hold.
    pub fn visible(&self) -> impl Iterator<Item = (&String, &Self)> {
        self.properties
            .iter()
            .filter(|(_, schema)| !schema.rules.secret)
    }

    /// The names of the fields whose rules pass a test.
    pub fn fields_with(&self, test: impl Fn(&FieldRules) -> bool) -> impl Iterator<Item = &String> {
        let fields = self.properties.iter();
        fields.filter_map(move |(name, schema)| test(&schema.rules).then_some(name))
    }

    /// The fields of this message that are references, each with its rule.
    pub fn references(&self) -> impl Iterator<Item = (&String, &ReferenceRule)> {
        let fields = self.properties.iter();
        fields.filter_map(|(name, schema)| Some((name, schema.rules.reference.as_ref()?)))
    }

    /// Visits each modelled field that a value sets to a message, a map or a list, at any depth. `visit` gets the path and
    /// schema of the message that has the field, then the field's name and value.
    pub fn each_nested_field<'s>(
        &'s self,
        value: &Value,
        path: &Path,
        visit: &mut impl FnMut(&Path, &'s Self, &'s str, &Value),
    ) {
        if self.item().is_message() {
            for (index, item) in items(value).iter().enumerate() {
                self.item()
                    .each_nested_field(item, &path.index(index), visit);
            }
        }
        for (key, value) in entries(value).filter(|(_, it)| it.is_object() || it.is_array()) {
            if let Some((name, member)) = self.properties.get_key_value(key) {
                visit(path, self, name, value);
                member.each_nested_field(value, &path.field(key), visit);
            }
        }
    }

    /// The schemas of a message's fields, of a list's items or of a map's values.
    fn children(&self) -> impl Iterator<Item = &Self> {
        let element = self.items.as_deref().or(self.values.as_deref());
        self.properties.values().chain(element)
    }

    pub fn is_sent(&self) -> bool {
        !self.rules.local && self.rules.reference.is_none()
    }

    /// Whether a field at or below this one is a reference to such a source.
    pub fn references_to(&self, test: fn(&Source) -> bool) -> bool {
        let own = self.rules.reference.as_ref();
        own.is_some_and(|it| test(&it.source))
            || self.children().any(|child| child.references_to(test))
    }

    /// Whether this field, or one below it, may come from a Secret. Google doesn't show such a value.
    pub fn may_come_from_a_secret(&self) -> bool {
        let is_filled = self.rules.secret || self.rules.is_hidden_parameters();
        is_filled || self.children().any(Self::may_come_from_a_secret)
    }

    /// Whether this field, or one below it, must never be shown.
    pub fn holds_secret(&self) -> bool {
        self.rules.secret || self.rules.sensitive || self.children().any(Self::holds_secret)
    }

    /// A copy of a value, with each secret in it replaced.
    pub fn with_secrets(&self, value: &Value, replace: &mut impl FnMut(&Value) -> Value) -> Value {
        match value {
            Value::Null => Value::Null,
            _ if self.rules.secret || self.rules.sensitive => replace(value),
            Value::Array(items) => items
                .iter()
                .map(|item| self.item().with_secrets(item, replace))
                .collect(),
            Value::Object(members) => {
                let mut copy = serde_json::Map::new();
                for (key, value) in members {
                    let schema = self.member(key).unwrap_or(self.extra_field());
                    copy.insert(key.clone(), schema.with_secrets(value, replace));
                }
                copy.into()
            }
            _ => value.clone(),
        }
    }

    /// A copy of a value that is safe to show.
    pub fn redacted(&self, value: &Value) -> Value {
        let mut copy = self.with_secrets(value, &mut |_| HIDDEN.into());
        hide_passwords(&mut copy);
        copy
    }

    pub fn matches(&self, text: &str) -> bool {
        self.pattern.as_ref().is_none_or(|pattern| {
            let compile = || Regex::new(pattern).expect("schema patterns are valid");
            self.regex.get_or_init(compile).is_match(text)
        })
    }
}

/// How a manifest's value merges with Google's, and so which parts of it an object owns.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Merge {
    /// A message is owned field by field, and any other value as a whole.
    #[default]
    ByField,
    /// A message that is owned as one value.
    Whole,
    /// A map whose keys are owned one by one.
    ByKey,
    /// The people who have a role or a seat, who are owned one by one.
    ByMember(Members),
    /// A JSON Schema that Google adds to, and that no field can be taken from.
    Document,
    /// A list whose items are told apart by this field, so that each can keep what Google has filled in.
    ByItem { key: String, is_append_only: bool },
}

impl Merge {
    pub fn by_item(key: &str) -> Self {
        Self::ByItem {
            key: key.into(),
            is_append_only: false,
        }
    }

    /// Google adds items of its own, and none can be taken out.
    pub fn append_only(key: &str) -> Self {
        Self::ByItem {
            key: key.into(),
            is_append_only: true,
        }
    }

    pub fn members(&self) -> Option<Members> {
        match self {
            Self::ByMember(members) => Some(*members),
            _ => None,
        }
    }

    pub fn item_key(&self) -> Option<&str> {
        match self {
            Self::ByItem { key, .. } => Some(key),
            _ => None,
        }
    }

    /// The key of a list from which no item can be taken out.
    pub fn append_only_key(&self) -> Option<&str> {
        match self {
            Self::ByItem {
                key,
                is_append_only,
            } => is_append_only.then_some(key),
            _ => None,
        }
    }
}

/// Marks a field as a reference. The value that it leads to goes in the sibling field `fills`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReferenceRule {
    pub fills: String,
    pub source: Source,
}

impl ReferenceRule {
    /// The description of a reference field that has none of its own.
    pub fn description(&self, is_list: bool) -> String {
        let fills = &self.fills;
        let Source::Object { kinds, .. } = &self.source else {
            return format!("Reads {fills} from a {:?}.", self.source);
        };
        let kinds = kinds.join(" or ");
        match is_list {
            true => format!("{kinds} objects to add after those in {fills}."),
            false => format!("Takes {fills} from this {kinds} object."),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Source {
    ConfigMap,
    Secret,
    Object { kinds: Vec<String>, gives: Gives },
}

/// What a reference takes from its target.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Gives {
    /// The ids of the resource that this one lives under.
    Parent,
    Id,
    Name,
    ServingConfig,
    /// The ids of the data stores that a connector has made.
    DataStores,
}
