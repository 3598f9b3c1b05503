//! Puts a saved moment back. Only the time, and what the API server assigns, differ from the file.

use k8s_openapi::jiff::Timestamp;
use regex::{Captures, Regex};
use sha2::{Digest, Sha256};

use crate::world::*;

/// As both formats make it.
fn digest(mut value: Value) -> String {
    value.sort_all_objects();
    let hash = Sha256::digest(value.to_string());
    hash[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The digests that stand for a Secret's key `secret` in the saved objects, which cover its uid and version.
fn secret_digests(secret: &Value, objects: &[Value]) -> Vec<String> {
    let metadata = &secret["metadata"];
    let version = format!(
        "{}@{}/secret",
        text(&metadata["uid"]),
        text(&metadata["resourceVersion"])
    );
    let mut digests = vec![digest(json!(version))];
    for connector in objects.iter().filter(|it| it["kind"] == "DataConnector") {
        for path in ["params", "actionConfig.actionParams"] {
            let written = path
                .split('.')
                .fold(&connector["spec"], |parent, field| &parent[field]);
            digests.push(digest(json!([
                written,
                [[format!("{path}.client_secret"), version]]
            ])));
        }
    }
    digests
}

/// Moves all times alike, so that the last is now. What was under way would otherwise have timed out long ago.
fn as_of_now(saved: &str) -> String {
    let times = Regex::new(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d").unwrap();
    let parse = |time: &str| format!("{time}Z").parse::<Timestamp>().unwrap();
    let last = times
        .find_iter(saved)
        .map(|time| parse(time.as_str()))
        .max()
        .unwrap();
    let shift = Timestamp::now().duration_since(last);
    let moved = |time: &Captures| (parse(&time[0]) + shift).strftime("%FT%T").to_string();
    times.replace_all(saved, moved).into()
}

/// What the API server assigned then, and what it has assigned now.
#[derive(Default)]
struct Renewed(Vec<(String, String)>);

impl Renewed {
    fn apply(&self, value: &Value) -> Value {
        let replace = |json: String, (old, new): &(String, String)| json.replace(old, new);
        serde_json::from_str(&self.0.iter().fold(value.to_string(), replace)).unwrap()
    }

    fn add_uid(&mut self, old: &Value, new: &Value) {
        let [old, new] = [old, new].map(|object| &object["metadata"]["uid"]);
        self.0.push((text(old).into(), text(new).into()));
        // The name of a revision holds the start of a digest of its owner's uid.
        let in_name = |uid: &Value| format!("-{}-", &digest(uid.clone())[..8]);
        self.0.push((in_name(old), in_name(new)));
    }
}

/// Creates an object, and edits it until it has the saved generation.
fn create(w: &World, saved: &Value) -> Value {
    let (kind, name) = (text(&saved["kind"]), text(&saved["metadata"]["name"]));
    let generation = saved["metadata"]["generation"].as_u64().unwrap_or(1);
    let interval_at = |step: u64| match step == generation {
        true => saved["spec"]["interval"].clone(),
        false => json!(format!("{step}h")),
    };
    let mut object = saved.clone();
    for assigned in ["uid", "resourceVersion", "generation"] {
        object["metadata"].as_object_mut().unwrap().remove(assigned);
    }
    if generation > 1 {
        object["spec"]["interval"] = interval_at(1);
    }
    let list = match kind {
        "ControllerRevision" => format!(
            "/apis/apps/v1/namespaces/{}/controllerrevisions",
            w.namespace
        ),
        _ => Cluster::path(&w.namespace, kind, ""),
    };
    let (code, created) = w.cluster.call("POST", list.trim_end_matches('/'), &object);
    assert_eq!(code, 201, "{created}");
    for step in 2..=generation {
        w.patch(kind, name, json!({"spec": {"interval": interval_at(step)}}));
    }
    created
}

/// No operator may be running.
pub fn restore(w: World, scenario: &str) -> World {
    let file = root().join(format!("tests/golden/{scenario}.json"));
    let saved: Value =
        serde_json::from_str(&as_of_now(&std::fs::read_to_string(file).unwrap())).unwrap();
    let objects = items(&saved["objects"]);
    let mut renewed = Renewed::default();
    if let Some(namespace) = saved["namespace"].as_str() {
        renewed.0.push((namespace.into(), w.namespace.clone()));
    }
    for old in objects {
        let (kind, name) = (text(&old["kind"]), text(&old["metadata"]["name"]));
        let new = create(&w, &renewed.apply(old));
        renewed.add_uid(old, &new);
        if kind == "Secret" {
            let digests = secret_digests(old, objects).into_iter();
            renewed.0.extend(digests.zip(secret_digests(&new, objects)));
        }
        if old["status"].is_null() {
            continue;
        }
        let whole = renewed.apply(old);
        w.patch(
            kind,
            name,
            json!({"metadata": {"annotations": whole["metadata"]["annotations"]}}),
        );
        w.patch(
            kind,
            &format!("{name}/status"),
            json!({"status": whole["status"]}),
        );
        let kept = w.get(kind, name);
        assert_eq!(
            kept["status"], whole["status"],
            "the CRD keeps all of the status"
        );
        for (field, value) in whole["spec"].as_object().unwrap() {
            assert_eq!(kept["spec"][field], *value, "the CRD keeps all of the spec");
        }
    }

    // The emulator's state lacks IAM policies, and which websites are advanced.
    for id in items(&saved["advancedSites"]) {
        w.data_store(
            &format!("{}&createAdvancedSiteSearch=true", text(id)),
            json!({}),
        );
    }
    w.google.load(&renewed.apply(&saved["google"]));
    for (holder, bindings) in saved["bindings"].as_object().into_iter().flatten() {
        if holder.contains("/locations/") {
            set_bindings(&w, holder, bindings.clone());
        } else {
            w.google.console(
                "POST",
                &format!("{holder}:setIamPolicy"),
                json!({"policy": {"bindings": bindings}}),
            );
        }
    }
    w
}
