//! deop keeps Google Discovery Engine the way Git says. Its interface is its CRDs and its command line.
//!
//! The code has seven top-level modules. Each opens with what it is for and where to start reading, and
//! `docs/concepts/architecture.md` shows how they fit together.

mod cli;
mod cluster;
mod emulator;
mod google;
#[cfg(test)]
mod layout;
mod model;
mod operator;
mod reconcile;

/// Runs the `deop` command with this process's arguments.
pub fn main() -> std::process::ExitCode {
    cli::main()
}
