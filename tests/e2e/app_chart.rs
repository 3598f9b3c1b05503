//! The chart for a whole app, with real Helm.

use crate::world::*;

const CHART: &str = "charts/deop-app";
const INTRANET: &str = "charts/deop-app/examples/intranet.yaml";
const AI_MODE: &str = "charts/deop-app/examples/ai-mode.yaml";
const LOCATION: &str = "projects/acme-prod/locations/global";

/// What YAML, Helm's templates or its handling of their output could each spoil.
const AWKWARD: &str =
    "  Say \"hi\": it's {{ .Release.Name }} # <no value> & \\n\n---\n\t100% é 🙂 \n\n";

fn template(example: &str, values: &Value) -> Output {
    let mut helm = command("helm");
    helm.args(["template", "x", CHART, "-f", example, "-f", "-"]);
    run(&mut helm, values.to_string())
}

/// The objects, once `deop validate` has found nothing to say of them.
fn rendered(example: &str, values: &Value) -> Vec<Value> {
    let manifests = template(example, values).expect(0).out;
    let report = run(deop().args(["validate", "-f", "-"]), &manifests).expect(0);
    assert_has(&report.out, &["warnings: 0"]);
    serde_saphyr::from_multiple(&manifests).unwrap()
}

fn spec<'a>(objects: &'a [Value], kind: &str, name: &str) -> &'a Value {
    let is_it = |it: &&Value| it["kind"] == kind && it["metadata"]["name"] == name;
    &objects.iter().find(is_it).expect(kind)["spec"]
}

fn helm(w: &World, args: &[&str], values: &Value) -> Output {
    let mut helm = w.cluster.tool("helm");
    helm.args(["-n", &w.namespace, "--wait", "--timeout=150s"]);
    run(helm.args(args), values.to_string())
}

fn install(w: &World, release: &str, example: &str, values: &Value) {
    let args = ["upgrade", "--install", release, CHART, "-f", example];
    let installed = helm(w, &[&args[..], &["-f", "-"]].concat(), values);
    let status = w.deop(&["status", "-n", &w.namespace], "");
    assert_eq!(installed.code, 0, "{}\n{}", installed.err, status.out);
}

fn ask(w: &World, target: &str, question: &str) -> String {
    let args = ["ask", "-n", &w.namespace, target, question];
    w.deop(&args, "").expect(0).out
}

fn seats_taken(w: &World) -> usize {
    let seats = format!("{LOCATION}/userStores/default_user_store/userLicenses");
    let seats = w.google.get(&seats);
    let is_taken = |it: &&Value| it["licenseAssignmentState"] == "ASSIGNED";
    items(&seats["userLicenses"])
        .iter()
        .filter(is_taken)
        .count()
}

#[test]
fn a_release_goes_from_a_new_project_to_a_cited_answer_and_leaves_its_documents() {
    let w = World::with_the_handbook(&["--set=provisioned=false", "--set=importMs=2000"]);
    let trial = json!({
        "project": "acme-prod",
        "licenseCount": 5,
        "subscriptionTier": "SUBSCRIPTION_TIER_SEARCH_AND_ASSISTANT",
        "subscriptionTerm": "SUBSCRIPTION_TERM_ONE_MONTH",
        "freeTrial": true,
    });
    w.put("LicenseConfig", "standard", trial);
    let terms = json!({"acceptDataUseTerms": "2022-11-23"});
    install(&w, "intranet", INTRANET, &terms);
    assert_has(
        &ask(&w, "assistant/intranet", "How many days of leave do I get?"),
        &[
            "28 days",
            "Sources:\n  [1] leave gs://acme-handbook/hr/leave.txt",
        ],
    );
    let collection = format!("{LOCATION}/collections/default_collection");
    let engine = format!("{collection}/engines/intranet");
    let members = || iam_policy(&w, &engine)["bindings"][0]["members"].clone();
    assert_eq!(members(), json!(["group:staff@example.com"]));
    assert_eq!(seats_taken(&w), 2);

    // One upgrade brings a prompt, a store, and a check that only this store can pass.
    let menu = json!({"lunch.txt": "The canteen serves soup."});
    w.google.bucket("canteen", menu);
    let check = json!({"name": "soup", "query": "Is there soup?", "expect": {"cites": ["lunch"]}});
    let stores = json!({"canteen": {"files": "gs://canteen/*"}});
    let more = json!({"prompt": AWKWARD, "stores": stores, "checks": [check]});
    install(&w, "intranet", INTRANET, &with(terms, more));
    let assistant = format!("{engine}/assistants/default_assistant");
    let prompt = || w.google.get(&assistant)["generationConfig"].take();
    assert_eq!(prompt(), instruction(AWKWARD));

    install(&w, "concierge", AI_MODE, &json!({}));
    assert_has(
        &ask(&w, "aimodeengine/concierge", "I forgot my password."),
        &["Intent: IT_HELP", "[1] passwords gs://"],
    );

    helm(&w, &["uninstall", "intranet"], &json!({})).expect(0);
    w.await_gone("SearchEngine", "intranet");
    assert_eq!(prompt(), instruction(AWKWARD));
    assert_eq!(items(&w.google.get(&engine)["dataStoreIds"]).len(), 3);
    let store = format!("{collection}/dataStores/intranet-hr");
    assert_eq!(w.google.document_count(&store), 3);
    assert_eq!((members(), seats_taken(&w)), (Value::Null, 0));
}

