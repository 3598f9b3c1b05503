//! `deop doctor`.

use crate::world::*;

#[test]
fn it_names_what_is_missing_with_the_command_that_fixes_it_and_only_reads() {
    let w = World::idle();
    let doctor = |more: &[&str]| {
        w.deop(
            &[&["doctor", "--project", "acme", "--no-cluster"], more].concat(),
            "",
        )
    };
    w.google.set(json!({"listOwnAgentsOnly": false}));
    assert_has(
        &doctor(&[]).expect(0).out,
        &[
            "Identity: deop@example.iam.gserviceaccount.com",
            "are granted",
            "make contract",
        ],
    );

    w.google.set(json!({"deniedPermissions": ["discoveryengine.controls.update", "discoveryengine.locations.", "aiplatform."]}));
    w.google
        .fault(json!({"path": "/templates", "status": 403, "reason": "SERVICE_DISABLED"}));
    assert_has(
        &doctor(&[]).expect(2).out,
        &[
            "problem  Permissions for Control in run: Missing: discoveryengine.controls.update.",
            "discoveryengine.locations.setUpDataConnector",
            "warning  Permissions for ReasoningEngine in run, plan and export",
            "$ gcloud projects add-iam-policy-binding acme --member serviceAccount:deop@example.iam.gserviceaccount.com --role roles/discoveryengine.admin",
            "$ gcloud services enable modelarmor.googleapis.com --project acme",
        ],
    );
    assert_eq!(
        doctor(&["--kind=Assistant", "-o", "json"]).expect(0).json()["healthy"],
        true
    );
    assert_has(
        &doctor(&["--credentials-file=/nowhere"]).expect(2).out,
        &["problem  Identity: ", "/nowhere"],
    );
    assert_eq!(w.google.writes(), NO_WRITES);
}

#[test]
fn with_a_cluster_it_checks_the_crds_the_operator_and_argo_cd() {
    let (_lock, mut w) = World::exclusive();
    let cluster = w.cluster.clone();
    w.put_text("ConfigMap", "argocd-cm", json!({}));
    let old = json!([{"op": "remove", "path": "/spec/versions/0/schema/openAPIV3Schema/properties/status/properties/uses"}]);
    cluster
        .kubectl(
            &[
                "patch",
                "crd",
                "agents.discoveryengine.deop.dev",
                "--type=json",
                "-p",
                &old.to_string(),
            ],
            "",
        )
        .expect(0);
    delete_the_sitemap_crd(&cluster);
    // Neither of these is the operator's.
    for (name, holder) in [("videoprocessor", "pod_0123abcd"), ("deop-backup", "pod")] {
        let spec = json!({"holderIdentity": holder, "renewTime": "2999-01-01T00:00:00.000000Z"});
        let lease = json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": name}, "spec": spec});
        cluster.try_apply(&w.namespace, &lease).unwrap();
    }
    let doctor = |w: &World| w.deop(&["doctor", "--project", "acme"], "");
    assert_has(
        &doctor(&w).expect(2).out,
        &[
            "Sitemap is missing, Agent is older",
            "No Deployment or Lease",
            "patch configmap argocd-cm",
        ],
    );

    cluster.apply_crds(&["agents", "sitemaps"]);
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
    w.start(&["--leader-elect"]);
    assert_has(
        &doctor(&w).expect(0).out,
        &[
            "are current",
            "It holds the Lease",
            "It has the health script",
            "ok       Names",
        ],
    );

    let schema = json!({"openAPIV3Schema": {"type": "object"}});
    let rival = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "agents.a.example.com"},
        "spec": {
            "group": "a.example.com",
            "scope": "Namespaced",
            "names": {"kind": "Agent", "plural": "agents"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        },
    });
    w.apply(&rival.to_string());
    let warning = "warning  Names: kubectl may take one kind for another. Write deopagents to tell deop's Agent from agents.a.example.com.";
    until(warning, || doctor(&w).expect(0).out.contains(warning));
    w.put("Agent", "ours", agent("Ours"));
    for name in ["deopagent", "deopagents"] {
        let found = w.kubectl(&["get", name, "-o", "name"], "").expect(0).out;
        assert_eq!(found, "agent.discoveryengine.deop.dev/ours\n");
    }
    w.remove("Agent", "ours");
    w.kubectl(&["delete", "crd", "agents.a.example.com"], "")
        .expect(0);
}
