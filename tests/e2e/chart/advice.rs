//! The commands that `deop doctor`, the chart and the manual give, run as they are written.

use std::path::Path;

use super::older_chart;
use crate::docs::blocks;
use crate::world::*;

fn sh(cluster: &Cluster, line: &str) -> Output {
    let folder = Path::new(env!("CARGO_BIN_EXE_deop")).parent().unwrap();
    let mut bash = cluster.tool("bash");
    bash.env("PATH", format!("{}:{}", folder.display(), *PATH));
    run(bash.args(["-eo", "pipefail", "-c", line]), "")
}

fn check(w: &World, name: &str) -> Value {
    let args = ["doctor", "--project=acme", "--kind=Assistant", "-o", "json"];
    let report = w.deop(&args, "").json();
    let mut checks = items(&report["checks"]).iter();
    checks.find(|check| check["name"] == name).unwrap().clone()
}

/// Returns the command that it ran.
#[track_caller]
fn follow(w: &World, name: &str) -> String {
    let command = text(&check(w, name)["mend"]).to_owned();
    sh(&w.cluster, &command).expect(0);
    assert_eq!(check(w, "CRDs")["result"], "ok", "after {command}");
    command
}

fn delete_a_crd(cluster: &Cluster) {
    sh(
        cluster,
        "kubectl delete crd sitemaps.discoveryengine.deop.dev",
    )
    .expect(0);
}

#[test]
fn helm_installs_beside_crds_from_kubectl_and_refuses_those_of_another_version() {
    let (cluster, older) = (Cluster::start(), older_chart());
    let w = World::on(&cluster);
    let crds = older.path().join("files/crds");
    sh(&cluster, &format!("kubectl create -f {}", crds.display())).expect(0);

    let install = text(&check(&w, "Operator")["mend"]).to_owned();
    let refusal = sh(&cluster, &install).expect(1).err;
    assert_has(&refusal, &["differ from the chart's: Agent."]);
    let advice = refusal.lines().next().unwrap().rsplit_once(": ").unwrap().1;
    sh(&cluster, advice).expect(0);
    sh(&cluster, &install).expect(0);
    assert_has(
        text(&check(&w, "Operator")["message"]),
        &["The Deployment deop-system/deop"],
    );

    delete_a_crd(&cluster);
    assert_eq!(follow(&w, "CRDs"), advice);
    sh(&cluster, "helm upgrade deop charts/deop -n deop-system").expect(0);
}

#[test]
fn crds_that_came_with_a_release_stay_with_it() {
    let cluster = Cluster::start();
    let w = World::on(&cluster);
    assert_eq!(check(&w, "CRDs")["mend"], check(&w, "Operator")["mend"]);
    assert_has(&follow(&w, "CRDs"), &["helm install"]);
    delete_a_crd(&cluster);
    assert_has(&follow(&w, "CRDs"), &["helm upgrade"]);

    sh(
        &cluster,
        "helm install shard charts/deop --set selector=a=b",
    )
    .expect(0);
    sh(&cluster, "helm uninstall shard").expect(0);
    sh(&cluster, "helm uninstall deop -n deop-system").expect(0);
    follow(&w, "Operator");
    let manifest = sh(&cluster, "helm get manifest deop -n deop-system");
    assert_has(&manifest.expect(0).out, &["kind: CustomResourceDefinition"]);
}

#[test]
fn the_manuals_commands_for_the_chart_and_the_crds_work() {
    let cluster = Cluster::start();
    let mut pages = blocks("sh");
    pages.sort_by_key(|block| !block.place.starts_with("docs/guides/install.md"));
    let mut commands = Vec::new();
    for block in pages {
        let lines = block.text.replace("\\\n", "");
        let is_wanted = |line: &&str| {
            line.starts_with("deop crds |")
                || (line.starts_with("helm ") && line.contains(" charts/deop "))
        };
        commands.extend(lines.lines().filter(is_wanted).map(String::from));
    }
    assert!(commands.len() >= 4, "{commands:?}");
    let mut is_installed = false;
    for command in commands {
        if command.starts_with("helm install") && std::mem::replace(&mut is_installed, true) {
            sh(&cluster, "helm uninstall deop -n deop-system").expect(0);
        }
        sh(&cluster, &command).expect(0);
    }
}
