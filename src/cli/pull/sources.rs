//! Finds the file in which a value stands, through Kustomize's bases, patches and generators too, and rewrites it.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path as FilePath, PathBuf};

use serde_json::Value;

use super::splice;
use super::values::Edit;
use crate::cli::Failure;
use crate::cli::manifest::{ManifestSet, read_text, yaml};
use crate::cli::options::{Files, Global};
use crate::model::api::ObjectKey;
use crate::model::json::{Key, Path, items, text};
use crate::reconcile::diff::references::CONFIG_MAP;

const KUSTOMIZATIONS: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
const MARK: &str = "\u{feff}";

#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    pub file: PathBuf,
    /// The index of a document, and the path to the object in it. `None` where the whole file is the value.
    within: Option<(usize, Path)>,
}

/// An object as one file has it, or one key of a generated ConfigMap.
struct Written {
    place: Place,
    kind: String,
    name: String,
    namespace: Option<String>,
    value: Value,
    /// Kustomize may put a prefix and a suffix on its name.
    is_renamed: bool,
}

/// What Kustomize applies last comes first.
#[derive(Default)]
pub struct Sources {
    written: Vec<Written>,
    visited: Vec<PathBuf>,
}

fn kustomization_in(path: &FilePath) -> Option<PathBuf> {
    let is_one = path
        .file_name()
        .is_some_and(|name| KUSTOMIZATIONS.iter().any(|it| name == *it));
    let mut inside = KUSTOMIZATIONS.iter().map(|name| path.join(name));
    is_one
        .then(|| path.into())
        .or_else(|| inside.find(|it| it.is_file()))
}

async fn build(folder: &FilePath) -> Result<Vec<u8>, Failure> {
    let folder = FilePath::new(".").join(folder);
    for (program, verb) in [("kustomize", "build"), ("kubectl", "kustomize")] {
        match tokio::process::Command::new(program)
            .arg(verb)
            .arg(&folder)
            .output()
            .await
        {
            Ok(output) if output.status.success() => return Ok(output.stdout),
            Ok(output) => bail!(
                "{program} {verb} failed: {}",
                String::from_utf8_lossy(&output.stderr).trim()
            ),
            Err(_) => {}
        }
    }
    bail!(
        "{} has a kustomization; install kustomize or kubectl",
        folder.display()
    )
}

impl Sources {
    pub async fn read(
        files: &Files,
        namespace: &str,
        global: &Global,
    ) -> Result<(ManifestSet, Self), Failure> {
        let (mut sources, mut paths, mut built) = (Self::default(), Vec::new(), Vec::new());
        for path in &files.paths {
            let Some(kustomization) = kustomization_in(path) else {
                files
                    .expand(path)
                    .iter()
                    .filter(|it| *it != "-")
                    .for_each(|it| sources.add_file(it, false));
                paths.push(path.clone());
                continue;
            };
            let folder = kustomization.parent().unwrap_or(path);
            built.push((
                folder.display().to_string(),
                String::from_utf8(build(folder).await?)?,
            ));
            sources.add_kustomization(&kustomization);
        }
        Ok((files.read_with(&paths, &built, namespace, global), sources))
    }

    fn add_file(&mut self, file: &FilePath, is_renamed: bool) {
        // What can't be read is reported with the manifests, and holds no place.
        let content = read_text(file).unwrap_or_default();
        for (index, value) in yaml::values(&content).into_iter().enumerate() {
            let in_a_list = (0..)
                .zip(items(&value["items"]))
                .map(|(at, it)| (Path::parse("items").index(at), it));
            for (within, object) in in_a_list.chain([(Path::default(), &value)]) {
                self.written.push(Written {
                    place: Place {
                        file: tidy(file),
                        within: Some((index, within)),
                    },
                    kind: text(&object["kind"]).into(),
                    name: text(&object["metadata"]["name"]).into(),
                    namespace: object["metadata"]["namespace"]
                        .as_str()
                        .filter(|_| !is_renamed)
                        .map(String::from),
                    value: object.clone(),
                    is_renamed,
                });
            }
        }
    }

