//! The chart, with real Helm. It installs CRDs and watches every namespace, so it has a control plane of its own.

mod advice;
mod namespaces;

use crate::world::*;

fn helm(cluster: &Cluster, chart: &str, values: &Value) -> Output {
    run(
        cluster.tool("helm").args([
            "upgrade",
            "--install",
            "deop",
            chart,
            "-n",
            "system",
            "--reset-values",
            "-f",
            "-",
        ]),
        values.to_string(),
    )
}

/// The chart of an earlier release, in which one CRD differs.
fn older_chart() -> tempfile::TempDir {
    let chart = scratch();
    let mut copy = command("cp");
    run(copy.args(["-R", "charts/deop/."]).arg(chart.path()), "").expect(0);
    let crd = "files/crds/agents.yaml";
    let older = std::fs::read_to_string(chart.path().join(crd))
        .unwrap()
        .replace("Who can use the agent.", "Old words.")
        .replace("spec-digest", "older-digest");
    write(chart.path(), crd, older);
    chart
}

fn deployment(cluster: &Cluster) -> Value {
    cluster
        .kubectl(
            &["-n", "system", "get", "deployment", "deop", "-o", "json"],
            "",
        )
        .json()["spec"]["template"]
        .take()
}

/// There is no kubelet, so the binary runs here with the pod's arguments and its ServiceAccount's token.
fn run_pod(w: &mut World) {
    w.operator = None;
    let pod = deployment(&w.cluster)["spec"].take();
    let token = w
        .cluster
        .kubectl(
            &[
                "-n",
                "system",
                "create",
                "token",
                text(&pod["serviceAccountName"]),
            ],
            "",
        )
        .expect(0)
        .out;
    let args = items(&pod["containers"][0]["args"])
        .iter()
        .map(text)
        .filter(|arg| !arg.starts_with("--listen"));
    let operator = Operator::spawn(deop().args(args).env(
        "KUBECONFIG",
        w.cluster.kubeconfig_with(None, Some(token.trim())),
    ));
    w.operator.insert(operator).await_log("reconciling");
}

/// With a quarter to spare, so that a new kind fails here before it fails a user's install.
fn assert_fits_size_limits(cluster: &Cluster) {
    const SECRET_BYTES: usize = 1 << 20;
    const ANNOTATION_BYTES: usize = 256 << 10;
    let list = [
        "-n",
        "system",
        "get",
        "secrets",
        "-l",
        "owner=helm",
        "-o",
        "json",
    ];
    let releases = cluster.kubectl(&list, "").json();
    let release_bytes = text(&releases["items"][0]["data"]["release"]).len() * 3 / 4;
    assert!(
        (1..SECRET_BYTES * 3 / 4).contains(&release_bytes),
        "Helm keeps the release in a Secret: {release_bytes} bytes"
    );
    for crd in cluster.crds() {
        let bytes = crd["spec"].to_string().len();
        assert!(
            bytes < ANNOTATION_BYTES * 3 / 4,
            "Argo CD's client-side apply copies {} into an annotation",
            crd["metadata"]["name"]
        );
    }
}

fn assert_crds_are_never_pruned(cluster: &Cluster) {
    let crds = cluster.crds();
    assert!(crds.len() > 25);
    for crd in crds {
        let annotations = &crd["metadata"]["annotations"];
        for (key, value) in [
            (
                "argocd.argoproj.io/sync-options",
                "Delete=false,Prune=false",
            ),
            ("helm.sh/resource-policy", "keep"),
            ("kustomize.toolkit.fluxcd.io/prune", "disabled"),
        ] {
            assert_eq!(annotations[key], value, "{}", crd["metadata"]["name"]);
        }
    }
}

fn stop_pod(w: &mut World) {
    let mut operator = w.operator.take().unwrap();
    operator.signal("TERM");
    assert_eq!(operator.exit_code(), Some(0));
    assert!(!operator.log().contains("forbidden"));
}

