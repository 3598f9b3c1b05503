//! An app as one thing, with the real tools: its export and pull under Kustomize, its freeze, and the report's page.

use std::path::Path;

use crate::browser::Browser;
use crate::world::*;

const HOSTILE: &str = "<script>document.title = 'x'</script><img src=x> & \"so\"";

fn built(folder: &Path) -> String {
    run(command("kustomize").arg("build").arg(folder), "")
        .expect(0)
        .out
}

fn files_in(folder: &Path) -> Vec<String> {
    let all = walkdir::WalkDir::new(folder)
        .sort_by_file_name()
        .into_iter();
    let files = all
        .map(Result::unwrap)
        .filter(|it| it.file_type().is_file());
    files
        .map(|it| {
            it.path()
                .strip_prefix(folder)
                .unwrap()
                .display()
                .to_string()
        })
        .collect()
}

#[test]
fn an_export_by_app_plans_as_empty_and_takes_a_pull() {
    let (w, folder) = (World::on(&SHARED), scratch());
    for (id, title) in [("a_1712", "HR"), ("b_1713", "Wiki"), ("c_1714", "Orders")] {
        w.data_store(id, json!({"displayName": title}));
    }
    for (id, title, stores) in [
        ("app", "Intranet", ["a_1712", "b_1713"]),
        ("x_1715", "Shop", ["b_1713", "c_1714"]),
    ] {
        let fields =
            json!({"displayName": title, "dataStoreIds": stores, "industryVertical": "GENERIC"});
        w.engine(id, with(intranet(), fields));
        w.edit(
            &format!("{COLLECTION}/engines/{id}"),
            json!({"displayName": title}),
        );
    }
    let prompt = |text: &str| w.edit(ASSISTANT, json!({"generationConfig": instruction(text)}));
    prompt("Be brief.\r\n  Be kind. ");
    let path = folder.path().to_str().unwrap();
    w.deop(
        &[
            "export",
            "--project=acme",
            "--layout=app",
            "-n=hr",
            "--out",
            path,
        ],
        "",
    )
    .expect(0);
    assert_eq!(
        files_in(folder.path()),
        [
            "intranet/assistant-intranet/prompt.md",
            "intranet/assistant-intranet.yaml",
            "intranet/datastore-hr.yaml",
            "intranet/kustomization.yaml",
            "intranet/searchengine-intranet.yaml",
            "kustomization.yaml",
            "shared/datastore-wiki.yaml",
            "shared/kustomization.yaml",
            "shop/assistant-shop.yaml",
            "shop/datastore-orders.yaml",
            "shop/kustomization.yaml",
            "shop/searchengine-shop.yaml",
        ]
    );
    let all = built(folder.path());
    for default in [
        "global",
        "GENERIC",
        "SEARCH_TIER_STANDARD",
        "SHOW_ALL",
        "efault_assistant",
        "ENABLED",
    ] {
        assert!(!all.contains(default), "{default} is in {all}");
    }
    w.deop(&["plan", "-f", "-"], &all).expect(0);

    prompt("Quote no prices.\n");
    w.deop(&["pull", "-f", path], "").expect(0);
    let file = folder.path().join("intranet/assistant-intranet/prompt.md");
    assert_eq!(std::fs::read_to_string(file).unwrap(), "Quote no prices.\n");
}

#[test]
fn a_pull_through_an_overlay_reaches_its_base_unless_another_overlay_in_it_would_change() {
    let (mut w, folder) = (World::new(), scratch());
    let mut copy = command("cp");
    run(
        copy.args(["-R", "examples", "integrations"])
            .arg(folder.path()),
        "",
    )
    .expect(0);
    let example = folder.path().join("examples/kustomize");
    w.apply(&built(&example.join("waves")));
    await_all_ready(&w);
    w.operator = None;
    let production = ASSISTANT
        .replace("acme", "acme-prod")
        .replace("/app/", "/intranet/");
    w.edit(
        &production,
        json!({"displayName": "Fixed", "generationConfig": instruction("Quote no prices.")}),
    );
    let pull = |overlay: &str| w.deop(&["pull", "-f", example.join(overlay).to_str().unwrap()], "");
    let read = |file: &str| std::fs::read_to_string(example.join(file)).unwrap();
    let before = read("base/app.yaml");
    assert_has(
        &pull("waves").expect(2).out,
        &["dev-helpdesk has its value from the same place"],
    );
    assert_eq!(read("base/app.yaml"), before);
    pull("prod").expect(0);
    assert_eq!(
        read("base/app.yaml"),
        before.replace("displayName: Helpdesk", "displayName: Fixed")
    );
    assert_eq!(read("base/system.md"), "Quote no prices.");
}

