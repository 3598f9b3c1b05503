//! The steps of a scenario. They are the same on a real control plane and in the simulation.

use super::*;

impl World {
    /// Makes an engine in the console.
    pub fn engine(&self, id: &str, mut fields: Value) {
        fields["displayName"] = json!(id);
        if fields["solutionType"].is_null() {
            fields["solutionType"] = json!("SOLUTION_TYPE_SEARCH");
        }
        self.google.console(
            "POST",
            &format!("{COLLECTION}/engines?engineId={id}"),
            fields,
        );
    }

    /// An engine that comes with no assistant.
    pub fn plain_engine(&self, id: &str) {
        self.engine(id, json!({"solutionType": "SOLUTION_TYPE_GENERATIVE_CHAT"}));
    }

    /// Makes a data store in the console, and returns its name. `id` may go on with more of the query.
    pub fn data_store(&self, id: &str, fields: Value) -> String {
        let fields = with(
            json!({"displayName": "d", "industryVertical": "GENERIC"}),
            fields,
        );
        self.google.console(
            "POST",
            &format!("{COLLECTION}/dataStores?dataStoreId={id}"),
            fields,
        );
        format!("{COLLECTION}/dataStores/{}", id.split('&').next().unwrap())
    }

    /// Imports texts as files, by title, into a store with `CONTENT_REQUIRED`. They go through a bucket of its name.
    #[track_caller]
    pub fn fill(&self, store: &str, texts: &[(&str, &str)]) {
        let bucket = store.rsplit('/').next().unwrap();
        let files = texts
            .iter()
            .map(|(title, text)| (format!("{title}.txt"), *text));
        self.google.bucket(bucket, files.collect());
        let source = json!({"inputUris": [format!("gs://{bucket}/*")], "dataSchema": "content"});
        let import = format!("{store}/branches/0/documents:import");
        let started = self
            .google
            .console("POST", &import, json!({"gcsSource": source}));
        let done = self.google.get(text(&started["name"]));
        assert_eq!(
            done["metadata"]["successCount"],
            texts.len().to_string(),
            "{done}"
        );
    }

    /// Imports one structured document.
    pub fn add_record(&self, store: &str, id: &str, data: Value) {
        let source = json!({"inlineSource": {"documents": [{"id": id, "structData": data}]}});
        self.google.console(
            "POST",
            &format!("{store}/branches/0/documents:import"),
            source,
        );
    }

    /// Makes the Gemini Enterprise app `app` in the console. Its connector's store `jira_issue` holds this text.
    /// Only people may read that, so from now on a person calls.
    pub fn app_with_a_connector(&self, text: &str) {
        let connector = json!({"dataSource": "jira", "refreshInterval": "86400s", "entities": [{"entityName": "issue"}, {"entityName": "project"}]});
        let set_up = json!({"collectionId": "jira", "collectionDisplayName": "j", "dataConnector": connector});
        self.google.console(
            "POST",
            "projects/acme/locations/global:setUpDataConnector",
            set_up,
        );
        let acl = json!({"readers": [{"idpWide": true}]});
        let documents = [json!({"id": "1", "structData": {"text": text}, "aclInfo": acl})];
        let import = format!("{COLLECTION}/dataStores/jira_issue/branches/0/documents:import");
        self.google.console(
            "POST",
            &import,
            json!({"inlineSource": {"documents": documents}}),
        );
        self.google.set(json!({"caller": "ada@example.com"}));
        let stores =
            json!({"dataStoreIds": ["jira_issue", "jira_project"], "industryVertical": "GENERIC"});
        self.engine("app", with(intranet(), stores));
    }

    /// The buckets that the examples import.
    pub fn fill_example_buckets(&self) {
        let handbook = json!({"hr/leave.txt": "Everyone gets 28 days of leave."});
        let support = json!({
            "policy/delivery.txt": "An order from the Osaka office arrives in three days. Returns are free.",
            "offices/osaka.txt": "The Osaka office ships each order in Japan.",
        });
        self.google.bucket("acme-handbook", handbook);
        self.google.bucket("acme-support", support);
    }

