//! Removal is honoured: what leaves a manifest leaves Google, or the object stalls and names it.
//!
//! Each edit takes out one thing. Two at once would hide a removal that only works because the other causes a write.

use std::sync::atomic::{AtomicU32, Ordering};

use super::full_specs::{CMEK_CONFIG, DATA_STORES, EXTRA_FIELD, full_specs, is_sent};
use super::{held, is_ready, moved, prepare, schemas, settled, world};
use crate::cli::simulation::*;

/// A value that holds no other, with its path. The path has no indices, since Google may reorder a list.
type Leaf = (String, String);

/// The leaves of a spec or a resource, in a form in which the two can be compared.
fn leaves(value: &Value, path: &str) -> Vec<Leaf> {
    let plain = match value {
        Value::Null => return Vec::new(),
        Value::Array(list) => return list.iter().flat_map(|item| leaves(item, path)).collect(),
        Value::Object(fields) if !fields.is_empty() => {
            let inside = |(field, value): (&String, &Value)| match field.as_str() {
                "updateTime" => Vec::new(),
                "extraFields" | "engineConfig" => leaves(value, path),
                _ => leaves(value, &format!("{path}/{field}")),
            };
            return fields.iter().flat_map(inside).collect();
        }
        Value::String(json) if json.starts_with('{') => {
            return leaves(&serde_json::from_str(json).unwrap(), path);
        }
        // Google spells the project by its number.
        Value::String(name) if name.starts_with("projects/") => {
            name.splitn(3, '/').last().unwrap().into()
        }
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    vec![(path.into(), plain)]
}

fn count(all: &[Leaf], leaf: &Leaf) -> usize {
    all.iter().filter(|it| *it == leaf).count()
}

fn without(spec: &Value, pointer: &str) -> Value {
    let mut spec = spec.clone();
    let (parent, last) = pointer.rsplit_once('/').unwrap();
    match spec.pointer_mut(parent).unwrap() {
        Value::Array(list) => drop(list.remove(last.parse().unwrap())),
        other => drop(other.as_object_mut().unwrap().shift_remove(last)),
    }
    spec
}

/// An object in a project of its own, from whose spec one thing after another is taken.
struct Trial<'a> {
    w: &'a World,
    kind: &'a str,
    project: String,
    /// The last spec that was Ready, and what Google held then.
    spec: Value,
    held: Value,
    faults: Vec<String>,
}

impl<'a> Trial<'a> {
    fn start(w: &'a World, kind: &'a str, spec: Value) -> Result<Self, String> {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let project = format!("trial-{}", COUNT.fetch_add(1, Ordering::Relaxed));
        // Only a project that is new takes all the fields of a ProjectProvision.
        let is_new = kind == "ProjectProvision";
        w.google.set(json!({"provisioned": !is_new}));
        if !is_new {
            prepare(w, &project);
        }
        let console = |method, name: &str, body| {
            w.google
                .console(method, &name.replace("acme", &project), body)
        };
        for id in DATA_STORES
            .iter()
            .filter(|_| spec.get("dataStoreIds").is_some())
        {
            let store = json!({"displayName": id, "industryVertical": "GENERIC"});
            console(
                "POST",
                &format!("{COLLECTION}/dataStores?dataStoreId={id}"),
                store,
            );
        }
        if spec.get("cmekConfigName").is_some() {
            console(
                "PATCH",
                CMEK_CONFIG,
                json!({"kmsKey": "projects/keys/locations/eu/keyRings/r/cryptoKeys/k"}),
            );
        }
        let mut trial = Self {
            w,
            kind,
            project,
            spec: Value::Null,
            held: Value::Null,
            faults: Vec::new(),
        };
        trial.reach(spec)?;
        Ok(trial)
    }

    /// Returns the status that the object settles in, or the API server's refusal.
    fn apply(&self, spec: &Value) -> Result<Value, String> {
        let mut spec = with(
            moved(spec, &self.project),
            json!({"revisionHistoryLimit": 0}),
        );
        // The trial keeps this text as JSON, to take things out of it too.
        if let Some(document) = spec.get_mut("jsonSchema") {
            *document = json!(document.to_string());
        }
        self.w
            .cluster
            .try_apply(&self.w.namespace, &object(self.kind, &self.project, spec))?;
        Ok(settled(self.w, self.kind, &self.project))
    }

    fn reach(&mut self, spec: Value) -> Result<(), String> {
        let status = self.apply(&spec)?;
        if !is_ready(&status) {
            return Err(format!("{spec} is not Ready: {}", message(&status)));
        }
        (self.spec, self.held) = (spec, held(self.w, text(&status["resourceName"])));
        Ok(())
    }

    /// Takes out a value whole, puts it back, and then does the same to each of its parts.
    fn take_apart(&mut self, pointer: &str) -> Result<(), String> {
        let parts: Vec<_> = match self.spec.pointer(pointer).unwrap() {
            Value::Array(list) => (0..list.len())
                .rev()
                .map(|index| index.to_string())
                .collect(),
            Value::Object(fields) => fields.keys().cloned().collect(),
            _ => Vec::new(),
        };
        let whole = self.spec.clone();
        self.take_out(pointer)?;
        // A list's later items have nothing that its first lacks, and likewise a map's.
        let last = pointer.rsplit('/').next().unwrap();
        let is_repeat = last == "second" || last.parse().is_ok_and(|index: usize| index > 0);
        if parts.is_empty() || is_repeat {
            return Ok(());
        }
        if self.spec != whole {
            self.reach(whole)?;
        }
        parts
            .iter()
            .try_for_each(|part| self.take_apart(&format!("{pointer}/{part}")))
    }