    fn add_kustomization(&mut self, file: &FilePath) {
        let file = tidy(file);
        if self.visited.contains(&file) {
            return;
        }
        self.visited.push(file.clone());
        let fields = yaml::values(&read_text(&file).unwrap_or_default())
            .into_iter()
            .find(Value::is_object)
            .unwrap_or_default();
        let folder = file.parent().unwrap_or(&file);
        let patches = items(&fields["patches"]).iter().map(|it| &it["path"]);
        for patch in items(&fields["patchesStrategicMerge"])
            .iter()
            .chain(patches)
            .rev()
        {
            self.add_file(&folder.join(text(patch)), true);
        }
        for generator in items(&fields["configMapGenerator"]) {
            for entry in items(&generator["files"]).iter().map(text) {
                let (key, path) = entry
                    .split_once('=')
                    .unwrap_or((entry.rsplit('/').next().unwrap_or_default(), entry));
                let content = std::fs::read_to_string(folder.join(path)).ok();
                self.written.push(Written {
                    place: Place {
                        file: tidy(&folder.join(path)),
                        within: None,
                    },
                    kind: CONFIG_MAP.into(),
                    name: text(&generator["name"]).into(),
                    namespace: None,
                    value: serde_json::json!({"data": {key: content}}),
                    is_renamed: true,
                });
            }
        }
        for part in ["components", "resources", "bases"]
            .iter()
            .flat_map(|it| items(&fields[it]))
        {
            let path = folder.join(text(part));
            match kustomization_in(&path) {
                Some(kustomization) => self.add_kustomization(&kustomization),
                None => self.add_file(&path, true),
            }
        }
    }

    /// Those that an object may be made from. Of several names that are part of its own, the longest counts.
    fn of(&self, key: &ObjectKey) -> Vec<&Written> {
        let fits = |it: &&Written| {
            let has_its_name =
                it.name == *key.name || (it.is_renamed && key.name.contains(&it.name));
            it.kind == key.kind
                && has_its_name
                && it
                    .namespace
                    .as_ref()
                    .is_none_or(|it| **it == *key.namespace)
        };
        let mut found = Vec::from_iter(self.written.iter().filter(fits));
        let longest = found.iter().map(|it| it.name.len()).max();
        found.retain(|it| Some(it.name.len()) == longest);
        // Of two plain objects with one name, the later counts.
        if found.iter().all(|it| !it.is_renamed) {
            found.drain(..found.len().saturating_sub(1));
        }
        found
    }

    /// The first source that says anything of the value must say what the object has, or something else has set it.
    pub fn find(&self, edit: &Edit) -> Result<Place, String> {
        // A list is replaced whole, so it stands in one file.
        let in_a_list = edit
            .path
            .0
            .iter()
            .position(|it| matches!(it, Key::Index(_)));
        let whole = Path(edit.path.0[..in_a_list.unwrap_or(edit.path.0.len())].to_vec());
        let parent = Path(edit.path.0[..edit.path.0.len() - 1].to_vec());
        let all = self.of(&edit.object);
        let having = |path: &Path| all.iter().find(|it| path.find(&it.value).is_some());
        let found = having(&whole).or_else(|| having(&parent).filter(|_| edit.old.is_none()));
        let is_as_applied =
            |it: &&&Written| edit.old.is_none() || edit.path.find(&it.value) == edit.old.as_ref();
        let found = found.filter(is_as_applied).map(|it| it.place.clone());
        found.ok_or_else(|| "no file has the value as it is applied; it may come from a template, a patch or standard input".into())
    }

