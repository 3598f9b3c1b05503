//! A data store's one branch, and the documents in it.

mod imports;
mod rows;
pub mod sources;

use std::collections::BTreeMap;
use std::ops::Bound;

use serde_json::{Value, json};
use tokio::time::Instant;

use super::error::Refusal;
use super::{Answered, Reply, Request, World, list, text};

#[derive(Default)]
pub struct Branch {
    documents: BTreeMap<String, Stored>,
    /// By id.
    imports: BTreeMap<String, imports::Import>,
    last_import_time: Option<String>,
}

/// A document as one import gave it.
#[derive(Clone)]
pub struct Version {
    /// The Document. As text it takes a tenth of the memory, which counts in a large store.
    json: String,
    acl: Option<Box<Value>>,
    /// The text of its file. `None` for a format that the emulator can't read, or with no file.
    pub content: Option<String>,
}

struct Stored {
    latest: Indexed,
    /// Searches still find this one until the latest is indexed.
    earlier: Option<Box<Indexed>>,
}

struct Indexed {
    version: Version,
    at: Instant,
    time: String,
}

impl Version {
    pub fn document(&self) -> Value {
        serde_json::from_str(&self.json).expect("it was written as JSON")
    }

    /// The emulator knows no groups, so only `userId` and `idpWide` let anyone in.
    fn is_readable(&self, store: &Value, caller: &str) -> bool {
        let Some(acl) = &self.acl else {
            return store["aclEnabled"] != true;
        };
        list(&acl["readers"]).iter().any(|readers| {
            (readers["idpWide"] == true && !super::is_service_account(caller))
                || list(&readers["principals"])
                    .iter()
                    .any(|principal| text(&principal["userId"]).eq_ignore_ascii_case(caller))
        })
    }

    fn is_blank(&self) -> bool {
        self.content.as_ref().is_some_and(|it| it.trim().is_empty())
    }
}

impl Stored {
    fn indexed(&self, now: Instant) -> Option<&Indexed> {
        [Some(&self.latest), self.earlier.as_deref()]
            .into_iter()
            .flatten()
            .find(|indexed| indexed.at <= now && !indexed.version.is_blank())
    }

    fn shown(&self, store: &str, id: &str, with_status: bool) -> Value {
        let (mut document, now) = (self.latest.version.document(), Instant::now());
        document["name"] = json!(name_of(store, id));
        super::mask::apply(&mut document, &Value::Null, "content.rawBytes");
        if let Some(indexed) = self.indexed(now) {
            document["indexTime"] = json!(indexed.time);
        }
        if with_status {
            document["indexStatus"] = if now < self.latest.at {
                json!({"pendingMessage": "The document is being indexed."})
            } else if self.latest.version.is_blank() {
                json!({"errorSamples": [{"code": 3, "message": "The document has no content to index."}]})
            } else {
                json!({"indexTime": self.latest.time})
            };
        }
        document
    }
}

pub fn name_of(store: &str, id: &str) -> String {
    format!("{store}/branches/0/documents/{id}")
}

impl World {
    /// Serves every call below a data store's `branches`.
    pub(super) fn branch_method(&mut self, request: &Request, name: &str) -> Answered {
        let (store, rest) = name
            .split_once("/branches/")
            .ok_or_else(Refusal::no_route)?;
        self.existing(store)?;
        let segments: Vec<_> = rest.split('/').collect();
        if !["0", "default_branch"].contains(&segments[0]) {
            return Err(Refusal::missing("Branch", name));
        }
        self.branches.entry(store.into()).or_default();
        let call = (request.method.as_str(), request.verb.as_deref());
        let reply = match (call, &segments[1..]) {
            (("GET", None), []) if request.version == "v1alpha" => self.branch(request, store),
            (("POST", Some("import")), ["documents"]) => self.start_import(request, store)?,
            (("GET", None), ["documents"]) => self.list_documents(request, store)?,
            (("GET", None), ["documents", id]) => self.get_document(request, store, id)?,
            (("DELETE", None), ["documents", id]) => {
                let removed = self.branch_mut(store).documents.remove(*id);
                removed.ok_or_else(|| Refusal::missing("Document", name))?;
                json!({})
            }
            (("GET", None), ["operations"]) => self.list_imports(request, store),
            (("GET", None), ["operations", id]) => {
                self.import(store, id, name)?.shown(&request.version)
            }
            (("POST", Some("cancel")), ["operations", id]) => {
                let now = self.now();
                self.import(store, id, name)?.cancel(now);
                json!({})
            }
            _ => return Err(Refusal::no_route()),
        };
        Ok(Reply::Json(reply, None))
    }

