//! `deop pull` on plain files. Kustomize is in the end-to-end tests.

use crate::cli::simulation::*;

const APP_FILE: &str = r#"# The helpdesk.
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: Assistant
metadata: {name: a}
spec:
  project: acme
  engineRef: {name: app}
  displayName: 'Helpdesk'   # People see this.
  description: "Stays"
  generationConfig:
    systemInstruction:
      additionalSystemInstructionFrom: {configMapKeyRef: {name: prompts, key: prompt}}
  customerPolicy:
    bannedPhrases:
      # From legal.
      - phrase: falcon
---
apiVersion: discoveryengine.deop.dev/v1alpha1
kind: SearchEngine
metadata: {name: app}
spec: {project: acme, dataStoreRefs: [{name: hr}, {name: it}]}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: prompts}
data:
  prompt: |
    Be brief.
    Be kind.
"#;

fn stores() -> String {
    documents(&["hr", "it", "legal"].map(|name| object("DataStore", name, json!({}))))
}

fn pull(w: &World, file: &std::path::Path, flags: &[&str]) -> Output {
    w.deop(
        &[
            &["pull", "--rate-limit=0", "-f", file.to_str().unwrap()],
            flags,
        ]
        .concat(),
        "",
    )
}

fn applied(text: &str) -> World {
    let w = World::new();
    w.apply(text);
    await_all_ready(&w);
    World {
        operator: None,
        ..w
    }
}

#[test]
fn exactly_the_values_that_differ_change_however_the_file_is_saved() {
    let whole = APP_FILE.to_owned() + &stores();
    let (w, folder) = (applied(&whole), scratch());
    let phrases = json!([{"phrase": "falcon"}, {"phrase": "eagle: old"}]);
    w.edit(
        ASSISTANT,
        json!({
            "displayName": "It's down",
            "generationConfig": instruction("Be brief.\nQuote no prices.\n"),
            "customerPolicy": {"bannedPhrases": phrases},
            "disableLocationContext": true,
        }),
    );
    w.edit(APP, json!({"dataStoreIds": ["hr", "legal"]}));
    let expected = whole
        .replace("'Helpdesk'", "'It''s down'")
        .replace("Be kind.", "Quote no prices.")
        .replace("falcon\n", "falcon\n      - phrase: \"eagle: old\"\n")
        .replace("{name: it}]", "{name: legal}]");
    let on_windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    for (before, after) in [
        (whole.clone(), expected.clone()),
        (on_windows(&whole), on_windows(&expected)),
    ] {
        let file = write(folder.path(), "app.yaml", &before);
        assert_has(
            &pull(&w, &file, &["--dry-run"]).expect(0).out,
            &["displayName", "It's down"],
        );
        assert_eq!(std::fs::read_to_string(&file).unwrap(), before);
        pull(&w, &file, &[]).expect(0);
        assert_eq!(std::fs::read_to_string(&file).unwrap(), after);
        assert_has(
            &pull(&w, &file, &[]).expect(0).err,
            &["Google has what the files say"],
        );
        w.deop(&["plan", "-f", file.to_str().unwrap()], "")
            .expect(0);
    }
}

#[test]
fn what_has_no_place_of_its_own_is_printed_and_no_secret_is() {
    let prompts = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "p"}, "data": {"prompt": "Shared."}});
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "oauth"}, "stringData": {"secret": "hunter2hunter2"}});
    let assistant = |engine: &str| {
        object(
            "Assistant",
            engine,
            with(
                prompt_from("p"),
                json!({"engine": engine, "description": "Old"}),
            ),
        )
    };
    let whole = documents(&[
        prompts,
        secret,
        object("SearchEngine", "other", intranet()),
        assistant("app"),
        assistant("other"),
        object("Authorization", "auth", authorization()),
    ]);
    let (w, folder) = (applied(&whole), scratch());
    w.edit(
        ASSISTANT,
        json!({"generationConfig": instruction("Only here."), "description": "New"}),
    );
    let file = write(folder.path(), "all.yaml", &whole);
    let pulled = pull(&w, &file, &[]).expect(2);
    assert_has(
        &pulled.out,
        &[
            "not placed: Assistant default/other has its value from the same place",
            "Google has: \"Only here.\"",
        ],
    );
    assert!(!(pulled.out + &pulled.err).contains("hunter2"));
    assert_eq!(
        std::fs::read_to_string(&file).unwrap(),
        whole.replacen("\"Old\"", "\"New\"", 1)
    );

    let rendered = w
        .deop(&["pull", "--rate-limit=0", "-f=-"], &whole)
        .expect(2);
    assert_has(&rendered.out, &["a template", "Google has: \"New\""]);
}

#[test]
fn a_member_who_was_taken_out_goes_and_one_who_was_added_stays_out() {
    let grant = |members: &[&str]| {
        object(
            "IamGrant",
            "g",
            json!({"engine": "app", "role": "roles/discoveryengine.user", "members": members}),
        )
        .to_string()
    };
    let before = grant(&["user:ada@example.com", "user:eve@example.com"]);
    let (w, folder) = (applied(&before), scratch());
    set_bindings(
        &w,
        APP,
        json!([{"role": "roles/discoveryengine.user", "members": ["user:ada@example.com", "user:bob@example.com"]}]),
    );
    let file = write(folder.path(), "grant.json", before);
    pull(&w, &file, &[]).expect(0);
    assert_eq!(
        std::fs::read_to_string(file).unwrap(),
        grant(&["user:ada@example.com"])
    );
}

#[test]
fn an_item_that_moves_keeps_its_references_and_a_missing_resource_is_left_to_the_user() {
    let tool = json!({"discoveryEngineSearchToolConfig": {"engineRef": {"name": "app"}}});
    let frame = |intent: &str| json!({"verticalIntent": intent, "initialPrompt": {"instructions": intent, "tools": [tool]}});
    let whole = documents(&[
        object("SearchEngine", "app", intranet()),
        object(
            "AiModeEngine",
            "ai",
            json!({"answerAgent": {"frames": [frame("ONE"), frame("TWO")]}}),
        ),
        object("Agent", "fx", agent("Rates")),
    ]);
    let (w, folder) = (applied(&whole), scratch());
    let engine = format!("{COLLECTION}/engines/ai");
    let mut config = w.google.get(&engine)["engineConfig"].take();
    let frames = config["answerAgent"]["frames"].as_array_mut().unwrap();
    frames.reverse();
    frames
        .iter_mut()
        .for_each(|it| it["initialPrompt"]["instructions"] = json!("Fixed"));
    w.google.console(
        "PATCH",
        &format!("{engine}?updateMask=engineConfig.answerAgent"),
        json!({"engineConfig": config}),
    );
    w.edit(
        text(&w.get("Agent", "fx")["status"]["resourceName"]),
        json!({"displayName": "Other"}),
    );
    let file = write(folder.path(), "all.yaml", &whole);
    assert_has(
        &pull(&w, &file, &[]).expect(2).out,
        &["Agent default/fx, not placed"],
    );
    let after = &parse(&std::fs::read_to_string(file).unwrap())[1]["spec"]["answerAgent"]["frames"];
    let fixed = |intent| {
        with(
            frame(intent),
            json!({"initialPrompt": {"instructions": "Fixed", "tools": [tool]}}),
        )
    };
    assert_eq!(*after, json!([fixed("TWO"), fixed("ONE")]));
}
