//! Argo CD's health script, Helm's waiting, Kustomize, and monitoring.

use crate::world::*;

fn lua_literal(value: &Value) -> String {
    let table = |entries: Vec<String>| format!("{{{}}}", entries.join(","));
    match value {
        Value::Null => "nil".into(),
        Value::Array(items) => table(items.iter().map(lua_literal).collect()),
        Value::Object(fields) => table(
            fields
                .iter()
                .map(|(key, value)| format!("[{}]={}", json!(key), lua_literal(value)))
                .collect(),
        ),
        scalar => scalar.to_string(),
    }
}

/// Runs the kind's script from the patch as Argo CD does: with `obj`, and without the string library.
fn health(scripts: &Value, object: &Value) -> String {
    let script = text(
        &scripts[format!(
            "resource.customizations.health.discoveryengine.deop.dev_{}",
            text(&object["kind"])
        )],
    );
    let program = format!(
        "local script = function()\n{script}\nend\nsetfenv(script, {{obj = {}, ipairs = ipairs}})\nio.write(script().status)",
        lua_literal(object)
    );
    run(command("lua").arg("-"), program).expect(0).out
}

#[test]
fn argo_cd_health_follows_real_statuses() {
    let mut w = World::new();
    w.put_text("ConfigMap", "argocd-cm", json!({"url": "kept"}));
    w.kubectl(
        &[
            "patch",
            "configmap",
            "argocd-cm",
            "--patch-file",
            "integrations/argocd/argocd-cm.yaml",
        ],
        "",
    )
    .expect(0);
    let scripts = w.get("ConfigMap", "argocd-cm")["data"].clone();
    let kinds = std::fs::read_dir(root().join(CRDS)).unwrap().count();
    assert_eq!(scripts.as_object().unwrap().len(), kinds + 1);
    w.google
        .fault(json!({"path": "projects/busy/", "status": 429}));
    for (kind, spec, reason, expected) in [
        ("Assistant", json!({"engine": "app"}), "Synced", "Healthy"),
        (
            "Agent",
            with(agent("A"), json!({"engine": "absent"})),
            "WaitingForDependency",
            "Progressing",
        ),
        (
            "DataStore",
            json!({"project": "busy"}),
            "Retrying",
            "Progressing",
        ),
        ("SearchEngine", json!({}), "Rejected", "Degraded"),
        (
            "ReasoningEngine",
            json!({"location": "us-east4", "managementPolicy": "Observe"}),
            "NotFound",
            "Degraded",
        ),
        (
            "Authorization",
            with(authorization(), json!({"suspend": true})),
            "Suspended",
            "Healthy",
        ),
    ] {
        w.put(kind, "x", spec);
        w.wait(kind, "x", reason);
        assert_eq!(health(&scripts, &w.get(kind, "x")), expected, "{reason}");
    }
    w.operator = None;
    w.put(
        "Assistant",
        "x",
        json!({"engine": "app", "description": "not seen yet"}),
    );
    w.put("AiModeEngine", "x", json!({}));
    assert_eq!(
        ["Assistant", "AiModeEngine"].map(|kind| health(&scripts, &w.get(kind, "x"))),
        ["Progressing"; 2]
    );
    assert_eq!(
        health(&scripts, &object("ProjectAccess", "x", json!({}))),
        "Healthy"
    );
}

/// Installs or upgrades a chart of these objects, and waits.
fn helm(w: &World, objects: &[Value], flags: &[&str]) -> Output {
    let chart = scratch();
    write(
        chart.path(),
        "Chart.yaml",
        "{apiVersion: v2, name: app, version: 1.0.0}",
    );
    write(chart.path(), "templates/all.yaml", documents(objects));
    let mut helm = w.cluster.tool("helm");
    helm.args(["upgrade", "--install", "app", "--wait", "-n", &w.namespace]);
    run(helm.arg("--timeout=80s").args(flags).arg(chart.path()), "")
}

fn checked(prompt: &str) -> Value {
    let verify = json!({"attempts": 1, "checks": [{"name": "c", "query": "Why?", "expect": {"contains": ["good"]}}]});
    json!({"engine": "app", "generationConfig": instruction(prompt), "verify": verify})
}

#[test]
fn helm_waits_for_ready_fails_on_stalled_and_is_held_by_no_suspension_but_that_of_a_failed_change()
{
    let w = World::new();
    let install = |spec, flags: &[&str]| helm(&w, &[object("Assistant", "a", spec)], flags);
    let suspended = |prompt| with(checked(prompt), json!({"suspend": true}));
    w.google
        .fault(json!({"path": ":streamAssist", "delayMs": 2000}));
    install(checked("good"), &[]).expect(0);
    assert_eq!(reason_of(&w.get("Assistant", "a")), Some("Synced"));
    install(suspended("good"), &["--rollback-on-failure"]).expect(0);
    assert_eq!(reason_of(&w.get("Assistant", "a")), Some("Suspended"));
    let failed = install(checked("bad"), &[]).expect(1).err;
    assert!(
        failed.contains("Failed") && !failed.contains("deadline"),
        "{failed}"
    );
    assert_eq!(
        reason_of(&w.get("Assistant", "a")),
        Some("VerificationFailed")
    );
    install(suspended("bad"), &["--timeout=4s"]).expect(1);
    assert_eq!(
        w.wait("Assistant", "a", "Suspended")["conditions"][0]["status"],
        "Unknown"
    );
}

