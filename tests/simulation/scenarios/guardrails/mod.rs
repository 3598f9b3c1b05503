//! Guardrail.

mod commands;
mod floors;
mod phrase_lists;
mod rules;
#[path = "../../../shared/floors.rs"]
mod specs;

use super::super::*;
use specs::*;
