//! End-to-end tests: the real binary, a real API server, and the emulator in place of Google.

#[path = "../rig/mod.rs"]
mod rig;
mod world;

mod admission;
mod answers;
mod api_server;
mod app_chart;
mod apps;
mod argo_cd;
mod audit;
mod browser;
mod campaign;
mod chart;
mod clients;
mod contract;
mod crds_and_namespaces;
mod credentials;
mod demo;
mod docs;
mod doctor;
mod export;
mod files;
mod gitops;
mod guardrail_cel;
mod guardrails;
mod handover;
mod history;
mod leader;
mod limits;
mod process;
mod report;
mod status;
mod terraform;
mod tools;
mod upgrade;
mod workflows;