#[test]
fn helm_finishes_a_rename_with_or_without_an_edit() {
    let w = World::with(&["--handover-grace=5s"]);
    let app = |prefix: &str, description: &str| {
        let engine = format!("{prefix}-engine");
        let assistant = json!({"engineRef": {"name": engine}, "description": description});
        [
            object(
                "SearchEngine",
                &engine,
                with(intranet(), json!({"id": "e"})),
            ),
            object("Assistant", &format!("{prefix}-assistant"), assistant),
            object("Agent", &format!("{prefix}-agent"), agent("Helper")),
        ]
    };
    helm(&w, &app("one", "First"), &[]).expect(0);
    w.google.take();
    helm(&w, &app("two", "First"), &[]).expect(0);
    helm(&w, &app("three", "Edited"), &[]).expect(0);
    assert_eq!(w.google.writes(), ["PATCH default_assistant description"]);
}

#[test]
fn kustomize_renames_references_but_no_cloud_id() {
    let (w, folder) = (World::new(), scratch());
    let build = |overlay: &str| {
        run(
            command("kustomize")
                .arg("build")
                .arg(format!("examples/kustomize/{overlay}")),
            "",
        )
        .expect(0)
        .out
    };
    for overlay in ["dev", "prod"] {
        w.apply(&build(overlay));
        await_all_ready(&w);
        let assistant = ASSISTANT
            .replace("acme", &format!("acme-{overlay}"))
            .replace("/app/", "/intranet/");
        assert_eq!(
            w.google.get(&assistant)["generationConfig"],
            instruction("# Role\n\nAnswer from company policy only.\n")
        );
        assert_eq!(
            w.get("Assistant", &format!("{overlay}-helpdesk"))["spec"]["engineRef"]["name"],
            format!("{overlay}-intranet")
        );
    }
    // Without the id, a new prefix shows in the plan as a replacement.
    let base = write(folder.path(), "base.yaml", build("dev"));
    let renamed = build("dev")
        .replace("  id: intranet\n", "")
        .replace("dev-intranet", "new-intranet");
    let plan = w
        .deop(
            &["plan", "-f", "-", "--base", base.to_str().unwrap()],
            &renamed,
        )
        .out;
    assert_has(&plan, &["new-intranet", "dev-intranet", "replace"]);
}

#[test]
fn metrics_and_logs_have_what_the_alerts_and_the_dashboard_use() {
    let w = World::with(&["--log-format=json", "--rate-limit=50"]);
    w.sync(
        "Assistant",
        "watched",
        json!({"engine": "app", "description": "x", "verify": {"checks": [{"name": "c", "query": "Why?"}]}}),
    );
    w.edit(ASSISTANT, json!({"description": "console"}));
    w.event("DriftCorrected");
    w.wait("Assistant", "watched", "Synced");
    let metrics = w.operator().page("/metrics").1;
    assert_has(
        &metrics,
        &[
            "deop_objects{kind=\"Assistant\",state=\"Ready\"} 1",
            "deop_drift_corrections_total{kind=\"Assistant\"} 1",
            "deop_google_requests_total{service=\"discoveryengine\",method=\"PATCH\",code=\"200\"} 2",
        ],
    );
    assert!(!metrics.contains("watched") && !metrics.contains("acme"));
    let metric_name = regex::Regex::new("deop_[a-z_]+").unwrap();
    for file in ["alerts.yaml", "dashboard.json"] {
        let source = std::fs::read_to_string(root().join("charts/deop/files").join(file)).unwrap();
        for name in metric_name.find_iter(&source) {
            assert!(
                ["{", " "]
                    .iter()
                    .any(|next| metrics.contains(&format!("\n{}{next}", name.as_str()))),
                "{}",
                name.as_str()
            );
        }
    }
    let lines: Vec<Value> = w
        .operator()
        .log()
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert_eq!(
        lines
            .iter()
            .find(|line| line["reason"] == "DriftCorrected")
            .unwrap()["span"]["object"],
        "watched"
    );

    run(
        command("promtool").args(["test", "rules", "tests/alerts.yaml"]),
        "",
    )
    .expect(0);
    let (dashboard, folder): (Value, _) = (
        serde_json::from_str(include_str!("../../charts/deop/files/dashboard.json")).unwrap(),
        scratch(),
    );
    let rules: Vec<_> = items(&dashboard["panels"])
        .iter()
        .map(|panel| json!({"record": "panel", "expr": panel["targets"][0]["expr"]}))
        .collect();
    let file = write(
        folder.path(),
        "panels.yaml",
        json!({"groups": [{"name": "panels", "rules": rules}]}).to_string(),
    );
    run(command("promtool").args(["check", "rules"]).arg(file), "").expect(0);
}
