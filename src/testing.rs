//! Helpers for unit tests.

use proptest::test_runner::{Config, RngSeed};

/// `DEOP_FUZZ_FACTOR` multiplies the cases, for a long run.
pub fn seeded(cases: u32) -> Config {
    let cases =
        cases * std::env::var("DEOP_FUZZ_FACTOR").map_or(1, |factor| factor.parse().unwrap());
    Config {
        cases,
        rng_seed: RngSeed::Fixed(2026),
        failure_persistence: None,
        ..Config::default()
    }
}