#[test]
fn by_default_nothing_is_accepted_granted_or_deleted() {
    for example in [INTRANET, AI_MODE] {
        let nobody = json!({"access": {"roles": null, "subscription": null, "seats": null}});
        for object in rendered(example, &nobody) {
            let kind = text(&object["kind"]);
            assert!(!["ProjectProvision", "IamGrant", "LicenseAssignment"].contains(&kind));
            assert!(object["spec"]["deletionPolicy"].is_null(), "{object}");
            assert!(object["spec"]["reconciliationMode"].is_null(), "{object}");
        }
    }
    let objects = rendered(INTRANET, &json!({}));
    let assistant = spec(&objects, "Assistant", "x");
    assert_eq!(assistant["webGroundingType"], "WEB_GROUNDING_TYPE_DISABLED");
}

#[test]
fn each_value_reaches_its_field_as_it_was_written() {
    let items = json!({"table": "other.shop.items", "import": {"idField": "sku"}});
    let values = json!({
        "project": 123456789012_u64,
        "location": "eu",
        "displayName": "no",
        "bannedPhrases": [AWKWARD],
        "stores": {"items": items, "spare": {}},
        "deletionPolicy": "Delete",
        "checks": [],
    "verify": {"strategy": "Preflight", "suite": {"csv": "query,contains\nWhy?,because\n"}},
        "engine": {"disableAnalytics": false},
        "assistant": {"generationConfig": {"defaultLanguage": "de"}},
    });
    let objects = rendered(INTRANET, &values);
    let (engine, assistant) = (
        spec(&objects, "SearchEngine", "x"),
        spec(&objects, "Assistant", "x"),
    );
    let (store, import) = (
        spec(&objects, "DataStore", "x-items"),
        spec(&objects, "DocumentImport", "x-items"),
    );
    let generation = instruction("Answer from the handbook only.");
    for (found, expected) in [
        (&engine["displayName"], json!("no")),
        (&engine["disableAnalytics"], json!(false)),
        (&engine["deletionPolicy"], json!("Delete")),
        (&store["deletionPolicy"], json!("Delete")),
        (&store["contentConfig"], json!("NO_CONTENT")),
        (&import["idField"], json!("sku")),
        (
            &import["bigquerySource"],
            json!({"projectId": "other", "datasetId": "shop", "tableId": "items", "dataSchema": "custom"}),
        ),
        (&assistant["verify"]["strategy"], json!("Preflight")),
        (
            &assistant["customerPolicy"]["bannedPhrases"],
            json!([{"phrase": AWKWARD}]),
        ),
        (
            &assistant["generationConfig"],
            with(generation, json!({"defaultLanguage": "de"})),
        ),
        (
            &spec(&objects, "LicenseAssignment", "x")["licenseConfig"],
            json!("projects/123456789012/locations/eu/licenseConfigs/standard"),
        ),
    ] {
        assert_eq!(*found, expected);
    }
}

#[test]
fn a_mistake_in_the_values_is_refused_by_name() {
    let store = |fields: Value| json!({"stores": {"hr": fields}});
    let frame = json!({"intent": "A", "when": "b", "prompt": "c", "stores": ["legal"]});
    for (example, values, words) in [
        (INTRANET, json!({"project": ""}), "project: set it"),
        (INTRANET, json!({"promt": "x"}), "'promt' not allowed"),
        (INTRANET, json!({"acceptDataUseTerms": true}), "the version"),
        (
            "charts/deop-app/values.yaml",
            with(store(json!({})), json!({"project": "acme-prod"})),
            "at least two",
        ),
        (
            INTRANET,
            store(json!({"files": "hr/*"})),
            "/stores/hr/files",
        ),
        (INTRANET, store(json!({"table": "a.b"})), "not both"),
        (
            INTRANET,
            store(json!({"every": "daily"})),
            "/stores/hr/every",
        ),
        (INTRANET, json!({"stores": {"a".repeat(62): {}}}), "over 63"),
        (
            INTRANET,
            json!({"access": {"seats": ["group:a@example.com"]}}),
            "a group can't",
        ),
        (
            INTRANET,
            json!({"access": {"roles": {"user": ["allUsers"]}}}),
            "no role to the public",
        ),
        (
            INTRANET,
            json!({"access": {"subscription": ""}}),
            "access.subscription",
        ),
        (AI_MODE, json!({"frames": [frame]}), "choose from hr, it"),
        (AI_MODE, json!({"bannedPhrases": ["x"]}), "has no assistant"),
    ] {
        assert_has(&template(example, &values).expect(1).err, &[words]);
    }
}
