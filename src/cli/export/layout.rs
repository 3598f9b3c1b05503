//! `--layout app`: a folder for each app and one for what they share, with texts in files of their own.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde_json::{Value, json};

use super::{FoundResource, app, defaults};
use crate::model::json::text;
use crate::model::schema::{FieldSchema, Source, Type};
use crate::model::yaml;

const SHARED: &str = "shared";
const KUSTOMIZATION: &str = "kustomization.yaml";

#[derive(Default)]
struct Folder {
    resources: Vec<String>,
    generators: Vec<Value>,
}

fn kustomization(mut fields: Value) -> String {
    let mut all = json!({"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization"});
    all.as_object_mut()
        .into_iter()
        .zip(fields.as_object_mut())
        .for_each(|(all, fields)| all.append(fields));
    yaml::write(&all)
}

/// Each path is below the folder of `--out`. `exported` has the index in `found` of each manifest.
pub fn files(found: &[FoundResource], exported: Vec<(usize, Value)>) -> Vec<(PathBuf, String)> {
    let apps = app::apps_of_each(found);
    let mut names = BTreeMap::new();
    for (index, manifest) in &exported {
        if found[*index].live.name.collection() == "engines" {
            names.insert(
                found[*index].live.name.local_path(),
                text(&manifest["metadata"]["name"]).to_owned(),
            );
        }
    }
    let (mut files, mut folders) = (Vec::new(), BTreeMap::<String, Folder>::new());
    for (index, mut manifest) in exported {
        let (kind, resource) = (found[index].kind, &found[index].live.name);
        // An engine that another searches is an app too, and keeps what lives under it.
        let only_app = apps[index]
            .first()
            .filter(|_| apps[index].len() == 1)
            .cloned();
        let folder = match resource.ancestor("engines").or(only_app) {
            Some(engine) => names
                .get(engine.local_path())
                .cloned()
                .unwrap_or_else(|| engine.id().replace('.', "-")),
            None => SHARED.into(),
        };
        let name = format!(
            "{}-{}",
            kind.name.to_lowercase(),
            text(&manifest["metadata"]["name"])
        );
        defaults::remove(kind, &mut manifest["spec"]);
        let mut texts = BTreeMap::new();
        take_texts(kind.spec(), &mut manifest["spec"], &name, "", &mut texts);
        let listed = folders.entry(folder.clone()).or_default();
        if !texts.is_empty() {
            let paths = Vec::from_iter(texts.keys().map(|file| format!("{name}/{file}")));
            let mut generator = json!({"name": name, "files": paths});
            if let Some(namespace) = manifest["metadata"].get("namespace") {
                generator["namespace"] = namespace.clone();
            }
            listed.generators.push(generator);
        }
        let folder = PathBuf::from(folder);
        files.extend(
            texts
                .into_iter()
                .map(|(file, text)| (folder.join(&name).join(file), text)),
        );
        listed.resources.push(format!("{name}.yaml"));
        files.push((folder.join(format!("{name}.yaml")), yaml::write(&manifest)));
    }
    for (
        name,
        Folder {
            resources,
            generators,
        },
    ) in &folders
    {
        let mut fields = json!({"resources": resources});
        if !generators.is_empty() {
            fields["configMapGenerator"] = json!(generators);
            // With a hash in their names, Kustomize would have to know deop's references.
            fields["generatorOptions"] = json!({"disableNameSuffixHash": true});
        }
        files.push((
            PathBuf::from(name).join(KUSTOMIZATION),
            kustomization(fields),
        ));
    }
    let all = BTreeSet::from_iter(folders.keys());
    files.push((
        KUSTOMIZATION.into(),
        kustomization(json!({"resources": all})),
    ));
    files
}

/// Replaces each text that may come from a ConfigMap with a reference. `words` says where in the spec `value` is.
fn take_texts(
    schema: &FieldSchema,
    value: &mut Value,
    config_map: &str,
    words: &str,
    texts: &mut BTreeMap<String, String>,
) {
    for item in value.as_array_mut().into_iter().flatten() {
        let intent = text(&item["verticalIntent"]).to_lowercase();
        take_texts(
            schema.item(),
            item,
            config_map,
            &format!("{words} {intent}"),
            texts,
        );
    }
    let Some(fields) = value.as_object_mut() else {
        return;
    };
    for (name, member) in &schema.properties {
        let Some(rule) = &member.rules.reference else {
            if let Some(below) = fields.get_mut(name) {
                let part = name.strip_suffix("Prompt").unwrap_or_default();
                take_texts(member, below, config_map, &format!("{words} {part}"), texts);
            }
            continue;
        };
        let filled = &schema.properties[&rule.fills];
        let content = fields
            .get(&rule.fills)
            .map(text)
            .unwrap_or_default()
            .to_owned();
        // A byte order mark would not be read back from a file.
        let fits = filled.r#type == Some(Type::String)
            && !content.is_empty()
            && !content.starts_with('\u{feff}');
        if !matches!(rule.source, Source::ConfigMap) || !fits {
            continue;
        }
        let is_json = filled.rules.json_text || filled.rules.is_document();
        // A description is for people and tools to choose by, and reads best in its place.
        if rule.fills.to_lowercase().ends_with("description") {
            continue;
        }
        let (last, ending) = if is_json {
            (rule.fills.as_str(), "json")
        } else {
            ("prompt", "md")
        };
        let all_words = format!("{words} {last}");
        let parts = all_words
            .split(|c: char| !c.is_ascii_alphanumeric())
            .filter(|it| !it.is_empty());
        let mut stem = Vec::from_iter(parts).join("-");
        stem.truncate(100);
        let numbered = (2..).map(|count| format!("{stem}-{count}.{ending}"));
        let mut candidates = std::iter::once(format!("{stem}.{ending}")).chain(numbered);
        let file = candidates
            .find(|it| !texts.contains_key(it))
            .unwrap_or_default();
        let index = fields
            .keys()
            .position(|key| *key == rule.fills)
            .unwrap_or_default();
        fields.shift_insert(
            index,
            name.clone(),
            json!({"configMapKeyRef": {"name": config_map, "key": file}}),
        );
        fields.shift_remove(&rule.fills);
        texts.insert(file, content);
    }
}
