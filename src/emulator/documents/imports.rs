//! Imports. One reads its source when it starts, and changes the store when it ends.

use std::collections::HashSet;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::rows::{Row, Unreadable};
use super::{Branch, Indexed, Stored, Version, after_token};
use crate::emulator::error::Refusal;
use crate::emulator::{Request, World, mask, text};

const MAX_PENDING: usize = 300;
const MAX_ERROR_SAMPLES: usize = 100;

pub struct Import {
    name: String,
    create_time: String,
    update_time: String,
    error_prefix: String,
    state: State,
}

enum State {
    Running(Work),
    /// As a google.rpc.Status.
    Failed(Value),
    Done {
        successes: usize,
        failures: usize,
        error_samples: Vec<Value>,
    },
}

struct Work {
    due: Instant,
    due_time: Timestamp,
    /// Imports that are due at the same instant end in the order that they began.
    order: u64,
    /// An error says that the source is missing.
    rows: Result<Vec<Row>, String>,
    is_full: bool,
    mask: Vec<String>,
}

impl Import {
    pub(super) fn shown(&self, version: &str) -> Value {
        let type_url = |message: &str| {
            format!("type.googleapis.com/google.cloud.discoveryengine.{version}.{message}")
        };
        let metadata = json!({"@type": type_url("ImportDocumentsMetadata"), "createTime": self.create_time, "updateTime": self.update_time});
        let mut shown = json!({"name": self.name, "metadata": metadata});
        match &self.state {
            State::Running(_) => return shown,
            State::Failed(error) => shown["error"] = error.clone(),
            State::Done {
                successes,
                failures,
                error_samples,
            } => {
                let counts = [
                    ("successCount", *successes),
                    ("failureCount", *failures),
                    ("totalCount", successes + failures),
                ];
                for (field, count) in counts.into_iter().filter(|(_, count)| *count > 0) {
                    shown["metadata"][field] = json!(count.to_string());
                }
                shown["response"] = json!({"@type": type_url("ImportDocumentsResponse"), "errorConfig": {"gcsPrefix": self.error_prefix}});
                if !error_samples.is_empty() {
                    shown["response"]["errorSamples"] = json!(error_samples);
                }
            }
        }
        shown["done"] = json!(true);
        shown
    }

    pub(super) fn cancel(&mut self, now: String) {
        if self.work().is_some() {
            self.state = State::Failed(json!({"code": 1, "message": "Operation was cancelled."}));
            self.update_time = now;
        }
    }

    fn work(&self) -> Option<&Work> {
        match &self.state {
            State::Running(work) => Some(work),
            _ => None,
        }
    }
}

impl Branch {
    fn apply(&mut self, work: Work, indexing: Duration) -> State {
        let rows = match work.rows {
            Ok(rows) => rows,
            Err(message) => return State::Failed(json!({"code": 5, "message": message})),
        };
        let (total, mut errors, mut imported) = (rows.len(), Vec::new(), HashSet::new());
        let index_time = format!("{:.6}", work.due_time + indexing);
        for row in rows {
            let (id, mut version) = match row {
                Ok(document) => document,
                Err(error) => {
                    errors.push(error);
                    continue;
                }
            };
            let old = self.documents.remove(&id);
            if let Some(old) = old.as_ref().filter(|_| !work.mask.is_empty()) {
                version = old.latest.version.updated(version, &work.mask);
            }
            let latest = Indexed {
                version,
                at: work.due + indexing,
                time: index_time.clone(),
            };
            let earlier = old.and_then(|old| match old.latest.at <= work.due {
                true => Some(Box::new(old.latest)),
                false => old.earlier,
            });
            imported.insert(id.clone());
            self.documents.insert(id, Stored { latest, earlier });
        }
        // What Google does with an empty source or a failed row is unknown, so this is the worst case.
        if work.is_full {
            self.documents.retain(|id, _| imported.contains(id));
        }
        self.last_import_time = Some(format!("{:.6}", work.due_time));
        let failures = errors.len();
        errors.truncate(MAX_ERROR_SAMPLES);
        State::Done {
            successes: total - failures,
            failures,
            error_samples: errors,
        }
    }
}

impl Version {
    fn updated(&self, new: Self, paths: &[String]) -> Self {
        let (mut document, given) = (self.document(), new.document());
        for path in paths {
            mask::apply(&mut document, &given, path);
        }
        let takes_content = paths.iter().any(|path| path.starts_with("content"));
        let content = if takes_content { &new } else { self }.content.clone();
        Self::new(&document, content)
    }
}

