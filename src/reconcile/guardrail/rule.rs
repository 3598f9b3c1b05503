//! A guardrail's CEL rules.

use cel::common::ast::{CallExpr, EntryExpr, Expr, SelectExpr, operators};
use cel::{Context, IdedExpr};
use serde_json::Value;

use super::cost;
use crate::model::api::guardrail;
use crate::model::kinds;
use crate::model::schema::field_schema::FieldSchema;
use crate::model::text::shorten;

/// The one variable of a rule.
pub const RESOURCE: &str = "resource";
const MAX_NESTING: u16 = 32;
/// The CEL library recurses for each level of an expression, with large frames.
const STACK_BYTES: usize = 256 << 20;

#[derive(Debug)]
pub struct Rule {
    /// Below the guardrail's `spec`.
    pub path: String,
    pub kind: String,
    pub message: String,
    pub source: String,
    expression: IdedExpr,
}

impl Rule {
    pub fn compile(index: usize, written: &guardrail::Rule) -> Result<Self, String> {
        stacker::grow(STACK_BYTES, || Self::parse(index, written))
    }

    fn parse(index: usize, written: &guardrail::Rule) -> Result<Self, String> {
        let refuse = |cause: &str| format!("doesn't compile: {}. Correct it", shorten(cause, 300));
        let parser = cel::parser::Parser::new().max_recursion_depth(MAX_NESTING);
        let mut expression = parser.parse(&written.expression).map_err(|errors| {
            let first = errors.errors.first();
            refuse(
                &first
                    .map(|it| format!("at column {}, {}", it.pos.1, it.msg))
                    .unwrap_or_default(),
            )
        })?;
        if let Some(field) = kinds::named(&written.kind)
            .and_then(|kind| secret_read_by(&mut expression, kind.spec()))
        {
            return Err(refuse(&format!(
                "{field} may hold secrets, so no rule can read it"
            )));
        }
        guard_presence_tests(&mut expression);
        cost::check(&expression, &Value::Null).map_err(|cause| refuse(&cause))?;
        let default = || format!("This must hold: {}", shorten(&written.expression, 300));
        Ok(Self {
            path: format!("rules[{index}]"),
            kind: written.kind.clone(),
            source: written.expression.clone(),
            message: written.message.clone().unwrap_or_else(default),
            expression,
        })
    }

    pub fn holds(&self, resource: &Value) -> Result<bool, String> {
        stacker::grow(STACK_BYTES, || self.evaluate(resource))
    }

    fn evaluate(&self, resource: &Value) -> Result<bool, String> {
        cost::check(&self.expression, resource)?;
        let mut context = Context::default();
        context.add_variable_from_value(RESOURCE, to_cel(resource));
        match context.resolve(&self.expression) {
            Ok(cel::Value::Bool(holds)) => Ok(holds),
            Ok(_) => Err("its result is neither true nor false".into()),
            Err(error) => Err(shorten(&error.to_string(), 200)),
        }
    }
}

/// A whole number must be CEL's int, as the literals are.
fn to_cel(value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => number
            .as_i64()
            .map_or(number.as_f64().unwrap_or_default().into(), cel::Value::Int),
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => items.iter().map(to_cel).collect::<Vec<_>>().into(),
        Value::Object(members) => {
            let members = members
                .iter()
                .map(|(key, value)| (key.clone(), to_cel(value)));
            members.collect::<std::collections::HashMap<_, _>>().into()
        }
    }
}

fn secret_read_by(node: &mut IdedExpr, spec: &FieldSchema) -> Option<String> {
    fn schema_of<'a>(
        expr: &Expr,
        spec: &'a FieldSchema,
    ) -> Result<Option<&'a FieldSchema>, String> {
        let Expr::Select(select) = expr else {
            return Ok(matches!(expr, Expr::Ident(name) if name == RESOURCE).then_some(spec));
        };
        match schema_of(&select.operand.expr, spec)?.and_then(|schema| schema.member(&select.field))
        {
            Some(schema) if schema.rules.secret || schema.rules.sensitive => {
                Err(select.field.clone())
            }
            schema => Ok(schema),
        }
    }
    let own = schema_of(&node.expr, spec).err();
    own.or_else(|| {
        children(&mut node.expr)
            .into_iter()
            .find_map(|child| secret_read_by(child, spec))
    })
}