    /// The objects that get a value from this place.
    pub fn users_of(&self, place: &Place, edit: &Edit, set: &ManifestSet) -> Vec<ObjectKey> {
        let has_it = |key: &&ObjectKey| {
            let same_edit = Edit {
                object: (*key).clone(),
                ..edit.clone()
            };
            key.kind == edit.object.kind && self.find(&same_edit).as_ref() == Ok(place)
        };
        let mut users = Vec::from_iter(set.objects.keys().filter(has_it).cloned());
        for config_map in set.value_sources.keys().filter(has_it) {
            let reads_it = |key: &ObjectKey| {
                let manifest = &set.objects[key].manifest;
                let references =
                    crate::reconcile::diff::references::in_spec(manifest.kind, &manifest.spec);
                references.iter().any(|it| {
                    it.name == *config_map.name
                        && it.key.clone().map(Key::Field).as_ref() == edit.path.0.last()
                })
            };
            let referrers = set.graph.referrers_of(config_map).map(|it| &it.key);
            users.extend(
                referrers
                    .filter(|it| set.objects.contains_key(*it) && reads_it(it))
                    .cloned(),
            );
        }
        users
    }

    /// Makes all of the edits in `texts`, or none.
    pub fn apply(&self, edits: &[(Place, Edit)], texts: &mut Texts) -> Result<(), String> {
        let mut edited = Texts::new();
        for (place, edit) in edits {
            let file = &place.file;
            let known = edited.get(file).or(texts.get(file)).cloned();
            let mut content = match known {
                Some(content) => content,
                None => Content::read(file)?,
            };
            // Two objects that are made from one place ask for the same edit.
            let step = (
                place.clone(),
                edit.path.clone(),
                edit.old.clone(),
                edit.new.clone(),
            );
            if texts.get(file).is_some_and(|it| it.done.contains(&step)) {
                continue;
            }
            content.text = match &place.within {
                None => edit.new.as_ref().map(text).unwrap_or_default().into(),
                Some((document, within)) => {
                    let (mark, body) = content.text.split_at(if content.text.starts_with(MARK) {
                        MARK.len()
                    } else {
                        0
                    });
                    let path = Path([&within.0[..], &edit.path.0].concat());
                    let spliced = splice::edited(
                        body,
                        *document,
                        &path,
                        edit.old.is_none(),
                        edit.new.as_ref(),
                    );
                    let why = || {
                        format!(
                            "{} shares the value through an anchor, or writes it in a way that can't be edited",
                            file.display()
                        )
                    };
                    mark.to_owned() + &spliced.ok_or_else(why)?
                }
            };
            content.done.push(step);
            edited.insert(file.clone(), content);
        }
        texts.extend(edited);
        Ok(())
    }
}

/// The files that are to change.
pub type Texts = BTreeMap<PathBuf, Content>;

#[derive(Clone)]
pub struct Content {
    text: String,
    done: Vec<(Place, Path, Option<Value>, Option<Value>)>,
}

impl Content {
    fn read(file: &FilePath) -> Result<Self, String> {
        let text = std::fs::read_to_string(file)
            .map_err(|error| format!("{} can't be read as UTF-8: {error}", file.display()))?;
        Ok(Self {
            text,
            done: Vec::new(),
        })
    }
}

/// One name for each file, whatever links and dots lead to it.
fn tidy(file: &FilePath) -> PathBuf {
    let whole = file.canonicalize().unwrap_or_else(|_| file.into());
    let here = FilePath::new(".").canonicalize().unwrap_or_default();
    whole
        .strip_prefix(here)
        .map_or_else(|_| whole.clone(), PathBuf::from)
}

/// Every new file is whole on the disk before the first takes its old one's place.
pub fn write_all(texts: &Texts) -> Result<(), String> {
    let prepare = |file: &PathBuf, content: &Content| {
        let mut new =
            tempfile::NamedTempFile::new_in(FilePath::new(".").join(file).with_file_name(""))?;
        new.write_all(content.text.as_bytes())?;
        new.as_file()
            .set_permissions(file.metadata()?.permissions())?;
        new.as_file().sync_all().map(|()| new)
    };
    let failed = |file: &PathBuf, error: std::io::Error| {
        format!("{} can't be written: {error}", file.display())
    };
    let mut prepared = Vec::new();
    for (file, content) in texts {
        prepared.push((
            file,
            prepare(file, content).map_err(|error| failed(file, error))?,
        ));
    }
    prepared.into_iter().try_for_each(|(file, new)| {
        new.persist(file)
            .map(drop)
            .map_err(|it| failed(file, it.error))
    })
}
