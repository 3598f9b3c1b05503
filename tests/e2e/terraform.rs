//! The move from Terraform, with real OpenTofu.

use crate::world::*;

#[test]
fn a_whole_app_moves_from_opentofu_and_google_sees_no_write() {
    let folder = scratch();
    let script = r#"
        cp -R tests/clients/full/* tests/clients/provider.tf "$WORK" && cd "$WORK"
        export DEOP_ENDPOINT=$EMULATOR
        writes() { curl --silent "$EMULATOR/emulator/log" | grep -vc '"method":"GET"'; }
        tofu init -plugin-dir "$TOFU_PLUGINS" >/dev/null
        tofu apply -auto-approve -parallelism=30 >/dev/null
        tofu plan -detailed-exitcode
        before=$(writes)
        "$DEOP" export --from-terraform terraform.tfstate --removed-blocks removed.tf.new >exported.yaml 2>notes.txt
        tofu show -json | "$DEOP" export --from-terraform - | cmp - exported.yaml
        rm app.tf && mv removed.tf.new removed.tf
        tofu apply -auto-approve
        tofu state list >left.txt
        [[ $(writes) == "$before" ]]
        curl --silent "$EMULATOR/emulator/state" >google.json"#;
    run(isolated(script).env("WORK", folder.path()), "").expect(0);
    let read = |name: &str| std::fs::read_to_string(folder.path().join(name)).unwrap();
    assert_eq!(read("left.txt"), "");
    assert_has(&read("notes.txt"), &["Objects exported: 22."]);
    assert_has(
        &read("removed.tf"),
        &["from = module.stores.google_discovery_engine_schema.this"],
    );
    let exported = read("exported.yaml");
    assert_has(
        &exported,
        &[
            "dataStoreRefs",
            "synonymsControlRefs",
            "responseTemplateRef",
            "defaultLicenseConfigRef",
        ],
    );
    assert!(
        read("terraform.tfstate.backup").contains("hush")
            && !(exported.clone() + &read("notes.txt")).contains("hush")
    );

    // The provider runs where the API server can't be reached, so the operator gets a copy of what it made.
    let w = World::with(&["--interval=1h"]);
    w.data_store("site&createAdvancedSiteSearch=true", json!({}));
    w.google
        .load(&serde_json::from_str(&read("google.json")).unwrap());
    w.apply(&exported);
    await_all_ready(&w);
    assert_eq!(w.google.writes(), NO_WRITES);
}

#[test]
fn grants_are_merged_and_what_stays_in_terraform_is_named() {
    let w = World::idle();
    let resource = |r#type: &str, name: &str, all: Vec<Value>| {
        let instances: Vec<_> = all
            .into_iter()
            .map(|attributes| json!({"attributes": attributes}))
            .collect();
        json!({"mode": "managed", "type": format!("google_discovery_engine_{type}"), "name": name, "instances": instances})
    };
    let member = |name: &str| json!({"engine_id": APP, "role": "roles/discoveryengine.user", "member": format!("user:{name}@example.com")});
    let conditional = with(member("c"), json!({"condition": [{"expression": "true"}]}));
    let resources = [
        resource(
            "search_engine_iam_member",
            "users",
            vec![member("a"), member("b")],
        ),
        resource("search_engine_iam_member", "sometimes", vec![conditional]),
        resource(
            "user_license",
            "unseated",
            vec![json!({"user_principal": "ada@example.com", "license_config": ""})],
        ),
        resource(
            "search_engine",
            "gone",
            vec![json!({"id": format!("{COLLECTION}/engines/gone")})],
        ),
    ];
    let folder = scratch();
    let blocks = folder.path().join("removed.tf");
    let export = |state: &str| {
        w.deop(
            &[
                "export",
                "--from-terraform",
                "-",
                "--removed-blocks",
                blocks.to_str().unwrap(),
            ],
            state,
        )
    };
    let exported = export(&json!({"version": 4, "resources": resources}).to_string()).expect(1);
    assert_eq!(exported.out.matches("kind: IamGrant").count(), 1);
    assert_has(&exported.out, &["user:a@example.com", "user:b@example.com"]);
    assert_has(
        &exported.err,
        &[
            "sometimes stays in Terraform",
            "unseated stays in Terraform",
            "gone stays in Terraform",
        ],
    );
    assert_eq!(
        std::fs::read_to_string(&blocks)
            .unwrap()
            .matches("from = ")
            .count(),
        1
    );
    assert!(
        !export("{\"password\": hush}")
            .expect(1)
            .err
            .contains("hush")
    );
}
