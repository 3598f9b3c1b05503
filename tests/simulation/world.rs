//! What one test has to itself: a namespace, an emulator and an operator. `tests/shared/steps.rs` has most of its methods.

use std::path::Path;

use super::command::Command;
use super::*;
use crate::model::kinds;

pub struct World {
    pub operator: Option<Command>,
    pub google: Emulator,
    pub cluster: Cluster,
    pub namespace: String,
}

impl World {
    /// With no operator yet, and nothing in Google.
    pub fn empty() -> Self {
        let (google, cluster) = (Emulator::start(), Cluster::shared());
        Self {
            operator: None,
            google,
            namespace: cluster.new_namespace(),
            cluster,
        }
    }

    /// With no operator yet. Google has a Gemini Enterprise app `app`, which comes with an assistant.
    pub fn idle() -> Self {
        let world = Self::empty();
        world.engine("app", intranet());
        world
    }

    pub fn new() -> Self {
        Self::with(&[])
    }

    pub fn with(flags: &[&str]) -> Self {
        let mut world = Self::idle();
        world.start(flags);
        world
    }

    /// Kills the operator, if there is one, and starts another.
    pub fn start(&mut self, flags: &[&str]) {
        self.operator = None;
        let defaults = [
            format!("--endpoint={}", self.google.endpoint()),
            format!("--namespace={}", self.namespace),
            "--rate-limit=0".into(),
            "--interval=1s".into(),
            "--create-grace=2s".into(),
            "--handover-grace=0s".into(),
            "--settle=0s".into(),
        ];
        let operator = Command::spawn(&self.cluster, &[&["run"], flags].concat(), &defaults, "");
        self.operator.insert(operator).await_log("reconciling");
    }

    pub fn operator(&self) -> &Command {
        self.operator.as_ref().unwrap()
    }

    /// Runs a command to its end. The operator goes on meanwhile.
    pub fn deop(&self, args: &[&str], input: &str) -> Output {
        let mut defaults = vec![format!("--endpoint={}", self.google.endpoint())];
        if ["plan", "export", "status"].contains(&args[0]) {
            defaults.push("--rate-limit=0".into());
        }
        Command::spawn(&self.cluster, args, &defaults, input).finish()
    }

    /// As `kubectl apply`.
    #[track_caller]
    pub fn apply(&self, manifests: &str) {
        for object in parse(manifests) {
            self.cluster.try_apply(&self.namespace, &object).unwrap();
        }
    }

    /// As `kubectl delete`, which deletes all and then waits for each.
    #[track_caller]
    pub fn remove_all(&self, objects: &[Value]) {
        let keys = objects
            .iter()
            .map(|it| (text(&it["kind"]), text(&it["metadata"]["name"])));
        keys.clone()
            .for_each(|(kind, name)| self.delete(kind, name));
        for (kind, name) in keys {
            self.await_gone(kind, name);
        }
    }

    /// The namespace's objects of all of deop's kinds.
    pub fn objects(&self) -> Vec<Value> {
        let lists = kinds::ALL.iter().map(|kind| self.get(kind.name, ""));
        lists
            .flat_map(|list| items(&list["items"]).to_vec())
            .collect()
    }
}

pub fn parse(manifests: &str) -> Vec<Value> {
    serde_saphyr::from_multiple(manifests).unwrap()
}

/// The text of a file, or of a folder's YAML files. A relative path starts at the repository's root.
pub fn manifests(path: impl AsRef<Path>) -> String {
    let entries = walkdir::WalkDir::new(root().join(path))
        .max_depth(1)
        .sort_by_file_name();
    let files = entries.into_iter().map(|entry| entry.unwrap().into_path());
    let files = files.filter(|file| file.extension().is_some_and(|it| it == "yaml"));
    let texts: Vec<_> = files
        .map(|file| std::fs::read_to_string(file).unwrap())
        .collect();
    texts.join("\n---\n")
}

pub fn apply_examples(w: &World) {
    w.fill_example_buckets();
    w.apply(&manifests("examples/gemini-enterprise"));
    w.apply(&manifests("examples/blended-ai-mode"));
    await_all_ready(w);
}

#[track_caller]
pub fn await_all_ready(w: &World) {
    eventually(|| {
        match w
            .objects()
            .iter()
            .find(|it| reason_of(it) != Some("Synced"))
        {
            Some(object) => Err(format!("{} {}", object["kind"], object["status"])),
            None => Ok(()),
        }
    });
}

pub fn scratch() -> tempfile::TempDir {
    tempfile::tempdir().unwrap()
}