#[test]
fn install_upgrade_and_uninstall() {
    let (cluster, old_chart) = (Cluster::start(), older_chart());
    let restricted =
        json!({"name": "system", "labels": {"pod-security.kubernetes.io/enforce": "restricted"}});
    cluster
        .try_apply(
            "",
            &json!({"apiVersion": "v1", "kind": "Namespace", "metadata": restricted}),
        )
        .unwrap();
    let mut w = World::on(&cluster);
    let values = json!({"google": {"endpoint": w.google.endpoint(), "workloadIdentity": "a@b.example"}, "networkPolicy": {"enabled": true}, "rateLimit": 0});

    assert_has(
        &helm(&cluster, old_chart.path().to_str().unwrap(), &values)
            .expect(0)
            .out,
        &["roles/iam.workloadIdentityUser", "[system/deop]"],
    );
    assert_fits_size_limits(&cluster);
    assert_crds_are_never_pruned(&cluster);
    assert_crds_are_never_pruned(&SHARED);
    cluster.await_crds();
    let pod = with(
        deployment(&cluster),
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}}),
    );
    cluster
        .kubectl(
            &["-n", "system", "create", "--dry-run=server", "-f", "-"],
            &pod.to_string(),
        )
        .expect(0);
    run_pod(&mut w);
    apply_examples(&w);
    w.remove("Agent", "leave-booker");
    w.event("Deleted");
    stop_pod(&mut w);

    let can = |who: &str, what: &str| {
        cluster
            .kubectl(
                &[
                    &["auth", "can-i", "--as", who],
                    &what.split(' ').collect::<Vec<_>>()[..],
                ]
                .concat(),
                "",
            )
            .code
            == 0
    };
    cluster
        .kubectl(
            &[
                "create",
                "rolebinding",
                "editor",
                "--clusterrole=edit",
                "--user=editor",
            ],
            "",
        )
        .expect(0);
    until("the roles are aggregated", || can("editor", "list agents"));
    assert!(!can("editor", "create assistants") && !can("editor", "delete datastores"));

    let narrow = with(
        values,
        json!({"watchNamespaces": [w.namespace], "authorizations": {"enabled": false}, "requireProjectAccess": true}),
    );
    helm(&cluster, "charts/deop", &narrow).expect(0);
    assert_has(
        &cluster
            .kubectl(
                &[
                    "get",
                    "crd",
                    "agents.discoveryengine.deop.dev",
                    "-o",
                    "json",
                ],
                "",
            )
            .out,
        &["Who can use the agent."],
    );
    until("an editor may write", || can("editor", "create assistants"));
    assert!(
        !can("editor", "patch assistants --subresource=status")
            && !can("editor", "delete guardrails")
            && !can("editor", "create projectaccesses")
    );
    let operator = "system:serviceaccount:system:deop";
    assert!(
        !can(operator, &format!("get secrets -n {}", w.namespace))
            && !can(operator, "list assistants -n default")
    );
    w.put(
        "ProjectAccess",
        "grant",
        json!({"project": "acme-prod", "namespaces": [w.namespace]}),
    );
    w.put("Guardrail", "rules", json!({"projects": ["other"], "action": "Audit", "locations": ["global"], "assistant": {"webGroundingType": "WEB_GROUNDING_TYPE_DISABLED"}}));
    cluster
        .kubectl(&["--as=editor", "get", "deop"], "")
        .expect(0);
    cluster
        .kubectl(&["-n", "default", "delete", "deop", "--all"], "")
        .expect(0);
    assert!(w.get("ProjectAccess", "grant").is_object() && w.get("Guardrail", "rules").is_object());
    run_pod(&mut w);
    w.sync("DataStore", "new", json!({"project": "acme-prod"}));
    stop_pod(&mut w);

    let before = w.google.state();
    run(
        cluster
            .tool("helm")
            .args(["uninstall", "deop", "-n", "system"]),
        "",
    )
    .expect(0);
    assert_eq!(reason_of(&w.get("DataStore", "new")), Some("Synced"));
    assert!(
        w.get("DataStore", "new")["metadata"]["deletionTimestamp"].is_null()
            && w.google.state() == before
    );
    helm(&cluster, "charts/deop", &json!({})).expect(0);
}

