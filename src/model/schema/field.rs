//! The attributes on the fields of a kind's Rust types, which become its CRD and its field table.

use schemars::Schema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::model::json::text;
use crate::model::schema::field_schema::{RULES, VALIDATIONS};
use crate::model::schema::{Gives, Merge, ReferenceRule, Source};

/// Starts a field's attributes: `#[schemars(transform = field().max(128).immutable())]`.
pub fn field() -> FieldAttributes {
    FieldAttributes::default()
}

#[derive(Default)]
pub struct FieldAttributes {
    rules: FieldRules,
    min: Option<i64>,
    max: Option<i64>,
    pattern: Option<String>,
    validations: Vec<Value>,
}

/// How a field is owned, compared and sent. The [`FieldAttributes`] method of the same name sets each rule.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct FieldRules {
    pub merge: Merge,
    /// Only deop reads the field. It is never sent to Google.
    pub local: bool,
    /// The field is part of the resource name, so the API server refuses an edit.
    pub identity: bool,
    /// An update mask may name the fields inside this top-level message.
    pub deep_mask: bool,
    /// An update mask must name each leaf inside this top-level message.
    pub leaf_mask: bool,
    /// The field is sent at the path that `--answer-agent-path` gives.
    pub answer_agent: bool,
    /// Google can't change the field after the create.
    pub immutable: bool,
    /// Google likely can't change this top-level field after the create. An update of it is tried all the same, in a
    /// request of its own, so that a refusal holds up no other.
    pub may_be_fixed: bool,
    /// Google never returns the field, so it is sent when it changes and never compared.
    pub write_only: bool,
    /// The value comes only from a Secret. The field is not in the CRD, and is never printed.
    pub secret: bool,
    /// The map may hold a credential, so it is never printed.
    pub sensitive: bool,
    /// Google may reorder the list.
    pub unordered: bool,
    /// The string holds JSON, which Google may reformat.
    pub json_text: bool,
    /// An empty message here means something else than an absent one.
    pub presence: bool,
    /// Google gives the field a value when it has none.
    pub server_filled: bool,
    /// Google can't clear the field, so the object stalls if the field leaves the manifest.
    pub never_cleared: bool,
    /// This top-level field is sent in the query, not in the body.
    pub in_query: bool,
    /// This top-level message is replaced whole, by a PATCH of its own resource name.
    pub own_method: bool,
    /// This top-level message must be in the body whenever the update mask names it.
    pub never_absent: bool,
    /// The names inside this top-level field are sent with the number of their project, however they are written.
    pub by_project_number: bool,
    /// Release e6161f6 lacked this top-level field, so a manifest may set it in `extraFields` instead.
    pub was_extra: bool,
    /// A guardrail adds its items to this list, where it would replace any other value.
    pub cumulative: bool,
    /// Google's value can't go back, so one that sorts after the manifest's counts as the same.
    pub only_rises: bool,
    /// The value in a resource that Google has just made by itself.
    pub initially: Option<Value>,
    /// What Google means when the field is absent, if that isn't the type's zero.
    pub assumed: Option<Value>,
    /// What a create sends when the manifest leaves the field out.
    pub on_create: Option<Value>,
    /// The path at which Google returns the value, if that is not where it takes it.
    pub returned_at: Option<String>,
    /// The paths that an update mask needs in place of this top-level field's name.
    pub masked_as: Vec<String>,
    /// Google merges this map into what it has, and removes only the keys that the named field lists.
    pub removed_by: Option<String>,
    /// What an update of this top-level field costs. `deop plan` says so, and a value is sent only once.
    pub costs: Option<String>,
    /// What to use instead of the field.
    pub deprecated: Option<String>,
    /// A value that `deop validate` and `deop plan` warn of, with the warning.
    pub risky: Option<(Value, String)>,
    /// Google returns this top-level switch as true while the named top-level field has the given value.
    pub mirrors: Option<(String, Value)>,
    pub reference: Option<ReferenceRule>,
    /// The field's pattern in words, for error messages.
    pub form: Option<String>,
}

impl FieldRules {
    /// Whether it is a map of parameters that may come from Secrets, and that Google doesn't return.
    pub fn is_hidden_parameters(&self) -> bool {
        self.sensitive && self.write_only
    }

    pub fn is_document(&self) -> bool {
        self.merge == Merge::Document
    }
}

/// Defines a method for each of these rules that turns it on.
macro_rules! switches {
    ($($name:ident)+) => {$(
        pub fn $name(mut self) -> Self {
            self.rules.$name = true;
            self
        }
    )+};
}

/// Defines a method for each of these rules that gives it a value.
macro_rules! setters {
    ($type:ty: $($name:ident)+) => {$(
        pub fn $name(mut self, value: impl Into<$type>) -> Self {
            self.rules.$name = Some(value.into());
            self
        }
    )+};
}

impl FieldAttributes {
    switches!(local identity deep_mask leaf_mask answer_agent immutable write_only secret sensitive unordered json_text);
    switches!(presence server_filled never_cleared in_query own_method never_absent cumulative);
    switches!(by_project_number may_be_fixed was_extra only_rises);
    setters!(Value: initially assumed on_create);
    setters!(String: returned_at removed_by costs deprecated);

