//! What deop expects of Google, by plain HTTP. It runs on the emulator; with `DEOP_CONTRACT_PROJECT` and
//! `DEOP_CONTRACT_TOKEN_FILE`, it runs on that real project instead and prints how each unknown falls.

mod questions;
mod reported;
mod resources;
mod service;

use crate::world::*;
use resources::probe;
use service::Service;

#[test]
fn the_contract_holds() {
    if let Some(mut google) = Service::real() {
        google.may_start_a_trial = std::env::var_os("DEOP_CONTRACT_TRIAL").is_some();
        return println!(
            "Google behaves as these emulator settings do:\n{:#}",
            probe(&mut google)
        );
    }
    // Each probe must also tell its two sides apart, or a run on Google would settle nothing.
    let mut flipped =
        json!({"answerAgentPath": "answerAgent", "hiddenFields": ["mapsGroundingType"]});
    for round in 0..3 {
        let emulator = Emulator::start();
        emulator.set(
            [
                json!({}),
                flipped.clone(),
                json!({"aiModeAllowlisted": false}),
            ][round]
                .clone(),
        );
        let seen = probe(&mut Service::new(
            http().build().unwrap(),
            emulator.endpoint(),
            "emulated".into(),
            "acme".into(),
        ));
        let settings = emulator.call("GET", "emulator/settings", &Value::Null).1;
        for name in [
            "authorizationsNeedNumber",
            "unlistedConnectorMasks",
            "trialsNeedStartDate",
        ] {
            assert!(seen[name].is_boolean(), "the probe of {name} gave up");
        }
        for (name, value) in seen.as_object().unwrap() {
            assert_eq!(*value, settings[name], "{name} in round {round}");
            if let Some(value) = value.as_bool().filter(|_| name != "aiModeAllowlisted") {
                flipped[name] = json!(!value);
            }
        }
        let mut left = emulator.state();
        left.retain(|name, _| !name.contains("/licenseConfigs/"));
        assert!(left.is_empty(), "it cleans up after itself: {left:?}");
    }
}