/// Google leaves empty messages out, so `has(a.b.c)` must be false without `b`, as it is for a protobuf.
fn guard_presence_tests(node: &mut IdedExpr) {
    children(&mut node.expr)
        .into_iter()
        .for_each(guard_presence_tests);
    let Expr::Select(SelectExpr {
        operand,
        test: true,
        ..
    }) = node.expr.clone()
    else {
        return;
    };
    let mut above = operand.expr;
    while let Expr::Select(select) = above {
        above = select.operand.expr.clone();
        let test = IdedExpr {
            id: node.id,
            expr: Expr::Select(SelectExpr {
                test: true,
                ..select
            }),
        };
        let args = vec![test, std::mem::take(node)];
        node.expr = Expr::Call(CallExpr {
            func_name: operators::LOGICAL_AND.into(),
            target: None,
            args,
        });
    }
}

fn children(expr: &mut Expr) -> Vec<&mut IdedExpr> {
    match expr {
        Expr::Call(call) => call
            .target
            .as_deref_mut()
            .into_iter()
            .chain(&mut call.args)
            .collect(),
        Expr::Comprehension(each) => vec![&mut each.iter_range, &mut each.loop_step],
        Expr::List(list) => list.elements.iter_mut().collect(),
        Expr::Map(map) => {
            let values = map
                .entries
                .iter_mut()
                .filter_map(|entry| match &mut entry.expr {
                    EntryExpr::MapEntry(entry) => Some(&mut entry.value),
                    EntryExpr::StructField(_) => None,
                });
            values.collect()
        }
        // Below a test there is nothing to guard, and copying it for each level would multiply.
        Expr::Select(select) if !select.test => vec![&mut select.operand],
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn evaluate(expression: &str, resource: &Value) -> Result<bool, String> {
        let written = guardrail::Rule {
            kind: "DataConnector".into(),
            expression: expression.into(),
            message: None,
        };
        Rule::compile(0, &written)?.holds(resource)
    }

    #[test]
    fn a_missing_message_has_no_fields() {
        let rule = "!has(resource.a.b.public) || !resource.a.b.public";
        assert_eq!(evaluate(rule, &json!({})), Ok(true));
        assert_eq!(evaluate(rule, &json!({"a": {"b": {}}})), Ok(true));
        assert_eq!(
            evaluate(rule, &json!({"a": {"b": {"public": true}}})),
            Ok(false)
        );
        assert_eq!(
            evaluate(
                "resource.all.exists(it, has(it.a.b)) || resource.size + 1 == 3",
                &json!({"all": [{}], "size": 2})
            ),
            Ok(true)
        );
    }

    #[test]
    fn each_fault_says_what_it_is() {
        let doubling = format!("size(['aa']{}) > 0", ".map(x, x + x)".repeat(28));
        let deep = format!("{}true{}", "(".repeat(1000), ")".repeat(1000));
        for (expression, words) in [
            ("resource.a ==", "doesn't compile: at column"),
            ("", "doesn't compile"),
            ("self.a", "doesn't compile: self is unknown"),
            ("resource.a.lower() == ''", "doesn't compile: lower"),
            (&doubling, "doesn't compile: it could cost"),
            (&deep, "doesn't compile"),
            (
                "!has(resource.params.instance_uri)",
                "params may hold secrets",
            ),
            ("resource.missing == 1", "missing"),
            ("resource.all", "neither true nor false"),
            (
                "resource.all.all(a, resource.all.all(b, resource.all.all(c, a + b + c >= 0)))",
                "could cost",
            ),
        ] {
            let error = evaluate(expression, &json!({"all": vec![1; 1000]})).unwrap_err();
            assert!(error.contains(words), "{expression}: {error}");
        }
    }

    #[test]
    fn the_longest_chains_overflow_no_stack() {
        assert_eq!(
            evaluate(&format!("{}1 == 1000", "1+".repeat(999)), &json!({})),
            Ok(true)
        );
        assert!(evaluate(&format!("resource{}", ".a".repeat(1000)), &json!({})).is_err());
    }

    #[test]
    fn a_rule_may_go_through_a_long_list_beside_a_long_prompt() {
        let phrases = vec![json!({"phrase": "a phrase of usual length"}); 2000];
        let resource = json!({"prompt": "x".repeat(500_000), "policy": {"phrases": phrases}});
        assert_eq!(
            evaluate(
                "resource.policy.phrases.all(it, size(it.phrase) > 3)",
                &resource
            ),
            Ok(true)
        );
    }
}
