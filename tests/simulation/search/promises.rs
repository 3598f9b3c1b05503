//! What must hold after each write to Google, and what must hold once nothing more goes wrong.

use std::time::Duration;

use super::fleet::{APPS, Fleet, ROLLOUT_SLOTS, has_bad_store, has_preflight, is_bad};
use crate::cli::simulation::*;

/// Longer than the timeout of the checks, and far shorter than the time between drift checks.
const TIME_TO_REST: Duration = Duration::from_secs(1200);

fn require(holds: bool, otherwise: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(otherwise()) }
}

fn prompt_of(assistant: &Value) -> &str {
    text(&assistant["generationConfig"]["systemInstruction"]["additionalSystemInstruction"])
}

impl Fleet {
    /// Goes through Google's log, so it misses no state, however short.
    pub fn check_writes(&mut self) -> Result<(), String> {
        for call in self.w.google.take_writes() {
            let path = text(&call["path"]);
            if path.contains("/deop-preflight-") {
                continue;
            }
            let is_of_a_deleted_store = |app: usize| {
                self.apps[app].is_own_store_deleted && path.ends_with(&format!("/own{app}"))
            };
            require(
                call["method"] != "DELETE" || (0..APPS).any(is_of_a_deleted_store),
                || format!("a delete was sent that no manifest asks for: {call}"),
            )?;
            let Some(app) = (0..APPS).find(|app| path.contains(&format!("/app{app}/assistants")))
            else {
                continue;
            };
            let prompt = prompt_of(&call["body"]);
            require(!prompt.is_empty(), || {
                format!("a prompt was cleared: {call}")
            })?;
            require(!(has_preflight(app) && is_bad(prompt)), || {
                format!("a bad prompt was sent past its preflight: {call}")
            })?;
            // The search's only error that follows the effect is a 504.
            if call["status"] == 200 || call["status"] == 504 {
                self.live_prompts.insert(format!("app{app}"), prompt.into());
            }
            let bad = self.live_prompts.values().filter(|prompt| is_bad(prompt));
            require(bad.count() <= ROLLOUT_SLOTS, || {
                format!(
                    "more bad prompts are live than there are slots: {:?}",
                    self.live_prompts
                )
            })?;
        }
        Ok(())
    }

    pub fn check_rest(&mut self) -> Result<(), String> {
        clock::sleep(TIME_TO_REST);
        self.follow_up_unanswered_writes();
        self.check_writes()?;
        self.check_objects()?;
        self.restart();
        clock::sleep(Duration::from_secs(60));
        let writes = self.w.google.writes();
        require(writes.is_empty(), || {
            format!("a restart at rest wrote {writes:?}")
        })?;
        self.check_objects()
    }

    /// A write with no reply can leave two things that no wake-up ends. Status names the stores from before it until
    /// the next drift check. And a good edit is rolled back if its ConfigMap goes while the write may still land.
    fn follow_up_unanswered_writes(&self) {
        for object in self.w.objects() {
            let status = &object["status"];
            let names_old_stores =
                object["kind"] == "SearchEngine" && status["pendingUpdate"].is_string();
            if names_old_stores || message(status).contains("had no reply") {
                self.w
                    .request_reconcile(text(&object["kind"]), text(&object["metadata"]["name"]));
                clock::sleep(TIME_TO_REST);
            }
        }
    }

    fn check_objects(&self) -> Result<(), String> {
        (0..APPS).try_for_each(|app| self.check_assistant(app).and(self.check_engine(app)))?;
        let copies = copies(&self.w);
        require(copies.is_empty(), || {
            format!("copies have leaked: {copies:?}")
        })
    }

    /// With no reason, the object must be gone.
    fn check_reason(&self, kind: &str, name: &str, reason: Option<&str>) -> Result<(), String> {
        let object = self.w.get(kind, name);
        let is_right = reason_of(&object) == reason && object.is_null() == reason.is_none();
        require(is_right, || {
            format!("{kind} {name} should be {reason:?}: {}", object["status"])
        })
    }

    fn check_assistant(&self, index: usize) -> Result<(), String> {
        let (app, name) = (&self.apps[index], format!("app{index}"));
        let live = self
            .w
            .google
            .get(&ASSISTANT.replace("/app/", &format!("/{name}/")));
        let live = prompt_of(&live);
        require(!is_bad(live), || format!("{name} is left with {live:?}"))?;
        let wanted = app.prompt.as_ref().unwrap_or(&self.shared_prompt);
        if app.is_assistant_deleted {
            return self.check_reason("Assistant", &name, None);
        }
        if is_bad(wanted) {
            return self.check_reason("Assistant", &name, Some("VerificationFailed"));
        }
        self.check_reason("Assistant", &name, Some("Synced"))?;
        require(live == wanted, || {
            format!("{name} has {live:?} for {wanted:?}")
        })
    }

    fn check_engine(&self, index: usize) -> Result<(), String> {
        let (app, name) = (&self.apps[index], format!("app{index}"));
        let is_bad = app.has_own_store && has_bad_store(index);
        if app.is_assistant_deleted && has_bad_store(index) {
            // Its checks went with it, before or after they had judged the store.
            return Ok(());
        }
        let reason = if is_bad {
            "VerificationFailed"
        } else {
            "Synced"
        };
        self.check_reason("SearchEngine", &name, Some(reason))?;
        let store = format!("own{index}");
        let exists = !app.is_own_store_deleted;
        self.check_reason("DataStore", &store, exists.then_some("Synced"))?;
        require(
            self.w.google.ids("dataStores").contains(&store) == exists,
            || format!("{store} has leaked, or was lost"),
        )?;
        let live = self.w.google.get(&format!("{COLLECTION}/engines/{name}"));
        let is_attached = items(&live["dataStoreIds"]).contains(&json!(store));
        require(is_attached == (app.has_own_store && !is_bad), || {
            format!("{name} has other stores: {live}")
        })
    }
}
