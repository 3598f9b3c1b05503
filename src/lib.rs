//! deop keeps Google Discovery Engine the way Git says. Its interface is its CRDs and its command line.

mod answers;
mod cli;
mod controller;
mod emulator;
mod google;
mod kinds;
mod manifest;
mod model;
mod plan;
mod preview;
mod resolve;
#[cfg(test)]
mod testing;

/// Runs the `deop` command with this process's arguments.
pub fn main() -> std::process::ExitCode {
    cli::main()
}
