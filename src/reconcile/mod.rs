//! Every decision that deop makes: what differs from a manifest (`diff`), what to do about it (`lifecycle`), what
//! guardrails allow (`guardrail`), and what goes into history. It does no I/O and has no clock, so the operator,
//! `deop plan` and the tests all run the same code. Start with `lifecycle/apply.rs`.

pub mod diff;
pub mod field_diff;
pub mod guardrail;
pub mod history;
pub mod lifecycle;
mod line_diff;
pub mod manifest_values;
mod migration;
pub mod preflight_copy;
#[cfg(test)]
mod public_names;
pub mod schedule;
