//! Runs the real operator and the real commands in one thread, on a paused clock, as part of `cargo test --lib`.
//!
//! Google is the emulator's router, called without a socket. The API server is a stand-in (`api_server/`). Time passes
//! only while a test waits, and then it jumps to the next timer, so an hour costs no more than the work in it.
//! Start with `world.rs`, which has the same methods as `tests/e2e/world.rs`.

mod api_server;
#[allow(dead_code)]
#[path = "../shared/basics.rs"]
mod basics;
pub mod clock;
pub mod cluster;
mod command;
pub mod emulator;
#[allow(dead_code)]
#[path = "../shared/google.rs"]
mod google;
mod scenarios;
mod search;
#[allow(dead_code)]
#[path = "../shared/specs.rs"]
mod specs;
#[allow(dead_code)]
#[path = "../shared/steps.rs"]
mod steps;
mod world;

use basics::*;
use clock::eventually;
use cluster::Cluster;
use emulator::Emulator;
use serde_json::{Value, json};
use specs::*;
use steps::*;
use world::*;
