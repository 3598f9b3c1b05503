//! The load.

use std::path::{Path, PathBuf};

use super::*;

const ENGINES_PER_PROJECT: usize = 100;

/// Assistants, one for each engine, in projects that no other measurement uses.
pub struct Fleet<'a> {
    pub google: &'a Emulator,
    prefix: String,
    pub size: usize,
}

impl<'a> Fleet<'a> {
    pub fn new(google: &'a Emulator, size: usize) -> Self {
        let fleet = Self {
            google,
            prefix: format!("p{:06x}", fastrand::u32(..1 << 24)),
            size,
        };
        fleet.each(|n| {
            let path = format!(
                "projects/{}/locations/global/collections/default_collection/engines?engineId=e{n}",
                fleet.project(n)
            );
            google.console(
                "POST",
                &path,
                json!({"displayName": "e", "solutionType": "SOLUTION_TYPE_GENERATIVE_CHAT"}),
            );
        });
        fleet
    }

    pub fn project(&self, n: usize) -> String {
        format!("{}-{}", self.prefix, n / ENGINES_PER_PROJECT)
    }

    pub fn collection(&self, n: usize) -> String {
        format!(
            "projects/{}/locations/global/collections/default_collection",
            self.project(n)
        )
    }

    pub fn prompt(n: usize, edit: usize) -> String {
        format!(
            "Assistant {n}, edit {edit}. {}",
            "Answer from company policy only, and cite it. ".repeat(32)
        )
    }

    pub fn manifest(&self, n: usize, edit: usize) -> Value {
        let generation =
            json!({"systemInstruction": {"additionalSystemInstruction": Self::prompt(n, edit)}});
        let spec = json!({"project": self.project(n), "engine": format!("e{n}"), "displayName": "Helpdesk", "generationConfig": generation});
        object("Assistant", &format!("a{n}"), spec)
    }

    pub fn assistant(&self, n: usize) -> String {
        format!(
            "{}/engines/e{n}/assistants/default_assistant",
            self.collection(n)
        )
    }

    /// Makes the assistants as their manifests say, without an operator.
    pub fn create_in_google(&self) {
        self.each(|n| {
            let spec = &self.manifest(n, 0)["spec"];
            let body = json!({"displayName": spec["displayName"], "generationConfig": spec["generationConfig"]});
            let path = format!("{}/engines/e{n}/assistants?assistantId=default_assistant", self.collection(n));
            self.google.console("POST", &path, body);
        });
    }

    /// All the manifests as one file. Only the first assistant has the edit.
    pub fn save(&self, folder: &Path, edit: usize) -> PathBuf {
        let document = |n| format!("---\n{}\n", self.manifest(n, if n == 0 { edit } else { 0 }));
        write(
            folder,
            &format!("edit-{edit}.yaml"),
            (0..self.size).map(document).collect::<String>(),
        )
    }

    /// Sends calls from the emulator's log again, from a plain client, and returns the time that they take.
    pub fn replay(&self, calls: &[Value], at_once: usize) -> f64 {
        let client = http().build().unwrap();
        let send = |n: usize| {
            let call = &calls[n];
            let url = format!("{}/v1alpha/{}", self.google.url, text(&call["path"]));
            let mut request = client
                .request(text(&call["method"]).parse().unwrap(), url)
                .query(&call["query"]);
            if call["method"] != "GET" {
                request = request.json(&call["body"]);
            }
            request
                .send()
                .unwrap()
                .error_for_status()
                .unwrap()
                .bytes()
                .unwrap();
        };
        seconds(|| in_parallel(calls.len(), at_once, send))
    }

    pub fn each(&self, work: impl Fn(usize) + Sync) {
        in_parallel(self.size, CONCURRENCY, work);
    }
}

pub fn in_parallel(count: usize, threads: usize, work: impl Fn(usize) + Sync) {
    let next = AtomicUsize::new(0);
    let worker = || {
        std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed))
            .take_while(|n| *n < count)
            .for_each(&work)
    };
    std::thread::scope(|scope| (0..threads).for_each(|_| drop(scope.spawn(worker))));
}