    /// Edits a resource in the console, with a mask of the body's top-level fields.
    pub fn edit(&self, name: &str, body: Value) {
        let mask = body
            .as_object()
            .unwrap()
            .keys()
            .cloned()
            .collect::<Vec<_>>()
            .join(",");
        self.google
            .console("PATCH", &format!("{name}?updateMask={mask}"), body);
    }

    #[track_caller]
    pub fn put(&self, kind: &str, name: &str, spec: Value) {
        self.cluster
            .try_apply(&self.namespace, &object(kind, name, spec))
            .unwrap();
    }

    /// Applies an object, and waits until it is Ready.
    #[track_caller]
    pub fn sync(&self, kind: &str, name: &str, spec: Value) -> Value {
        self.put(kind, name, spec);
        self.wait(kind, name, "Synced")
    }

    /// Applies a ConfigMap or a Secret.
    pub fn put_text(&self, kind: &str, name: &str, values: Value) {
        let field = if kind == "Secret" {
            "stringData"
        } else {
            "data"
        };
        self.cluster
            .try_apply(
                &self.namespace,
                &json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, field: values}),
            )
            .unwrap();
    }

    fn call(&self, method: &str, kind: &str, name: &str, body: &Value) -> (u16, Value) {
        self.cluster
            .call(method, &Cluster::path(&self.namespace, kind, name), body)
    }

    /// Null if it is absent.
    pub fn get(&self, kind: &str, name: &str) -> Value {
        Some(self.call("GET", kind, name, &Value::Null))
            .filter(|(code, _)| *code == 200)
            .map(|(_, object)| object)
            .unwrap_or_default()
    }

    /// A merge patch. `name` may end in `/status`.
    #[track_caller]
    pub fn patch(&self, kind: &str, name: &str, patch: Value) {
        let (code, reply) = self.call("PATCH", kind, name, &patch);
        assert_eq!(code, 200, "{reply}");
    }

    pub fn request_reconcile(&self, kind: &str, name: &str) {
        let value = fastrand::u64(..).to_string();
        self.patch(
            kind,
            name,
            json!({"metadata": {"annotations": {"deop.dev/reconcile-at": value}}}),
        );
        until("the request to be handled", || {
            self.get(kind, name)["status"]["lastHandledReconcileAt"] == value
        });
    }

    pub fn delete(&self, kind: &str, name: &str) {
        self.call("DELETE", kind, name, &Value::Null);
    }

    #[track_caller]
    pub fn await_gone(&self, kind: &str, name: &str) {
        eventually(|| {
            Some(self.get(kind, name))
                .filter(|object| !object.is_null())
                .map_or(Ok(()), |object| Err(object["status"].to_string()))
        });
    }

    #[track_caller]
    pub fn remove(&self, kind: &str, name: &str) {
        self.delete(kind, name);
        self.await_gone(kind, name);
    }

    /// Waits for a Ready reason at the current generation, and returns the status.
    #[track_caller]
    pub fn wait(&self, kind: &str, name: &str, reason: &str) -> Value {
        self.wait_for(kind, name, reason, "")
    }

    /// As `wait`, for a message that also holds these words.
    #[track_caller]
    pub fn wait_for(&self, kind: &str, name: &str, reason: &str, words: &str) -> Value {
        eventually(|| {
            let mut object = self.get(kind, name);
            match reason_of(&object) == Some(reason) && message(&object["status"]).contains(words) {
                true => Ok(object["status"].take()),
                false => Err(format!(
                    "{kind} {name} is not {reason} with {words:?}: {}",
                    object["status"]
                )),
            }
        })
    }

    /// Since the calls were last taken.
    #[track_caller]
    pub fn assert_only_reads(&self) {
        let calls = self.google.take();
        let costly = calls.iter().filter(|call| {
            call["method"] != "GET" && !text(&call["path"]).ends_with(":getIamPolicy")
        });
        assert_eq!(costly.map(Emulator::brief).collect::<Vec<_>>(), NO_WRITES);
    }

    /// Waits for an Event with this reason, and returns its message.
    #[track_caller]
    pub fn event(&self, reason: &str) -> String {
        eventually(|| {
            let events = self.get("Event", "");
            let found = items(&events["items"])
                .iter()
                .rfind(|event| event["reason"] == reason);
            found
                .map(|event| text(&event["message"]).into())
                .ok_or_else(|| format!("no {reason} Event"))
        })
    }
}

