//! Clients that we didn't write, on the emulator.

use crate::world::*;

#[test]
fn googles_python_sdk_works() {
    let google = Emulator::start();
    assert_eq!(
        run(
            command("python3").args(["tests/clients/sdk.py", &google.url]),
            ""
        )
        .expect(0)
        .out,
        "ok\n"
    );
}

#[test]
fn the_terraform_provider_applies_rests_edits_and_destroys() {
    let folder = scratch();
    let script = r#"
        cp tests/clients/*.tf "$WORK" && cd "$WORK"
        tofu init -plugin-dir "$TOFU_PLUGINS"
        tofu apply -auto-approve -var prompt=first
        tofu plan -detailed-exitcode -var prompt=first
        tofu apply -auto-approve -var prompt=second
        "$DEOP" export --endpoint "$EMULATOR" --project acme >exported.yaml
        tofu destroy -auto-approve -var prompt=second
        curl --silent "$EMULATOR/emulator/state" >state.json"#;
    run(isolated(script).env("WORK", folder.path()), "").expect(0);
    let read = |name: &str| std::fs::read_to_string(folder.path().join(name)).unwrap();
    assert_has(
        &read("exported.yaml"),
        &[
            "kind: DataStore",
            "kind: SearchEngine",
            "additionalSystemInstruction: second",
            "phrase: falcon",
        ],
    );
    assert_eq!(read("state.json"), "{}");
}