#[test]
fn the_test_in_real_pods_refuses_a_cluster_that_has_the_crds() {
    let places_of_tools = ["HOME", "XDG_CACHE_HOME", "DEOP_TOOLS_DIR"];
    let mut script = SHARED.tool("scripts/test-cluster.sh");
    script.envs(std::env::vars().filter(|(name, _)| places_of_tools.contains(&name.as_str())));
    let refusal = run(script.env("DEOP_IMAGES", "/nowhere"), "").expect(1).err;
    assert_has(&refusal, &["has deop's CRDs"]);
    let namespace = Cluster::path("", "Namespace", "deop-test");
    assert_eq!(SHARED.call("GET", &namespace, &Value::Null).0, 404);
}

#[test]
fn values_are_checked_and_every_option_renders() {
    let template = |values: Value, only: &[&str]| {
        run(
            command("helm")
                .args(["template", "x", "charts/deop", "-f", "-"])
                .args(only),
            with(values, json!({"crds": {"install": false}})).to_string(),
        )
    };
    assert_has(
        &template(json!({"intervall": "5m"}), &[]).expect(1).err,
        &["intervall"],
    );
    assert_has(
        &template(json!({"leaderElection": {"enabled": false}}), &[])
            .expect(1)
            .err,
        &["leaderElection.enabled must be true"],
    );
    for (google, words) in [
        (
            json!({"credentialsSecret": {"name": "key"}, "quotaProject": 123456789012_u64}),
            ["secretName: \"key\"", "--quota-project=123456789012"],
        ),
        (
            json!({"federationAudience": "//iam.googleapis.com/pool"}),
            ["\"type\": \"external_account\"", "serviceAccountToken"],
        ),
    ] {
        let values = json!({"google": google, "selector": "a in (b, c)", "nodeSelector": {"a": "b"}, "extraVolumes": [{"name": "v", "emptyDir": {}}]});
        let rendered = template(values, &[]).expect(0).out;
        assert_has(
            &rendered,
            &[
                words[0],
                words[1],
                "--credentials-file=",
                "PodDisruptionBudget",
                "topologySpreadConstraints",
            ],
        );
        SHARED
            .kubectl(&["create", "--dry-run=server", "-f", "-"], &rendered)
            .expect(0);
    }
    let on = json!({"enabled": true, "labels": {"release": "prometheus"}});
    let monitoring =
        json!({"metrics": {"serviceMonitor": on, "prometheusRule": on, "dashboard": on}});
    let rendered = template(monitoring, &["--show-only", "templates/monitoring.yaml"])
        .expect(0)
        .out;
    assert_has(
        &rendered,
        &[
            "kind: ServiceMonitor",
            "honorLabels: true",
            "release: prometheus",
            "grafana_dashboard",
            "deop_leader{job=\"x-deop\", namespace=\"default\"}",
        ],
    );
    let (rules, folder) = (
        rendered
            .split("---")
            .find(|part| part.contains("PrometheusRule"))
            .unwrap(),
        scratch(),
    );
    let file = write(
        folder.path(),
        "rules.yaml",
        rules.split_once("\nspec:").unwrap().1,
    );
    // With no pod to scrape, the alert can get its labels only from the rule.
    let firing = r#"ALERTS{alertname="DeopHasNoLeader", alertstate="firing", job="x-deop", namespace="default", severity="critical"}"#;
    let case = json!({"expr": "ALERTS", "eval_time": "10m", "exp_samples": [{"labels": firing, "value": 1}]});
    let test =
        json!({"rule_files": [file], "tests": [{"interval": "1m", "promql_expr_test": [case]}]});
    let test = write(folder.path(), "test.yaml", test.to_string());
    run(command("promtool").args(["test", "rules"]).arg(test), "").expect(0);
}
