//! The entries of an identity mapping store.

use serde_json::json;

use super::error::Refusal;
use super::{Answered, Reply, Request, World, list};

/// Where a store keeps them. No read of the store shows it.
pub const ENTRIES: &str = "identityMappingEntries";

impl World {
    pub(super) fn identity_mappings(&mut self, request: &Request, name: &str) -> Answered {
        let mut store = self.existing(name)?.clone();
        let mut entries = list(&store[ENTRIES]).to_vec();
        let body = request.json()?;
        let sent = list(&body["inlineSource"][ENTRIES]);
        match (request.method.as_str(), request.verb.as_deref()) {
            ("GET", Some("listIdentityMappings")) if entries.is_empty() => {
                return Ok(Reply::Json(json!({}), None));
            }
            ("GET", Some("listIdentityMappings")) => {
                return Ok(Reply::Json(json!({ENTRIES: entries}), None));
            }
            ("POST", Some("importIdentityMappings")) => {
                entries.retain(|entry| !sent.contains(entry));
                entries.extend_from_slice(sent);
            }
            ("POST", Some("purgeIdentityMappings")) => {
                let purges_all = body["filter"] == "*" && body["force"] == true;
                entries.retain(|entry| !purges_all && !sent.contains(entry));
            }
            _ => return Err(Refusal::no_route()),
        }
        store[ENTRIES] = entries.into();
        self.resources.insert(name.into(), store);
        let operation = format!("{name}/operations/{}", self.next_id());
        Ok(Reply::Json(json!({"name": operation, "done": true}), None))
    }
}
