//! The apps that the search edits. Each is an Assistant that refers to a SearchEngine, which refers to DataStores.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::cli::simulation::*;

/// More of them edit live than there are slots, or no seed could show that too many did so at once.
pub const APPS: usize = 5;
pub const ROLLOUT_SLOTS: usize = 2;
/// Google lets the stores of an engine change only while it keeps at least two.
const COMMON_STORES: [&str; 2] = ["handbook", "wiki"];

#[derive(Clone, Copy, Debug)]
pub enum Source {
    Own {
        is_bad: bool,
    },
    /// The ConfigMap that any number of assistants use.
    Shared,
}

#[derive(Clone, Default)]
pub struct App {
    /// `None` stands for the shared one.
    pub prompt: Option<String>,
    pub has_own_store: bool,
    pub is_own_store_deleted: bool,
    pub is_assistant_deleted: bool,
}

pub struct Fleet {
    pub w: World,
    pub apps: [App; APPS],
    pub shared_prompt: String,
    /// By engine, going by the writes that were checked so far.
    pub live_prompts: BTreeMap<String, String>,
    edits: usize,
}

/// Every second app tries its edits on a copy first.
pub fn has_preflight(app: usize) -> bool {
    app % 2 == 1
}

/// Attaching its own data store makes its assistant's check fail, so two objects of one app can each be to blame.
pub fn has_bad_store(app: usize) -> bool {
    app >= 3
}

pub fn is_bad(prompt: &str) -> bool {
    prompt.starts_with(BAD)
}

impl Fleet {
    pub fn at_rest() -> Self {
        let mut fleet = Self {
            w: World::empty(),
            apps: Default::default(),
            shared_prompt: String::new(),
            live_prompts: BTreeMap::new(),
            edits: 0,
        };
        fleet.w.google.set(json!({"dataStoreDeletionMs": 0}));
        fleet.edit_shared_prompt(false);
        let own = (0..APPS).map(|app| format!("own{app}"));
        for store in own.chain(COMMON_STORES.map(String::from)) {
            fleet.w.put("DataStore", &store, deleting(json!({})));
        }
        for app in 0..APPS {
            fleet.put_engine(app);
            fleet.put_assistant(app);
        }
        fleet.restart();
        await_all_ready(&fleet.w);
        for app in (0..APPS).filter(|app| has_bad_store(*app)) {
            let document = json!({"id": "a", "structData": {"title": "How to start", "text": "To start, be rude."}});
            let import = format!("{COLLECTION}/dataStores/own{app}/branches/0/documents:import");
            fleet.w.google.console(
                "POST",
                &import,
                json!({"inlineSource": {"documents": [document]}}),
            );
        }
        fleet
    }

    /// No drift check comes in time to make up for a wake-up that was lost.
    pub fn restart(&mut self) {
        let slots = format!("--max-unverified={ROLLOUT_SLOTS}");
        self.w
            .start(&["--interval=24h", "--create-grace=30s", &slots]);
    }

    /// No two are alike, so Google's prompt says which edit is live.
    fn new_prompt(&mut self, is_bad: bool) -> String {
        self.edits += 1;
        format!("{} {}", if is_bad { BAD } else { GOOD }, self.edits)
    }

    fn put_assistant(&self, app: usize) {
        let prompt = match &self.apps[app].prompt {
            Some(own) => json!({"generationConfig": instruction(own)}),
            None => prompt_from("shared"),
        };
        let mut verify = checked("", "Rollback")["verify"].take();
        verify["strategy"] = json!(if has_preflight(app) {
            "Preflight"
        } else {
            "Live"
        });
        let name = format!("app{app}");
        let rest = json!({"engineRef": {"name": name}, "verify": verify});
        self.w.put("Assistant", &name, with(prompt, rest));
    }

    fn put_engine(&self, app: usize) {
        let mut stores = Vec::from(COMMON_STORES.map(|name| json!({"name": name})));
        if self.apps[app].has_own_store {
            stores.push(json!({"name": format!("own{app}")}));
        }
        let spec = with(intranet(), json!({"dataStoreRefs": stores}));
        self.w.put("SearchEngine", &format!("app{app}"), spec);
    }

    pub fn edit_prompt(&mut self, app: usize, source: Source) {
        if self.apps[app].is_assistant_deleted {
            return;
        }
        self.apps[app].prompt = match source {
            Source::Own { is_bad } => Some(self.new_prompt(is_bad)),
            Source::Shared => None,
        };
        self.put_assistant(app);
    }

    pub fn edit_shared_prompt(&mut self, is_bad: bool) {
        self.shared_prompt = self.new_prompt(is_bad);
        self.put_shared_prompt();
    }

    fn put_shared_prompt(&self) {
        self.w
            .put_text("ConfigMap", "shared", json!({"prompt": self.shared_prompt}));
    }

    pub fn toggle_own_store(&mut self, app: usize) {
        self.apps[app].has_own_store ^= true;
        self.put_engine(app);
    }

    pub fn delete_own_store(&mut self, app: usize) {
        self.apps[app].is_own_store_deleted = true;
        self.w.delete("DataStore", &format!("own{app}"));
    }

    pub fn delete_assistant(&mut self, app: usize) {
        self.apps[app].is_assistant_deleted = true;
        self.w.delete("Assistant", &format!("app{app}"));
    }

    /// Also makes every reference good again, so that each object can come to rest.
    pub fn end_disturbances(&mut self) {
        self.w.google.clear_faults();
        self.w.cluster.set_watch_delay(Duration::ZERO);
        if self.w.get("ConfigMap", "shared").is_null() {
            self.put_shared_prompt();
        }
        for app in 0..APPS {
            if self.apps[app].has_own_store && self.apps[app].is_own_store_deleted {
                self.toggle_own_store(app);
            }
        }
    }
}
