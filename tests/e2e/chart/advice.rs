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

#[test]
fn helm_installs_beside_crds_from_kubectl_and_refuses_those_of_another_version() {
    let ((_lock, w), older) = (World::exclusive(), older_chart());
    let cluster = w.cluster.clone();
    let crd = older.path().join("files/crds/agents.yaml");
    cluster.apply_crds_from(crd.to_str().unwrap());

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

    delete_the_sitemap_crd(&cluster);
    assert_eq!(follow(&w, "CRDs"), advice);
    sh(&cluster, "helm upgrade deop charts/deop -n deop-system").expect(0);
}

/// A cluster that has yet to get the CRDs is costly, so both scenarios use this one.
#[test]
fn the_commands_of_doctor_and_of_the_manual_take_a_release_from_install_to_removal() {
    let cluster = Cluster::start();
    crds_that_came_with_a_release_stay_with_it(&cluster);
    the_manuals_commands_for_the_chart_and_the_crds_work(&cluster);
}

fn crds_that_came_with_a_release_stay_with_it(cluster: &Cluster) {
    let w = World::on(cluster);
    assert_eq!(check(&w, "CRDs")["mend"], check(&w, "Operator")["mend"]);
    assert_has(&follow(&w, "CRDs"), &["helm install"]);
    delete_the_sitemap_crd(cluster);
    assert_has(&follow(&w, "CRDs"), &["helm upgrade"]);

    sh(cluster, "helm install shard charts/deop --set selector=a=b").expect(0);
    sh(cluster, "helm uninstall shard").expect(0);
    sh(cluster, "helm uninstall deop -n deop-system").expect(0);
    follow(&w, "Operator");
    let manifest = sh(cluster, "helm get manifest deop -n deop-system");
    assert_has(&manifest.expect(0).out, &["kind: CustomResourceDefinition"]);
}

fn the_manuals_commands_for_the_chart_and_the_crds_work(cluster: &Cluster) {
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
    // The whole chart has just been installed, and each CRD adds to the time of every Helm command.
    let folder = scratch();
    let there = format!("cd '{}'", folder.path().display());
    let copy = format!("cp -R --parents charts/deop '{}'", folder.path().display());
    let keep_one_crd = format!("find {CRDS} -type f ! -name agents.yaml -delete");
    sh(cluster, &format!("{copy}; {there}; {keep_one_crd}")).expect(0);
    for command in commands {
        if command.starts_with("helm install") {
            sh(cluster, "helm uninstall deop -n deop-system").expect(0);
        }
        sh(cluster, &format!("{there}; {command}")).expect(0);
    }
}
