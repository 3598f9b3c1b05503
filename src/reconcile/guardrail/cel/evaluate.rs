//! Evaluates an expression, and stops when its budget is spent.

use std::sync::Arc;

use super::value::BYTES_PER_STEP;
use super::{Access, Expr, Loop, LoopKind, Program, RESOURCE, Value, functions};

const STEPS_OF_A_RULE: usize = 500_000;
const STEPS_OF_A_GUARDRAIL: usize = 2_000_000;

/// The steps that are left to the rules of one guardrail, for one resource.
pub struct Budget(usize);

impl Default for Budget {
    fn default() -> Self {
        Self(STEPS_OF_A_GUARDRAIL)
    }
}

type Evaluated<T = Value> = Result<T, String>;

pub(super) struct Evaluation<'a> {
    pub variables: Vec<(&'a str, Value)>,
    steps: usize,
    budget: &'a mut Budget,
}

impl Program {
    pub fn evaluate(&self, resource: &Value, budget: &mut Budget) -> Evaluated<bool> {
        Evaluation::new(resource, budget).condition(&self.0)
    }
}

impl<'a> Evaluation<'a> {
    pub fn new(resource: &Value, budget: &'a mut Budget) -> Self {
        Self {
            variables: vec![(RESOURCE, resource.clone())],
            steps: 0,
            budget,
        }
    }

    /// Once this has failed it always does, so `||` and `exists` can't get past it to an answer.
    pub fn spend(&mut self, steps: usize) -> Evaluated<()> {
        let left = STEPS_OF_A_RULE.saturating_sub(self.steps);
        self.budget.0 = self.budget.0.saturating_sub(steps.min(left));
        self.steps = self.steps.saturating_add(steps);
        if self.steps > STEPS_OF_A_RULE {
            Err(format!("it takes more than {STEPS_OF_A_RULE} steps"))
        } else if self.budget.0 == 0 {
            Err(format!(
                "the guardrail's rules take more than {STEPS_OF_A_GUARDRAIL} steps together"
            ))
        } else {
            Ok(())
        }
    }

    pub fn condition(&mut self, expression: &'a Expr) -> Evaluated<bool> {
        match self.value(expression)? {
            Value::Bool(holds) => Ok(holds),
            _ => Err("a condition is neither true nor false".into()),
        }
    }

    pub fn value(&mut self, expression: &'a Expr) -> Evaluated {
        self.spend(1)?;
        match expression {
            Expr::Literal(value) => Ok(value.clone()),
            Expr::Variable(name) => {
                let found = self.variables.iter().rfind(|(known, _)| known == name);
                Ok(found.expect("the check refuses unknown names").1.clone())
            }
            Expr::List(items) => list_of(items.iter().map(|item| self.copy(item))),
            Expr::Map(entries) => {
                let entry = |(key, value): &'a (String, Expr)| Ok((key.clone(), self.copy(value)?));
                let members = entries.iter().map(entry).collect::<Evaluated<_>>()?;
                Ok(Value::Map(Arc::new(members)))
            }
            Expr::Field(object, name, Access::Test) => {
                Ok(Value::Bool(self.find(object, name)?.is_some()))
            }
            Expr::Field(object, name, access) => {
                let object = self.value(object)?;
                let found = field(&object, name)?;
                if *access == Access::Optional || matches!(object, Value::Optional(_)) {
                    return Ok(Value::Optional(found.map(Arc::new)));
                }
                found.ok_or_else(|| {
                    format!("{name} is not set, and the rule doesn't test that with has()")
                })
            }
            Expr::Call(name, arguments) => self.call(name, arguments),
            Expr::Matches(text, pattern) => {
                let Value::String(text) = self.value(text)? else {
                    return Err("matches takes a string".into());
                };
                self.spend(text.len().saturating_mul(pattern.steps) / BYTES_PER_STEP)?;
                Ok(Value::Bool(pattern.regex.is_match(&text)))
            }
            Expr::Loop(each) => self.each(each),
        }
    }

