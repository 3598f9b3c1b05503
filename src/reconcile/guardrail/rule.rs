//! One rule of a guardrail, and what it says of a resource.

use serde_json::Value;

use super::cel::{self, Budget, Causes, Program};
use super::{deprecated, resource};
use crate::model::api::guardrail;
use crate::model::kinds;
use crate::model::resource::Kind;
use crate::model::text::shorten;
use crate::reconcile::diff::Wiring;

#[derive(Debug)]
pub struct Rule {
    /// Below the guardrail's `spec`.
    pub path: String,
    pub kind: String,
    pub message: String,
    pub source: String,
    program: Program,
}

/// A resource as rules see it. Nobody knows whether Google goes by a deprecated field or by its replacement, so where
/// they differ there are two readings, and a rule must hold for both.
pub struct Readings(Vec<cel::Value>);

impl Readings {
    pub fn new(kind: &Kind, resource: &Value) -> Self {
        let other = deprecated::other_reading(kind, resource);
        let readings = [resource].into_iter().chain(&other);
        let held = readings.map(|it| resource::as_held(kind, it));
        Self(held.map(|it| cel::Value::from(&it)).collect())
    }
}

impl Rule {
    pub fn compile(
        index: usize,
        written: &guardrail::Rule,
        wiring: &Wiring,
    ) -> Result<Self, String> {
        let kind =
            kinds::named(&written.kind).ok_or("is about a kind that this release doesn't know")?;
        let program = Program::compile(&written.expression, resource::type_of(kind, wiring));
        let default = || format!("This must hold: {}", shorten(&written.expression, 300));
        Ok(Self {
            path: format!("rules[{index}]"),
            kind: written.kind.clone(),
            source: written.expression.clone(),
            message: written.message.clone().unwrap_or_else(default),
            program: program.map_err(|cause| {
                let cause = shorten(cause.trim_end_matches('.'), 400);
                format!("doesn't compile: {cause}")
            })?,
        })
    }

    pub fn holds(&self, resource: &Readings, budget: &mut Budget) -> Result<bool, String> {
        for reading in &resource.0 {
            if !self.program.evaluate(reading, budget)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether it fails afterwards in some way in which it didn't before. If that costs too much to tell, it does.
    pub fn is_worse(&self, before: &Readings, after: &Readings, budget: &mut Budget) -> bool {
        let mut causes = |resource: &Readings| -> Option<Vec<Causes>> {
            let readings = resource.0.iter();
            readings.map(|it| self.program.causes(it, budget)).collect()
        };
        let (Some(before), Some(after)) = (causes(before), causes(after)) else {
            return true;
        };
        let is_old = |new: &Causes| before.iter().any(|old| new.are_among(old));
        !after.iter().all(is_old)
    }
}
