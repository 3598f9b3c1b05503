//! The notes that a kind's Rust types carry on their fields, which become its CRD and its field table.

use schemars::Schema;
use serde_json::{Value, json};

use crate::model::schema::field_schema::{
    FieldRules, Gives, Merge, RULES, Reference, Source, VALIDATIONS,
};

/// Starts the notes on a field: `#[schemars(transform = field().max(128).immutable())]`.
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

macro_rules! flags {
    ($($(#[$doc:meta])* $name:ident,)+) => {$(
        $(#[$doc])*
        pub fn $name(mut self) -> Self {
            self.rules.$name = true;
            self
        }
    )+};
}

impl FieldAttributes {
    flags! {
        /// Read by deop and never sent to Google.
        local,
        /// Part of the cloud name, so the API server refuses an edit.
        identity,
        /// A top-level message whose fields are known to work as mask paths.
        deep_mask,
        /// Goes on the wire where `--answer-agent-path` says.
        answer_agent,
        /// Google can't change it after the create.
        immutable,
        /// Google doesn't show it, so it is sent when it changes and never compared.
        write_only,
        /// Comes only from a Secret: not in the CRD, and never shown.
        secret,
        /// A list that Google may reorder.
        unordered,
        /// A string that holds JSON, which Google may reformat.
        json_text,
        /// An empty message here is a choice, not the same as absent.
        presence,
        /// Google gives it a value when it has none.
        server_filled,
        /// Google can't clear it, so the object stalls if it leaves the manifest.
        never_cleared,
        /// A map that may hold a credential, and is never shown.
        sensitive,
        /// A top-level field that goes in the query, not in the body.
        in_query,
        /// A top-level message that is replaced whole, by a PATCH of its own name.
        own_method,
        /// A top-level message that must be in the body whenever the mask names it.
        never_absent,
        /// A list to which a guardrail adds its items, where it would replace any other value.
        cumulative,
    }

    /// A switch of the create, of which the resource keeps no trace.
    pub fn create_parameter(self) -> Self {
        self.in_query().immutable().write_only()
    }

    pub fn merge(mut self, merge: Merge) -> Self {
        self.rules.merge = merge;
        self
    }

    /// What the field holds in a resource that Google has just made by itself.
    pub fn initially(mut self, value: impl Into<Value>) -> Self {
        self.rules.initially = Some(value.into());
        self
    }

    /// The mask paths that Google takes in place of this top-level field's name.
    pub fn masked_as(mut self, paths: &[&str]) -> Self {
        self.rules.masked_as = paths.iter().map(ToString::to_string).collect();
        self
    }

    /// A map that Google merges into what it has, unless a key is listed in this other field.
    pub fn removed_by(mut self, field: &str) -> Self {
        self.rules.removed_by = Some(field.into());
        self
    }

    /// What `deop plan` says of an update.
    pub fn costs(mut self, warning: &str) -> Self {
        self.rules.costs = Some(warning.into());
        self
    }

    /// The least length, size or value, whichever fits the type.
    pub fn min(self, min: i64) -> Self {
        Self {
            min: Some(min),
            ..self
        }
    }

    /// The greatest length, size or value, whichever fits the type.
    pub fn max(self, max: i64) -> Self {
        Self {
            max: Some(max),
            ..self
        }
    }

    /// For a list, this constrains the items.
    pub fn pattern(mut self, pattern: &str, in_words: &str) -> Self {
        self.pattern = Some(pattern.into());
        self.rules.form = Some(in_words.into());
        self
    }

    pub fn deprecated(mut self, advice: &str) -> Self {
        self.rules.deprecated = Some(advice.into());
        self
    }

    /// A value that `deop validate` warns of, and that `deop plan` calls out.
    pub fn risky(mut self, value: impl Into<Value>, warning: &str) -> Self {
        self.rules.risky = Some((value.into(), warning.into()));
        self
    }

    /// What Google means when the field is absent, if that isn't the type's zero.
    pub fn assumed(mut self, value: impl Into<Value>) -> Self {
        self.rules.assumed = Some(value.into());
        self
    }

    /// What a create sends when the manifest leaves the field out.
    pub fn on_create(mut self, value: impl Into<Value>) -> Self {
        self.rules.on_create = Some(value.into());
        self
    }

    /// Where a read shows the value, for a field that Google takes in one place and reports in another.
    pub fn shown_at(mut self, path: &str) -> Self {
        self.rules.shown_at = Some(path.into());
        self
    }

    /// A top-level switch that Google shows as on while another top-level field has this value.
    pub fn mirrors(mut self, field: &str, value: impl Into<Value>) -> Self {
        self.rules.mirrors = Some((field.into(), value.into()));
        self
    }

    pub fn fills(mut self, sibling: &str, source: Source) -> Self {
        self.rules.link = Some(Reference {
            fills: sibling.into(),
            source,
        });
        self
    }

    pub fn refers(self, sibling: &str, kinds: &[&str], gives: Gives) -> Self {
        self.fills(
            sibling,
            Source::Object {
                kinds: kinds.iter().map(ToString::to_string).collect(),
                gives,
            },
        )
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
        let terms: Vec<_> = fields
            .iter()
            .map(|name| format!("(has(self.{name}) ? 1 : 0)"))
            .collect();
        self.rule(
            &format!("{} {test}", terms.join(" + ")),
            &format!("set {in_words} one of {}", fields.join(", ")),
        )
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
            let text = if is("array") {
                &mut schema["items"]
            } else {
                &mut *schema
            };
            text["pattern"] = json!(pattern);
            text[RULES] = json!({"form": self.rules.form});
        }
        if let Some(link) = &self.rules.link
            && schema["description"].is_null()
        {
            schema["description"] = json!(link.description(schema.get("items").is_some()));
        }
        for (key, bound) in [(min, self.min), (max, self.max)] {
            if let Some(bound) = bound {
                schema[key] = json!(bound);
            }
        }
        if let Some(advice) = &self.rules.deprecated {
            schema["description"] = json!(format!(
                "Deprecated: {advice}. {}",
                crate::model::json::text(&schema["description"])
            ));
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