#[test]
fn the_right_to_edit_the_objects_is_enough_to_freeze() {
    let w = World::new();
    w.sync("Assistant", "a", json!({"engine": "app"}));
    let kubectl = |line: &str| {
        w.kubectl(&Vec::from_iter(line.split(' ')), "")
            .expect(0)
            .out
    };
    kubectl("create serviceaccount on-call");
    let rules = json!([{"apiGroups": ["discoveryengine.deop.dev"], "resources": ["*"], "verbs": ["get", "list", "patch"]}]);
    let role = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": "edit"}, "rules": rules});
    w.apply(&role.to_string());
    kubectl(&format!(
        "create rolebinding edit --role edit --serviceaccount {}:on-call",
        w.namespace
    ));
    let kubeconfig = w
        .cluster
        .kubeconfig_with(None, Some(kubectl("create token on-call").trim()));
    let as_on_call = |args: &[&str]| {
        let mut command = w.deop_command(&[args, &["app/app", "-n", &w.namespace]].concat());
        run(command.env("KUBECONFIG", &kubeconfig), "").expect(0)
    };
    as_on_call(&["freeze", "--reason=INC-1"]);
    w.wait_for("Assistant", "a", "Suspended", ":on-call at ");
    until("its age shows", || {
        !w.metrics().contains("deop_freeze_age_seconds 0")
    });
    as_on_call(&["unfreeze"]);
    w.wait("Assistant", "a", "Synced");
}

#[test]
fn the_report_puts_problems_first_keeps_text_as_text_and_works_by_keyboard_on_a_phone() {
    let (w, folder, browser) = (World::new(), scratch(), Browser::start());
    apply_examples(&w);
    let grant = json!({"engine": "app", "role": "roles/discoveryengine.user", "members": ["group:staff@example.com"]});
    w.sync("IamGrant", "staff", grant);
    w.sync(
        "Assistant",
        "a",
        json!({"engine": "app", "description": HOSTILE}),
    );
    w.put(
        "Control",
        "lost",
        json!({"engineRef": {"name": "absent"}, "synonymsAction": {"synonyms": ["a", "b"]}}),
    );
    w.wait("Control", "lost", "WaitingForDependency");
    w.data_store("stray", json!({"displayName": HOSTILE}));
    w.deop(
        &["freeze", "app/app", "-n", &w.namespace, "--reason", HOSTILE],
        "",
    )
    .expect(0);
    let page = folder.path().join("report.html");
    w.deop(
        &[
            "report",
            "-n",
            &w.namespace,
            "--unmanaged",
            "--html",
            page.to_str().unwrap(),
        ],
        "",
    )
    .expect(0);
    assert!(
        !std::fs::read_to_string(&page)
            .unwrap()
            .contains("replace-me")
    );

    for (name, size) in [("fleet-phone", (375, 1400)), ("fleet", (1200, 1300))] {
        browser.open(&page, size, "light");
        if let Some(pictures) = std::env::var_os("DEOP_SCREENSHOTS") {
            write(
                pictures.as_ref(),
                &format!("{name}.png"),
                browser.screenshot(),
            );
        }
        assert_eq!(
            browser.value_of("document.documentElement.scrollWidth <= innerWidth"),
            true
        );
    }
    assert_eq!(browser.texts("h1"), json!(["2 things need attention"]));
    let section = |id: &str| {
        text(&browser.value_of(&format!(
            "document.querySelector('[data-group={id}]').textContent"
        )))
        .to_owned()
    };
    assert_has(text(&browser.texts("h2")[0]), &["Needs attention"]);
    assert_has(&section("attention"), &[HOSTILE, "Control", "absent"]);
    assert_has(
        &section("apps"),
        &["documents from", "2 of 2 checks pass (100%)", "hr-handbook"],
    );
    assert_has(
        &section("changes"),
        &["Documents imported: 1", "Freeze", "<script>"],
    );
    assert_has(
        &section("access"),
        &[
            "roles/discoveryengine.user on app",
            "group:staff@example.com",
        ],
    );
    assert_has(&section("unmanaged"), &[HOSTILE]);
    assert_eq!(
        browser.value_of("document.querySelectorAll('[src], [href], main script').length"),
        0
    );
    browser.press("/group:staff user on app");
    assert_eq!(browser.texts("output"), json!(["1 match"]));
    browser.press("\u{e007}\u{e007}");
    assert_eq!(browser.texts("li"), json!(["group:staff@example.com"]));
    assert_eq!(browser.console(), json!([]));
}