    fn branch_mut(&mut self, store: &str) -> &mut Branch {
        self.branches.entry(store.into()).or_default()
    }

    fn branch(&self, request: &Request, store: &str) -> Value {
        let branch = &self.branches[store];
        let mut shown = json!({"name": format!("{store}/branches/0"), "displayName": "Default", "isDefault": true});
        if let Some(time) = &branch.last_import_time {
            shown["lastDocumentImportTime"] = json!(time);
        }
        if request.parameter("view") == "BRANCH_VIEW_FULL" {
            shown["branchStats"] = match branch.documents.len() {
                0 => json!({}),
                count => json!({"documentCounts": {"all": count.to_string()}}),
            };
        }
        shown
    }

    fn count_document_read(&mut self, request: &Request) -> Result<(), Refusal> {
        let limit = self.settings.document_reads_per_minute;
        self.count_call(request, "Document read requests", limit)
    }

    fn get_document(&mut self, request: &Request, store: &str, id: &str) -> Result<Value, Refusal> {
        self.count_document_read(request)?;
        let (resource, caller) = (self.existing(store)?, self.caller(request));
        let found = self.branches[store].documents.get(id);
        found
            .filter(|stored| stored.latest.version.is_readable(resource, caller))
            .map(|stored| stored.shown(store, id, true))
            .ok_or_else(|| Refusal::missing("Document", &name_of(store, id)))
    }

    fn list_documents(&mut self, request: &Request, store: &str) -> Result<Value, Refusal> {
        self.count_document_read(request)?;
        let (resource, caller) = (self.existing(store)?, self.caller(request));
        let readable = after_token(&self.branches[store].documents, request)
            .filter(|(_, stored)| stored.latest.version.is_readable(resource, caller));
        Ok(self.page(request, "documents", readable, |id, stored| {
            stored.shown(store, id, self.settings.lists_show_index_status)
        }))
    }

    fn page<'a, T: 'a>(
        &self,
        request: &Request,
        field: &str,
        mut members: impl Iterator<Item = (&'a String, &'a T)>,
        show: impl Fn(&str, &T) -> Value,
    ) -> Value {
        let asked = request.parameter("pageSize").parse().ok();
        let size = asked.filter(|size| *size > 0).unwrap_or(100_usize);
        let size = size.min(self.settings.max_page_size.clamp(1, 1000));
        let page: Vec<_> = members.by_ref().take(size).collect();
        let mut reply = json!({});
        if let Some((last, _)) = page.last() {
            reply[field] = page.iter().map(|(id, member)| show(id, member)).collect();
            if members.next().is_some() {
                reply["nextPageToken"] = json!(last);
            }
        }
        reply
    }

    /// The documents of a store that a search by this caller can find, with their ids.
    pub(super) fn searchable<'a>(
        &'a self,
        store: &'a Value,
        caller: &str,
    ) -> Vec<(&'a str, &'a Version)> {
        let (branch, now) = (self.branches.get(text(&store["name"])), Instant::now());
        let documents = branch.into_iter().flat_map(|branch| &branch.documents);
        documents
            .filter_map(|(id, stored)| Some((id.as_str(), &stored.indexed(now)?.version)))
            .filter(|(_, version)| version.is_readable(store, caller))
            .collect()
    }
}

fn after_token<'a, T>(
    members: &'a BTreeMap<String, T>,
    request: &Request,
) -> impl Iterator<Item = (&'a String, &'a T)> + use<'a, T> {
    let token = request.parameter("pageToken").to_owned();
    members.range((Bound::Excluded(token), Bound::Unbounded))
}
