//! End-to-end tests: the real binary, a real API server, and the emulator in place of Google.

#[path = "../rig/mod.rs"]
mod rig;
mod world;

mod admission;
mod answers;
mod app;
mod argo_cd;
mod audit;
mod campaign;
mod chart;
mod checks;
mod clients;
mod coincidences;
mod conformance;
mod connectors;
mod contract;
mod credentials;
mod docs;
mod doctor;
mod export;
mod files;
mod gitops;
mod grants;
mod guardrails;
mod handover;
mod history;
mod leader;
mod lifecycle;
mod ownership;
mod plan;
mod preflight;
mod resilience;
mod review;
mod rollouts;
mod settings;
mod setup;
mod status;
mod stores;
mod tenants;
mod terraform;
mod unknowns;
mod upgrade;
mod workflows;