    /// A query parameter of the create, of which the resource keeps no trace.
    pub fn create_parameter(self) -> Self {
        self.in_query().immutable().write_only()
    }

    pub fn merge(mut self, merge: Merge) -> Self {
        self.rules.merge = merge;
        self
    }

    pub fn masked_as(mut self, paths: &[&str]) -> Self {
        self.rules.masked_as = paths.iter().map(ToString::to_string).collect();
        self
    }

    /// The least length, size or value, whichever fits the type.
    pub fn min(mut self, min: i64) -> Self {
        self.min = Some(min);
        self
    }

    /// The greatest length, size or value, whichever fits the type.
    pub fn max(mut self, max: i64) -> Self {
        self.max = Some(max);
        self
    }

    /// For a list, this constrains the items.
    pub fn pattern(mut self, pattern: &str, in_words: &str) -> Self {
        self.pattern = Some(pattern.into());
        self.rules.form = Some(in_words.into());
        self
    }

    pub fn risky(mut self, value: impl Into<Value>, warning: &str) -> Self {
        self.rules.risky = Some((value.into(), warning.into()));
        self
    }

    pub fn mirrors(mut self, field: &str, value: impl Into<Value>) -> Self {
        self.rules.mirrors = Some((field.into(), value.into()));
        self
    }

    /// Makes this a reference, whose value goes in the field `sibling`.
    pub fn fills(mut self, sibling: &str, source: Source) -> Self {
        self.rules.reference = Some(ReferenceRule {
            fills: sibling.into(),
            source,
        });
        self
    }

    /// Makes this a reference to an object of one of `kinds`, which fills the field `sibling`.
    pub fn refers(self, sibling: &str, kinds: &[&str], gives: Gives) -> Self {
        let kinds = kinds.iter().map(ToString::to_string).collect();
        self.fills(sibling, Source::Object { kinds, gives })
    }

    pub fn rule(mut self, rule: &str, message: &str) -> Self {
        self.validations
            .push(json!({"rule": rule, "message": message}));
        self
    }

    pub fn exactly_one_of(self, fields: &[&str]) -> Self {
        self.counting(fields, "== 1", "exactly")
    }

    pub fn at_most_one_of(self, fields: &[&str]) -> Self {
        self.counting(fields, "<= 1", "at most")
    }

    fn counting(self, fields: &[&str], test: &str, in_words: &str) -> Self {
        let term = |name| format!("(has(self.{name}) ? 1 : 0)");
        let sum = Vec::from_iter(fields.iter().map(term)).join(" + ");
        let message = format!("set {in_words} one of {}", fields.join(", "));
        self.rule(&format!("{sum} {test}"), &message)
    }

    /// The list must have a `max`, and its key too, to bound the rule's cost.
    pub fn unique_by(self, key: &str) -> Self {
        let rule = format!("self.all(a, self.exists_one(b, b.{key} == a.{key}))");
        self.rule(&rule, &format!("each {key} may appear only once"))
    }

    pub fn apply(&self, schema: &mut Value) {
        let is = |name: &str| schema["type"] == name || schema["type"][0] == name;
        let (min, max) = match () {
            () if is("array") => ("minItems", "maxItems"),
            () if is("object") => ("minProperties", "maxProperties"),
            () if is("integer") || is("number") => ("minimum", "maximum"),
            () => ("minLength", "maxLength"),
        };
        if let Some(pattern) = &self.pattern {
            let string = match is("array") {
                true => &mut schema["items"],
                false => &mut *schema,
            };
            string["pattern"] = json!(pattern);
            string[RULES] = json!({"form": self.rules.form});
        }
        if let Some(reference) = &self.rules.reference
            && schema["description"].is_null()
        {
            schema["description"] = json!(reference.description(schema.get("items").is_some()));
        }
        for (key, bound) in [(min, self.min), (max, self.max)] {
            if let Some(bound) = bound {
                schema[key] = json!(bound);
            }
        }
        if let Some(advice) = &self.rules.deprecated {
            let description = text(&schema["description"]);
            schema["description"] = json!(format!("Deprecated: {advice}. {description}"));
        }
        self.validations
            .iter()
            .for_each(|rule| add_rule(schema, rule.clone()));
        schema[RULES] = json!(self.rules);
    }
}

pub fn add_rule(schema: &mut Value, rule: Value) {
    match schema[VALIDATIONS].as_array_mut() {
        Some(validations) => validations.push(rule),
        None => schema[VALIDATIONS] = json!([rule]),
    }
}

impl schemars::transform::Transform for FieldAttributes {
    fn transform(&mut self, schema: &mut Schema) {
        let mut value = schema.as_value().clone();
        self.apply(&mut value);
        *schema = value.try_into().expect("a schema stays an object");
    }
}

/// Free-form JSON that the API server keeps as it is.
pub fn free_object(_: &mut schemars::SchemaGenerator) -> Schema {
    schemars::json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}