pub fn message(status: &Value) -> &str {
    text(&status["conditions"][0]["message"])
}

/// The Ready reason, if it is current. Every status that a test sees is also held to the contract's table here.
pub fn reason_of(object: &Value) -> Option<&str> {
    let conditions = items(&object["status"]["conditions"]);
    let reason = conditions.first()?["reason"].as_str()?;
    let expected: &[_] = match reason {
        "Synced" => &["Ready=True"],
        "Progressing" | "WaitingForDependency" | "Retrying" => &["Ready=False", "Reconciling=True"],
        "Drifted" | "NotFound" => &["Ready=False"],
        "Suspended" if conditions[0]["type"] == "Ready" => &["Ready=Unknown", "Suspended=True"],
        "Suspended" => &["Suspended=True"],
        _ => &["Ready=False", "Stalled=True"],
    };
    let seen = conditions
        .iter()
        .filter(|c| c["type"] != "Deployed")
        .map(|c| format!("{}={}", text(&c["type"]), text(&c["status"])));
    assert_eq!(seen.collect::<Vec<_>>(), expected, "{}", object["status"]);
    (object["status"]["observedGeneration"] == object["metadata"]["generation"]).then_some(reason)
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

pub const NO_WRITES: [&str; 0] = [];

pub fn questions(w: &World) -> usize {
    w.google
        .take()
        .iter()
        .filter(|call| text(&call["path"]).ends_with(":streamAssist"))
        .count()
}

pub fn live_prompt(w: &World) -> Value {
    w.google.get(ASSISTANT)["generationConfig"].clone()
}

pub fn hold_questions(w: &World) {
    w.google
        .fault(json!({"path": ":streamA", "hold": "before"}));
}

/// The prompt of each patch since the last call; null for a patch that has none.
pub fn sent_prompts(w: &World, engine: &str) -> Vec<Value> {
    let writes = w.google.take_writes();
    let patches = writes
        .iter()
        .filter(|call| text(&call["path"]).contains(&format!("/engines/{engine}/")));
    let prompt = |call: &Value| {
        call["body"]["generationConfig"]["systemInstruction"]["additionalSystemInstruction"].clone()
    };
    patches.map(prompt).collect()
}

pub fn iam_policy(w: &World, resource: &str) -> Value {
    w.google.get(&format!(
        "{resource}:getIamPolicy?options.requestedPolicyVersion=3"
    ))
}

pub fn set_bindings(w: &World, resource: &str, bindings: Value) {
    let policy = with(
        iam_policy(w, resource),
        json!({"version": 3, "bindings": bindings}),
    );
    w.google.console(
        "POST",
        &format!("{resource}:setIamPolicy"),
        json!({"policy": policy}),
    );
}

pub fn copies(w: &World) -> Vec<String> {
    let mut ids = w.google.ids("engines");
    ids.retain(|id| id.starts_with("deop-preflight-"));
    ids
}

pub fn sessions(w: &World, engine: &str) -> usize {
    items(&w.google.get(&format!("{engine}/sessions"))["sessions"]).len()
}

/// When each import of a data store began and ended, from the first.
pub fn import_periods(w: &World, store: &str) -> Vec<[String; 2]> {
    let list = w
        .google
        .get(&format!("{store}/branches/0/operations?pageSize=1000"));
    let period = |it: &Value| {
        ["createTime", "updateTime"].map(|time| text(&it["metadata"][time]).to_owned())
    };
    let mut periods = Vec::from_iter(items(&list["operations"]).iter().map(period));
    periods.sort();
    periods
}
