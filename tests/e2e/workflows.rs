//! The shell steps of the pull request workflow, with a stand-in for `gh`.

use std::path::Path;

use crate::world::*;

const COMMITS: &str = r#"
    git init -q -b main && git config user.name test && git config user.email test@example.com
    git commit -q --allow-empty -m "Begin"
    mkdir -p manifests && cp -R "$ROOT/integrations" . && cp -r "$ROOT/examples/kustomize" manifests
    git add -A && git commit -q -m "Add the helpdesk"
    git switch -q -c change && echo "Be brief." >>manifests/kustomize/base/system.md
    sed -i '/^  verify:/,$d' manifests/kustomize/base/app.yaml && git commit -q -am "Edit"
    git switch -q main && git merge -q --no-ff --no-edit change"#;

/// Runs the steps after the install as GitHub would, and returns the calls of `gh`.
fn run_steps(w: &World, checkout: &Path, is_trusted: bool, comments: Value) -> String {
    let workflow: Value =
        serde_saphyr::from_str(include_str!("../../integrations/github/plan.yml")).unwrap();
    let temporary = scratch();
    let log = write(temporary.path(), "gh.log", "");
    let binary = Path::new(env!("CARGO_BIN_EXE_deop")).parent().unwrap();
    for step in items(&workflow["jobs"]["plan"]["steps"]) {
        let is_skipped = step["if"] == "env.IS_TRUSTED == 'true'" && !is_trusted;
        let Some(script) = step["run"]
            .as_str()
            .filter(|_| step["name"] != "Install deop" && !is_skipped)
        else {
            continue;
        };
        let mut shell = command("bash");
        shell.args(["-e", "-c", script]).current_dir(checkout);
        shell.env(
            "PATH",
            format!(
                "{}:{}:{}",
                root().join("tests").display(),
                binary.display(),
                *PATH
            ),
        );
        shell
            .env("RUNNER_TEMP", temporary.path())
            .env("GH_LOG", &log)
            .env("GH_COMMENTS", comments.to_string());
        shell.env("DEOP_ENDPOINT", w.google.endpoint());
        shell.envs([
            ("MANIFESTS", "manifests/kustomize/prod"),
            ("GITHUB_REPOSITORY", "acme/apps"),
            ("NUMBER", "7"),
            ("ACCESS_TOKEN", "t"),
        ]);
        run(&mut shell, "").expect(0);
    }
    std::fs::read_to_string(log).unwrap()
}

#[test]
fn a_pull_request_gets_one_comment_with_its_plan() {
    let (w, checkout) = (World::idle(), scratch());
    run(
        command("bash")
            .args(["-ec", COMMITS])
            .env("ROOT", root())
            .current_dir(checkout.path()),
        "",
    )
    .expect(0);
    let comment = |id, login, body| json!({"id": id, "user": {"login": login}, "body": body});
    let marker = "<!-- deop plan of manifests/kustomize/prod -->";
    let others = [
        comment(1, "github-actions[bot]", "Coverage"),
        comment(2, "someone", marker),
    ];
    let first = run_steps(&w, checkout.path(), true, json!(others));
    assert_has(
        &first,
        &[
            "POST repos/acme/apps/issues/7/comments",
            marker,
            "Assistant default/prod-helpdesk",
            "verify is removed",
        ],
    );

    let again = run_steps(
        &w,
        checkout.path(),
        true,
        json!([others[0], comment(3, "github-actions[bot]", marker)]),
    );
    assert_has(&again, &["PATCH repos/acme/apps/issues/comments/3"]);
    assert_eq!(run_steps(&w, checkout.path(), false, json!([])), "");
}

#[test]
fn a_pull_request_that_breaks_the_answers_fails_and_says_so_in_its_summary() {
    let (w, checkout, temporary) = (World::idle(), scratch(), scratch());
    w.edit(ASSISTANT, json!({"generationConfig": instruction(GOOD)}));
    let spec = json!({"engine": "app", "generationConfig": instruction(BAD)});
    write(
        checkout.path(),
        "app.json",
        object("Assistant", "a", spec).to_string(),
    );
    write(
        checkout.path(),
        "golden.csv",
        "question,contains\nHow do I start?,please\n",
    );
    let workflow: Value =
        serde_saphyr::from_str(include_str!("../../integrations/github/verify.yml")).unwrap();
    let step = items(&workflow["jobs"]["verify"]["steps"])
        .iter()
        .find(|it| it["name"] == "Verify");
    let commits = "git init -q && git config user.name test && git config user.email test@example.com
        git commit -q --allow-empty -m Begin && mkdir manifests && mv app.json manifests && git add -A && git commit -q -m Edit";
    let binary = Path::new(env!("CARGO_BIN_EXE_deop")).parent().unwrap();
    let summary = temporary.path().join("summary.md");
    let mut shell = command("bash");
    shell
        .args([
            "-ec",
            &format!("{commits}\n{}", text(&step.unwrap()["run"])),
        ])
        .current_dir(checkout.path());
    shell
        .env("PATH", format!("{}:{}", binary.display(), *PATH))
        .env("DEOP_ENDPOINT", w.google.endpoint());
    shell
        .env("RUNNER_TEMP", temporary.path())
        .env("GITHUB_STEP_SUMMARY", &summary);
    shell.envs([
        ("MANIFESTS", "manifests"),
        ("QUESTIONS", "golden.csv"),
        ("ACCESS_TOKEN", "t"),
        ("DEOP_SETTLE", "0s"),
    ]);
    run(&mut shell, "").expect(2);
    assert_has(
        &std::fs::read_to_string(summary).unwrap(),
        &["deop verify: Failed", "WORSE", BAD],
    );
    assert!(checkout.path().join("report/index.html").exists());
}