impl World {
    pub(super) fn start_import(
        &mut self,
        request: &Request,
        store: &str,
    ) -> Result<Value, Refusal> {
        let (json, version) = (request.json()?, &request.version);
        let body = self.schema.read("ImportDocumentsRequest", json, version)?;
        let is_inline = body.get("inlineSource").is_some();
        self.count_import(request, store, is_inline)?;
        let id = self.next_id();
        let rows = match self.read_source(&body, self.existing(store)?, &id) {
            Ok(rows) => Ok(rows),
            Err(Unreadable::Refused(refusal)) => return Err(refusal),
            Err(Unreadable::Missing(message)) if self.settings.missing_sources_fail_late => {
                Err(message)
            }
            Err(Unreadable::Missing(message)) => {
                return Err(Refusal::new(404, "NOT_FOUND", message));
            }
        };
        let start = (self.clock)();
        let takes = Duration::from_millis(self.settings.import_ms);
        let work = Work {
            due: Instant::now() + takes,
            due_time: start + takes,
            order: self.counter,
            rows,
            is_full: body["reconciliationMode"] == "FULL",
            mask: mask::paths(&self.schema, "Document", text(&body["updateMask"]), version)?,
        };
        let import = Import {
            name: format!("{store}/branches/0/operations/import-documents-{id}"),
            create_time: format!("{start:.6}"),
            update_time: format!("{start:.6}"),
            error_prefix: self.error_prefix(&body, store, &id)?,
            state: State::Running(work),
        };
        let id = format!("import-documents-{id}");
        self.branch_mut(store).imports.insert(id.clone(), import);
        if is_inline {
            self.finish_imports();
        }
        Ok(self.branches[store].imports[&id].shown(version))
    }

    fn count_import(
        &mut self,
        request: &Request,
        store: &str,
        is_inline: bool,
    ) -> Result<(), Refusal> {
        let project = store.split("locations/").next().unwrap_or_default();
        let branches = self.branches.iter();
        let pending = branches
            .filter(|(name, _)| name.starts_with(project))
            .flat_map(|(_, branch)| branch.imports.values().filter_map(Import::work));
        if pending.count() >= MAX_PENDING {
            return Err(Refusal::over_quota("Pending import operations"));
        }
        let limit = self.settings.imports_per_minute;
        match is_inline {
            true => self.count_call(request, "Inline document import requests", 10 * limit),
            false => self.count_call(request, "Document import requests", limit),
        }
    }

    fn error_prefix(&self, body: &Value, store: &str, id: &str) -> Result<String, Refusal> {
        let Some(prefix) = body["errorConfig"]["gcsPrefix"].as_str() else {
            let number = store.split('/').nth(1).unwrap_or_default();
            return Ok(format!("gs://{number}_us_import_document/errors{id}"));
        };
        let inside = format!("{}/**", prefix.trim_end_matches('/'));
        match self.sources.matching(&inside) {
            Ok(files) if files.is_empty() => Ok(prefix.into()),
            _ => Err(Refusal::invalid(format!(
                "error_config.gcs_prefix {prefix} must be an empty, existing Cloud Storage directory."
            ))),
        }
    }

    pub(in crate::emulator) fn finish_imports(&mut self) {
        let indexing = Duration::from_millis(self.settings.indexing_ms);
        let now = Instant::now();
        for branch in self.branches.values_mut() {
            let mut due: Vec<_> = (branch.imports.iter())
                .filter_map(|(id, import)| Some((import.work()?, id)))
                .filter(|(work, _)| work.due <= now)
                .map(|(work, id)| (work.due, work.order, id.clone()))
                .collect();
            due.sort();
            for (_, _, id) in due {
                let mut import = branch.imports.remove(&id).expect("it was just listed");
                if let State::Running(work) = import.state {
                    import.update_time = format!("{:.6}", work.due_time);
                    import.state = branch.apply(work, indexing);
                }
                if let State::Done { error_samples, .. } = &import.state {
                    self.sources
                        .write_errors(&import.error_prefix, error_samples);
                }
                branch.imports.insert(id, import);
            }
        }
    }

    pub(super) fn import(
        &mut self,
        store: &str,
        id: &str,
        name: &str,
    ) -> Result<&mut Import, Refusal> {
        let import = self.branch_mut(store).imports.get_mut(id);
        import.ok_or_else(|| Refusal::missing("Operation", name))
    }

    /// Google promises no order, and the order of ids is not that of time.
    pub(super) fn list_imports(&self, request: &Request, store: &str) -> Value {
        let imports = after_token(&self.branches[store].imports, request);
        self.page(request, "operations", imports, |_, import| {
            import.shown(&request.version)
        })
    }
}