    /// Leaves the object Ready: without the value, or else with it again.
    fn take_out(&mut self, pointer: &str) -> Result<(), String> {
        let spec = without(&self.spec, pointer);
        // The API server keeps a manifest from losing what is required.
        let Ok(status) = self.apply(&spec) else {
            return Ok(());
        };
        if !is_ready(&status) {
            if !names(message(&status), pointer) {
                self.faults.push(format!(
                    "{pointer}: the stall doesn't name it: {}",
                    message(&status)
                ));
            }
            return self.reach(self.spec.clone());
        }
        let now = held(self.w, text(&status["resourceName"]));
        if let Some(fault) = self.fault(&spec, &now, pointer)? {
            self.faults.push(format!("{pointer}: {fault}"));
            return self.reach(self.spec.clone());
        }
        (self.spec, self.held) = (spec, now);
        Ok(())
    }

    /// What is wrong with being Ready, now that the manifest is `spec` and Google holds `now`.
    fn fault(&self, spec: &Value, now: &Value, pointer: &str) -> Result<Option<String>, String> {
        if pointer == "/displayName"
            && now
                .get("displayName")
                .is_some_and(|name| *name != self.project)
        {
            return Ok(Some(format!(
                "Ready as {}, not by the object's name",
                now["displayName"]
            )));
        }
        let [declared, still_declared, before, after] =
            [&self.spec, spec, &self.held, now].map(|it| leaves(it, ""));
        let removed = declared
            .iter()
            .filter(|leaf| count(&still_declared, leaf) < count(&declared, leaf));
        let (visible, hidden): (Vec<_>, Vec<_>) = removed.partition(|leaf| before.contains(leaf));

        // Google holds some values under another name, or only acts on them. Then it must at least have changed.
        let is_unchanged =
            before.len() == after.len() && before.iter().all(|leaf| after.contains(leaf));
        if visible.is_empty() && is_unchanged && hidden.iter().any(|(_, value)| value != "{}") {
            return Ok(Some("Ready, and nothing changed in Google".into()));
        }

        let kept: Vec<_> = visible
            .into_iter()
            .filter(|leaf| count(&after, leaf) >= count(&before, leaf))
            .collect();
        if kept.is_empty() {
            return Ok(None);
        }
        // It may stay if a create without it gives the same.
        let fresh = leaves(&Trial::start(self.w, self.kind, spec.clone())?.held, "");
        let stale = kept
            .into_iter()
            .find(|leaf| count(&fresh, leaf) < count(&after, leaf));
        Ok(stale.map(|(path, value)| format!("Ready, and Google still has {value} at {path}")))
    }
}

/// Whether a message names a field on the way to a value. Google writes `data_store_ids` or `data store` for `dataStoreIds`.
fn names(message: &str, pointer: &str) -> bool {
    let words = message.replace(['_', ' '], "").to_lowercase();
    let fields = pointer
        .split('/')
        .filter(|field| field.starts_with(char::is_alphabetic));
    fields
        .map(|field| {
            field
                .trim_end_matches("From")
                .trim_end_matches("Ids")
                .to_lowercase()
        })
        .any(|field| words.contains(&field))
        || (pointer.ends_with("/extraFields") && words.contains(EXTRA_FIELD))
}

fn faults_of(w: &World, kind: &str, spec: Value) -> Result<Vec<String>, String> {
    let mut trial = Trial::start(w, kind, spec.clone())?;
    for field in spec
        .as_object()
        .unwrap()
        .keys()
        .filter(|field| is_sent(field))
    {
        if let Err(problem) = trial.take_apart(&format!("/{field}")) {
            trial.faults.push(format!("/{field}: {problem}"));
            break;
        }
    }
    Ok(trial.faults)
}

#[test]
fn what_leaves_a_manifest_leaves_google_or_stalls_the_object() {
    let w = world();
    let schemas = schemas();
    let messages =
        schemas
            .iter()
            .map(|(kind, _)| kind.as_str())
            .chain(["Engine", "FrameTool", "Template"]);
    let extra = messages.map(|message| (format!("{message}.{EXTRA_FIELD}"), json!("{}string")));
    w.google
        .set(json!({"moreFields": extra.collect::<Value>()}));

    let mut queue = Vec::new();
    for (kind, schema) in &schemas {
        queue.extend(
            full_specs(kind, schema)
                .into_iter()
                .map(|spec| (kind, spec)),
        );
    }
    let mut faults = Vec::new();
    for (kind, spec) in queue {
        let found = faults_of(&w, kind, spec).unwrap_or_else(|problem| vec![problem]);
        faults.extend(found.iter().map(|fault| format!("{kind} {fault}")));
    }
    faults.sort();
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}