    /// A value that goes into another is paid for in full, so that none can outgrow the budget by sharing its parts.
    fn copy(&mut self, expression: &'a Expr) -> Evaluated {
        let value = self.value(expression)?;
        self.spend(value.weight()).and(Ok(value))
    }

    /// Google leaves empty objects out, so `has(a.b.c)` is false without `b`. In Kubernetes that is an error.
    fn find(&mut self, object: &'a Expr, name: &str) -> Evaluated<Option<Value>> {
        let object = match object {
            Expr::Field(above, name, Access::Plain) => self.find(above, name)?,
            _ => Some(self.value(object)?),
        };
        object.map_or(Ok(None), |object| field(&object, name))
    }

    fn call(&mut self, name: &str, arguments: &'a [Expr]) -> Evaluated {
        match (name, arguments) {
            ("&&", parts) => any_is(false, parts.iter().map(|it| self.condition(it))),
            ("||", parts) => any_is(true, parts.iter().map(|it| self.condition(it))),
            ("?:", [condition, then, otherwise]) => {
                let holds = self.condition(condition)?;
                self.value(if holds { then } else { otherwise })
            }
            (".orValue", [optional, default]) => match self.value(optional)? {
                Value::Optional(Some(value)) => Ok((*value).clone()),
                Value::Optional(None) => self.value(default),
                _ => Err("orValue takes an optional value".into()),
            },
            _ => {
                let values = arguments.iter().map(|it| self.value(it));
                let values = values.collect::<Evaluated<Vec<_>>>()?;
                self.spend(functions::cost(name, &values))?;
                functions::call(name, &values)
            }
        }
    }

    /// The items of a list, or the keys of a map.
    pub fn range(&mut self, each: &'a Loop) -> Evaluated<Arc<[Value]>> {
        let items = match self.value(&each.range)? {
            Value::List(items) => items,
            Value::Map(members) => members.keys().map(Value::text).collect(),
            _ => return Err("a loop takes a list or a map".into()),
        };
        self.spend(items.len()).and(Ok(items))
    }

    pub fn with<T>(
        &mut self,
        each: &'a Loop,
        item: &Value,
        work: impl FnOnce(&mut Self) -> T,
    ) -> T {
        self.variables.push((&each.variable, item.clone()));
        let result = work(self);
        self.variables.pop();
        result
    }

    fn each(&mut self, each: &'a Loop) -> Evaluated {
        let items = self.range(each)?;
        let all = items.iter();
        if each.kind == LoopKind::Map {
            return list_of(all.map(|item| self.with(each, item, |it| it.copy(&each.body))));
        }
        let results = all.map(|item| self.with(each, item, |it| it.condition(&each.body)));
        if let LoopKind::All | LoopKind::Exists = each.kind {
            return any_is(each.kind == LoopKind::Exists, results);
        }
        let results = results.collect::<Evaluated<Vec<_>>>()?;
        let kept = items.iter().zip(results).filter(|(_, holds)| *holds);
        Ok(match each.kind {
            LoopKind::ExistsOne => Value::Bool(kept.count() == 1),
            _ => Value::List(kept.map(|(item, _)| item.clone()).collect()),
        })
    }
}

fn list_of(items: impl Iterator<Item = Evaluated>) -> Evaluated {
    items.collect::<Evaluated<_>>().map(Value::List)
}

/// One part with the deciding value settles the answer, even if an earlier part has failed.
fn any_is(deciding: bool, parts: impl Iterator<Item = Evaluated<bool>>) -> Evaluated {
    let mut answer = Ok(Value::Bool(!deciding));
    for part in parts {
        if part == Ok(deciding) {
            return Ok(Value::Bool(deciding));
        }
        answer = answer.and_then(|so_far| part.and(Ok(so_far)));
    }
    answer
}

fn field(object: &Value, name: &str) -> Evaluated<Option<Value>> {
    match object {
        Value::Map(members) => Ok(members.get(name).cloned()),
        Value::Optional(inner) => inner.as_ref().map_or(Ok(None), |inner| field(inner, name)),
        _ => Err(format!("it reads {name} of a value that has no fields")),
    }
}
