//! The rules of some guardrails, applied to one resource. That can take a while, so it is a step of its own, and holds
//! all that it needs to run on another thread.

use std::sync::Arc;

use serde_json::Value;

use super::cel::Budget;
use super::rule::{Readings, Rule};
use super::{Guardrail, Violation};
use crate::model::resource::Kind;

#[derive(Clone, Debug)]
pub struct Evaluation {
    pub(super) guardrails: Vec<Arc<Guardrail>>,
    pub(super) kind: &'static Kind,
    pub(super) resource: Value,
    pub(super) counts: Counts,
}

/// Which violations count. An update comes with the resource as it was before.
#[derive(Clone, Debug, PartialEq)]
pub enum Counts {
    All,
    /// Those that a repair adds or makes worse.
    AddedByRepair(Value),
    /// Those that an edit adds or makes worse, and each rule that can't be evaluated.
    AddedByEdit(Value),
}

/// A guardrail's status makes no difference to it.
impl PartialEq for Evaluation {
    fn eq(&self, other: &Self) -> bool {
        let [own, others] = [self, other].map(|it| it.guardrails.iter().map(|it| it.version()));
        own.eq(others)
            && (self.kind, &self.resource, &self.counts)
                == (other.kind, &other.resource, &other.counts)
    }
}

impl Evaluation {
    pub fn run(&self) -> Vec<Violation> {
        let read = |resource: &Value| Readings::new(self.kind, resource);
        let (before, new_members) = match &self.counts {
            Counts::All => (None, None),
            Counts::AddedByRepair(before) | Counts::AddedByEdit(before) => {
                let new_members = with_only_new_members(self.kind, before, &self.resource);
                (Some(read(before)), new_members.as_ref().map(read))
            }
        };
        let after = read(&self.resource);
        let is_an_edit = matches!(self.counts, Counts::AddedByEdit(_));
        let mut violations = Vec::new();
        for guardrail in &self.guardrails {
            let (budget, spare) = (&mut Budget::default(), &mut Budget::default());
            for rule in guardrail.rules_for(self.kind) {
                let answer = rule.holds(&after, budget);
                let counts = answer != Ok(true)
                    && ((is_an_edit && answer.is_err())
                        || before
                            .as_ref()
                            .is_none_or(|it| rule.is_worse(it, &after, spare))
                        || new_members
                            .iter()
                            .any(|it| rule.holds(it, spare) != Ok(true)));
                if counts {
                    violations.push(violation(guardrail, rule, answer.err()));
                }
            }
        }
        violations
    }
}

/// `error` says why the rule has no answer, if it has none.
fn violation(guardrail: &Guardrail, rule: &Rule, error: Option<String>) -> Violation {
    let message = error.as_ref().map_or(rule.message.clone(), |cause| {
        format!("The rule can't be evaluated: {cause}. Ask a cluster administrator to fix it.")
    });
    let mut violation = Violation::new(&guardrail.name, &rule.path, &message);
    violation.is_unclear = error.is_some();
    violation
}

/// Each member who gains a role or a seat is a new grant, even under a rule that reads only the role.
fn with_only_new_members(kind: &Kind, before: &Value, after: &Value) -> Option<Value> {
    let members = kind.members()?;
    let field = members.field();
    let new = &members.keys(&after[field]) - &members.keys(&before[field]);
    let mut grant = after.clone();
    grant[field] = members.named(&after[field], &new).into();
    (!new.is_empty()).then_some(grant)
}
