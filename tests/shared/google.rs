//! What a test does with the emulator, whether that is a process or part of the simulation.

use std::sync::atomic::Ordering;

use serde_json::{Map, Value, json};

use super::{Emulator, items, text, until};

impl Emulator {
    #[track_caller]
    fn expect_ok(&self, method: &str, path: &str, body: &Value) -> Value {
        let (code, reply) = self.call(method, path, body);
        assert_eq!(code, 200, "{method} {path}: {reply}");
        reply
    }

    /// What a person does in Google's console. `name` starts with `projects/`.
    #[track_caller]
    pub fn console(&self, method: &str, name: &str, body: Value) -> Value {
        let is_stable = ["reasoningEngines", "IamPolicy", "/templates"]
            .iter()
            .any(|part| name.contains(part));
        let version = if is_stable && !name.contains("/agents/") {
            "v1"
        } else {
            "v1alpha"
        };
        self.expect_ok(method, &format!("{version}/{name}"), &body)
    }

    #[track_caller]
    pub fn get(&self, name: &str) -> Value {
        self.console("GET", name, Value::Null)
    }

    /// Every resource, by name.
    pub fn state(&self) -> Map<String, Value> {
        serde_json::from_value(self.expect_ok("GET", "emulator/state", &Value::Null)).unwrap()
    }

    /// One resource, with what no read shows. Null if it is absent.
    pub fn stored(&self, name: &str) -> Value {
        self.expect_ok("GET", &format!("emulator/state?name={name}"), &Value::Null)
    }

    /// Replaces every resource.
    pub fn load(&self, state: &Value) {
        self.expect_ok("PUT", "emulator/state", state);
    }

    /// The ids in one kind of collection, without Google's built-in agent.
    pub fn ids(&self, collection: &str) -> Vec<String> {
        let state = self.state();
        let ids = state.keys().filter_map(|name| {
            name.rsplit_once('/')
                .filter(|(parent, _)| parent.ends_with(&format!("/{collection}")))
        });
        ids.map(|(_, id)| id.to_owned())
            .filter(|id| id != "deep_research")
            .collect()
    }

    /// Makes a subscription in the console.
    pub fn subscribe(&self, location: &str, id: &str, seats: usize) {
        let path = format!("{location}/licenseConfigs?licenseConfigId={id}");
        self.console("POST", &path, super::subscription(seats));
    }

    /// Writes one user's row in the console. With no subscription and no state, that revokes the seat.
    pub fn write_seat(&self, location: &str, mut row: Value) {
        if let Some(id) = row["licenseConfig"].as_str() {
            row["licenseConfig"] =
                self.get(&format!("{location}/licenseConfigs/{id}"))["name"].take();
        }
        let path = format!("{location}/userStores/default_user_store:batchUpdateUserLicenses");
        self.console(
            "POST",
            &path,
            json!({"inlineSource": {"userLicenses": [row]}}),
        );
    }

    /// The users who have a seat of a subscription, in order.
    pub fn seated(&self, location: &str, id: &str) -> Vec<String> {
        let list = format!("{location}/userStores/default_user_store/userLicenses?pageSize=1000");
        let (mut users, mut token) = (Vec::new(), String::new());
        loop {
            let page = self.get(&format!("{list}&pageToken={}", token.replace('%', "%25")));
            let rows = items(&page["userLicenses"]).iter();
            let rows = rows.filter(|row| text(&row["licenseConfig"]).ends_with(&format!("/{id}")));
            users.extend(rows.map(|row| text(&row["userPrincipal"]).to_owned()));
            token = text(&page["nextPageToken"]).into();
            if token.is_empty() {
                users.sort();
                return users;
            }
        }
    }

    pub fn set(&self, settings: Value) {
        self.expect_ok("PATCH", "emulator/settings", &settings);
    }

