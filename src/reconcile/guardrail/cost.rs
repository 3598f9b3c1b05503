//! An upper bound on what a rule costs for one resource. It is worked out first, since an evaluation can't be stopped.

use cel::IdedExpr;
use cel::common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, LiteralValue, operators};
use serde_json::Value;

use super::rule::RESOURCE;
use crate::model::json::{entries, items};

/// A unit is one byte that is copied or compared.
const LIMIT: f64 = 1e8;
const STEP: f64 = 200.0;
const REGULAR_EXPRESSION: f64 = 1e5;
const FUNCTIONS: &str = "size contains startsWith endsWith matches min max string bytes double int uint duration timestamp";

/// Bounds on a value.
#[derive(Clone, Copy, Default)]
struct Size<'a> {
    /// The value itself, where that is a known part of the resource.
    known: Option<&'a Value>,
    bytes: f64,
    /// The bytes of its largest member.
    member: f64,
    /// The length of the longest list or map in it.
    length: f64,
}

impl<'a> Size<'a> {
    fn scalar(bytes: usize) -> Self {
        Self {
            bytes: bytes as f64 + 8.0,
            ..Self::default()
        }
    }

    fn holding(members: impl Iterator<Item = Self>) -> Self {
        let mut whole = Self::scalar(0);
        let mut count = 0.0;
        for member in members {
            count += 1.0;
            whole.bytes += member.bytes;
            whole.member = whole.member.max(member.bytes);
            whole.length = whole.length.max(member.length).max(count);
        }
        whole
    }

    fn of(value: &'a Value) -> Self {
        let member = |(key, value): (&String, _)| Self::scalar(key.len()).plus(Self::of(value));
        let size = match value {
            Value::String(text) => Self::scalar(text.len()),
            _ => Self::holding(
                items(value)
                    .iter()
                    .map(Self::of)
                    .chain(entries(value).map(member)),
            ),
        };
        Self {
            known: Some(value),
            ..size
        }
    }

    fn plus(self, other: Self) -> Self {
        Self {
            known: None,
            bytes: self.bytes + other.bytes,
            member: self.member.max(other.member),
            length: self.length + other.length,
        }
    }

    fn any_member(self) -> Self {
        Self {
            known: None,
            bytes: self.member,
            ..self
        }
    }
}

struct Estimate<'a> {
    variables: Vec<(&'a str, Size<'a>)>,
    cost: f64,
}

/// Also refuses names that no evaluation could resolve.
pub fn check(expression: &IdedExpr, resource: &Value) -> Result<(), String> {
    let mut estimate = Estimate {
        variables: vec![(RESOURCE, Size::of(resource))],
        cost: 0.0,
    };
    estimate.size(expression)?;
    if estimate.cost <= LIMIT {
        return Ok(());
    }
    Err("it could cost more than the limit, so it needs fewer loops inside each other".into())
}

impl<'a> Estimate<'a> {
    /// Adds what it costs.
    fn size(&mut self, node: &'a IdedExpr) -> Result<Size<'a>, String> {
        let size = match &node.expr {
            // Reading a variable copies nothing.
            Expr::Ident(name) => {
                let found = self.variables.iter().rfind(|(known, _)| known == name);
                return found.map(|(_, size)| *size).ok_or(format!(
                    "{name} is unknown; the only variable is {RESOURCE}"
                ));
            }
            Expr::Literal(LiteralValue::String(text)) => Size::scalar(text.inner().len()),
            Expr::Literal(LiteralValue::Bytes(bytes)) => Size::scalar(bytes.inner().len()),
            Expr::Literal(_) => Size::scalar(0),
            Expr::Select(select) => match self.size(&select.operand)? {
                _ if select.test => Size::scalar(0),
                Size {
                    known: Some(value), ..
                } => Size::of(&value[&select.field]),
                whole => whole.any_member(),
            },
            Expr::List(list) => Size::holding(self.sizes(&list.elements)?.into_iter()),
            Expr::Map(map) => {
                let parts = map.entries.iter().filter_map(|entry| match &entry.expr {
                    EntryExpr::MapEntry(entry) => Some([&entry.key, &entry.value]),
                    EntryExpr::StructField(_) => None,
                });
                Size::holding(self.sizes(parts.flatten())?.into_iter())
            }
            Expr::Call(call) => self.call(call)?,
            Expr::Comprehension(each) => self.comprehension(each)?,
            Expr::Struct(_) | Expr::Unspecified => {
                return Err("it makes a message, which a rule can't".into());
            }
        };
        self.cost += STEP + size.bytes;
        Ok(size)
    }

    fn sizes(
        &mut self,
        nodes: impl IntoIterator<Item = &'a IdedExpr>,
    ) -> Result<Vec<Size<'a>>, String> {
        nodes.into_iter().map(|node| self.size(node)).collect()
    }

    fn call(&mut self, call: &'a CallExpr) -> Result<Size<'a>, String> {
        let name = call.func_name.as_str();
        let is_an_operator = !name.starts_with(|c: char| c.is_ascii_alphabetic());
        if !is_an_operator && !FUNCTIONS.split(' ').any(|known| known == name) {
            return Err(format!("{name} is unknown; the functions are {FUNCTIONS}"));
        }
        let arguments = self.sizes(call.target.as_deref().into_iter().chain(&call.args))?;
        let together = arguments
            .iter()
            .fold(Size::default(), |sum, size| sum.plus(*size));
        self.cost += together.bytes
            + if name == "matches" {
                REGULAR_EXPRESSION
            } else {
                0.0
            };
        Ok(match name {
            operators::INDEX => together.any_member(),
            operators::ADD | operators::CONDITIONAL | "min" | "max" | "string" | "bytes" => {
                together
            }
            _ => Size::scalar(0),
        })
    }

    fn comprehension(&mut self, each: &'a ComprehensionExpr) -> Result<Size<'a>, String> {
        let range = self.size(&each.iter_range)?;
        let rounds = range.length;
        let before = std::mem::take(&mut self.cost);
        self.variables.extend([
            (each.iter_var.as_str(), range.any_member()),
            (each.accu_var.as_str(), Size::default()),
        ]);
        let step = self.size(&each.loop_step)?;
        self.variables.truncate(self.variables.len() - 2);
        if !matches!(each.accu_init.expr, Expr::List(_)) {
            self.cost = before + rounds * (self.cost + STEP + range.member);
            return Ok(Size::scalar(0));
        }
        // Each round copies the list so far.
        let result = Size {
            known: None,
            bytes: rounds * step.bytes,
            member: step.member,
            length: rounds.max(step.length),
        };
        self.cost = before + rounds * (self.cost + STEP + range.member + result.bytes);
        Ok(result)
    }
}
