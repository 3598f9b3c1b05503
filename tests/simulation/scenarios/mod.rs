//! What the operator and the commands do, by subject.

mod app;
mod changed_only;
mod checks;
mod conformance;
mod connectors;
mod controls_and_configs;
mod costs;
mod deletion;
mod grants;
mod guardrails;
mod lifecycle;
mod open_creates;
mod ownership;
mod plan;
mod plan_output;
mod plan_warnings;
mod preflight;
mod readiness;
mod records;
mod repairs;
mod resilience;
mod rollouts;
mod stores;
mod tenants;
mod unknowns;
mod withdrawn_writes;