    /// Puts files in a bucket, by name: a text, a list of JSON lines, or null to remove one.
    /// With `NAME?count=N`, each is made N times, and `{n}` in it stands for its number.
    pub fn bucket(&self, name: &str, files: Value) {
        self.expect_ok("PATCH", &format!("emulator/buckets/{name}"), &files);
    }

    /// Replaces the rows of `PROJECT.DATASET.TABLE`. It takes `?count=N` as `bucket` does.
    pub fn table(&self, name: &str, rows: Value) {
        self.expect_ok("PUT", &format!("emulator/tables/{name}"), &rows);
    }

    /// How many documents a data store has, whoever may read them.
    pub fn document_count(&self, store: &str) -> usize {
        let branch = self.get(&format!("{store}/branches/0?view=BRANCH_VIEW_FULL"));
        let count = text(&branch["branchStats"]["documentCounts"]["all"]);
        count.parse().unwrap_or_default()
    }

    pub fn fault(&self, fault: Value) {
        self.expect_ok("POST", "emulator/faults", &fault);
    }

    /// The faults that have not struck as often as they were told to.
    pub fn faults(&self) -> usize {
        items(&self.expect_ok("GET", "emulator/faults", &Value::Null)).len()
    }

    /// Also lets held calls go.
    pub fn clear_faults(&self) {
        self.expect_ok("DELETE", "emulator/faults", &Value::Null);
    }

    pub fn log(&self, since: usize) -> Vec<Value> {
        serde_json::from_value(self.expect_ok(
            "GET",
            &format!("emulator/log?since={since}"),
            &Value::Null,
        ))
        .unwrap()
    }

    /// The client's calls since the last `take`.
    pub fn peek(&self) -> Vec<Value> {
        self.log(self.mark.load(Ordering::Relaxed))
            .into_iter()
            .filter(|call| call["user"].is_null())
            .collect()
    }

    pub fn take(&self) -> Vec<Value> {
        let calls = self.peek();
        calls.last().inspect(|last| {
            self.mark.store(
                last["index"].as_u64().unwrap() as usize + 1,
                Ordering::Relaxed,
            )
        });
        calls
    }

    /// Any verb that is not known to only read or ask counts as a write.
    pub fn is_write(call: &Value) -> bool {
        const HARMLESS: [&str; 9] = [
            ":search",
            ":testIamPermissions",
            ":pull",
            ":acknowledge",
            ":getIamPolicy",
            ":generateAccessToken",
            ":assist",
            ":streamAssist",
            ":streamAnswer",
        ];
        // A check deletes the session that its question made.
        let ends_a_session =
            call["method"] == "DELETE" && text(&call["path"]).contains("/sessions/");
        call["method"] != "GET"
            && !ends_a_session
            && !HARMLESS
                .iter()
                .any(|verb| text(&call["path"]).ends_with(verb))
    }

    pub fn take_writes(&self) -> Vec<Value> {
        self.take().into_iter().filter(Self::is_write).collect()
    }

    /// Each write as its method, the end of its path, and its mask.
    pub fn writes(&self) -> Vec<String> {
        self.take_writes().iter().map(Self::brief).collect()
    }

    pub fn brief(call: &Value) -> String {
        let last = text(&call["path"]).rsplit('/').next().unwrap();
        format!(
            "{} {last} {}",
            text(&call["method"]),
            text(&call["query"]["updateMask"])
        )
        .trim_end()
        .into()
    }

    /// Lets the operator go round this many more times, to show that it then does nothing else.
    #[track_caller]
    pub fn await_reads(&self, count: usize) {
        let reads = || {
            self.peek()
                .iter()
                .filter(|call| call["method"] == "GET")
                .count()
        };
        let goal = reads() + count;
        until("more reads", || reads() >= goal);
    }

    #[track_caller]
    pub fn await_faults(&self, count: usize) {
        until("a fault to strike", || {
            self.peek()
                .iter()
                .filter(|call| call["fault"] == true)
                .count()
                >= count
        });
    }
}
