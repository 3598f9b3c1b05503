//! Why a rule is false. A resource may break a rule already, and a write may still make that worse: a second outsider
//! in a list, or a second false condition. Comparing the causes before and after the write tells.

use std::collections::HashMap;

use super::evaluate::Evaluation;
use super::{Budget, Expr, LoopKind, Program, Value};

/// How often each cause occurs. A cause is a condition that has the wrong answer, known by its address, with the items
/// of the loops around it and one of the values that it tested.
#[derive(Default)]
pub struct Causes(HashMap<(*const Expr, String), usize>);

impl Causes {
    pub fn are_among(&self, others: &Self) -> bool {
        let mut own = self.0.iter();
        own.all(|(cause, count)| others.0.get(cause) >= Some(count))
    }
}

impl Program {
    /// `None` if the budget is too small to find them all.
    pub fn causes(&self, resource: &Value, budget: &mut Budget) -> Option<Causes> {
        let mut causes = Causes::default();
        let mut evaluation = Evaluation::new(resource, budget);
        evaluation.explain(&self.0, true, &mut causes);
        evaluation.spend(0).ok().and(Some(causes))
    }
}

impl<'a> Evaluation<'a> {
    fn explain(&mut self, condition: &'a Expr, expected: bool, causes: &mut Causes) {
        if self.condition(condition) == Ok(expected) {
            return;
        }
        let operands = match condition {
            Expr::Call(name, parts) => match (name.as_str(), &parts[..]) {
                ("!", [inner]) => return self.explain(inner, !expected, causes),
                ("&&" | "||", _) => {
                    return parts
                        .iter()
                        .for_each(|it| self.explain(it, expected, causes));
                }
                ("?:", [test, then, otherwise]) if let Ok(holds) = self.condition(test) => {
                    return self.explain(if holds { then } else { otherwise }, expected, causes);
                }
                // What else the list holds makes no difference.
                ("in", _) => &parts[..1],
                _ => parts,
            },
            Expr::Matches(text, _) => std::slice::from_ref(&**text),
            Expr::Loop(each) => match (each.kind, expected) {
                (LoopKind::All, true) | (LoopKind::Exists, false)
                    if let Ok(items) = self.range(each) =>
                {
                    for item in items.iter() {
                        self.with(each, item, |it| it.explain(&each.body, expected, causes));
                    }
                    return;
                }
                (LoopKind::ExistsOne, _) => std::slice::from_ref(&each.range),
                // No item is as expected, and more items can't make that worse.
                _ => &[],
            },
            _ => &[],
        };
        self.note(condition, None, causes);
        for operand in operands {
            // A list counts as its items, so that a shorter one has no new cause.
            let operand = match operand {
                Expr::Call(name, sized) if ["size", ".size"].contains(&name.as_str()) => &sized[0],
                other => other,
            };
            match self.value(operand) {
                Ok(Value::Bool(holds)) => self.explain(operand, !holds, causes),
                Ok(Value::List(items)) => items
                    .iter()
                    .for_each(|item| self.note(operand, Some(item), causes)),
                other => self.note(operand, other.ok().as_ref(), causes),
            }
        }
    }

    fn note(&mut self, place: &Expr, tested: Option<&Value>, causes: &mut Causes) {
        let items = self.variables[1..].iter().map(|(_, item)| item);
        let values: Vec<_> = items.chain(tested).cloned().collect();
        if self.spend(values.iter().map(Value::weight).sum()).is_ok() {
            *causes.0.entry((place, format!("{values:?}"))).or_default() += 1;
        }
    }
}
