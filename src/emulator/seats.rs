//! The seats of a user store. Each user has a row, which only a batch can write and only a list can read.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::error::Refusal;
use super::resources::parent_of;
use super::schema::camel_case;
use super::{Answered, Reply, Request, World, list, text};

/// The default and the most.
const PAGE_SIZES: (usize, usize) = (100, 1000);
const STATE: &str = "licenseAssignmentState";

/// Google keeps an email address in lower case, and any other principal as it is.
fn principal(row: &Value) -> String {
    match text(&row["userPrincipal"]) {
        federated if federated.contains("://") => federated.into(),
        email => email.to_lowercase(),
    }
}

fn row_name(store: &str, principal: &str) -> String {
    let id = utf8_percent_encode(principal, NON_ALPHANUMERIC);
    format!("{store}/userLicenses/{id}")
}

/// The fields that a batch writes. No mask means all.
fn is_masked(batch: &Value, field: &str) -> bool {
    let mask = text(&batch["inlineSource"]["updateMask"]);
    mask.is_empty() || mask.split(',').any(|path| camel_case(path) == field)
}

impl World {
    fn check_user_store(&self, store: &str) -> Result<(), Refusal> {
        match self.automatic(store) {
            Some(_) => Ok(()),
            None => Err(Refusal::missing("UserStore", store)),
        }
    }

    fn seats_used(&self, store: &str, config: &str) -> usize {
        let rows = self.members(&format!("{store}/userLicenses"));
        rows.filter(|(_, row)| row["licenseConfig"] == config)
            .count()
    }

    pub(super) fn list_seats(&self, request: &Request, path: &str) -> Answered {
        self.check_user_store(path.trim_end_matches("/userLicenses"))?;
        let asked = request.parameter("pageSize").parse().ok();
        let size = asked.filter(|size| *size > 0).unwrap_or(PAGE_SIZES.0);
        let size = size.min(PAGE_SIZES.1).min(self.settings.max_page_size);
        let fits = |row: &Value| match request.parameter("filter").split_once('=') {
            Some((field, value)) => {
                let name = camel_case(field.trim_end_matches('!').trim());
                (row[name] == value.trim().trim_matches('"')) != field.ends_with('!')
            }
            None => true,
        };
        let after = format!("{path}/{}", request.parameter("pageToken"));
        let mut rows = self
            .members(path)
            .filter(|(name, row)| **name > after && fits(row));
        let page: Vec<_> = rows.by_ref().take(size.max(1)).collect();
        let mut reply = json!({});
        if let Some((last, _)) = page.last() {
            reply["userLicenses"] = page.iter().map(|(_, row)| (*row).clone()).collect();
            if rows.next().is_some() {
                reply["nextPageToken"] = json!(last[path.len() + 1..]);
            }
        }
        Ok(Reply::Json(reply, Some("UserLicense")))
    }

    pub(super) fn update_seats(&mut self, request: &Request, store: &str) -> Answered {
        self.check_user_store(store)?;
        let batch = request.json()?;
        self.schema
            .read("BatchUpdateUserLicensesRequest", batch, &request.version)?;
        let rows = list(&batch["inlineSource"]["userLicenses"]);
        if rows.is_empty() || rows.iter().any(|row| principal(row).is_empty()) {
            return Err(Refusal::invalid(
                "Each of at least one user license must have a user_principal.",
            ));
        }
        if self.is_being_worked_on(store) {
            let message = "Another batch update of this user store is in progress.";
            return Err(Refusal::new(409, "ABORTED", message));
        }
        self.check_pools(store, batch)?;
        let operation = format!(
            "{store}/operations/batch-update-user-licenses-{}",
            self.next_id()
        );
        Ok(self.start_job(operation, store, Self::write_seats, batch.clone()))
    }

    /// A seat counts even if its user has it already, and the batch's own revocations free none.
    fn check_pools(&self, store: &str, batch: &Value) -> Result<(), Refusal> {
        let names_the_config = !text(&batch["inlineSource"]["updateMask"]).is_empty()
            && is_masked(batch, "licenseConfig");
        let mut wanted = std::collections::BTreeMap::<_, usize>::new();
        for row in list(&batch["inlineSource"]["userLicenses"]) {
            let old = self.resources.get(&row_name(store, &principal(row)));
            let held = old.and_then(|old| old["licenseConfig"].as_str());
            let held = held.filter(|_| names_the_config && self.settings.revocation_needs_a_seat);
            let given = row["licenseConfig"].as_str().filter(|it| !it.is_empty());
            if let Some(config) = given.or(held) {
                *wanted.entry(config).or_default() += 1;
            }
        }
        for (config, count) in wanted {
            if parent_of(config) != parent_of(store) {
                return Err(Refusal::invalid(format!(
                    "License config {config} must have the project number and location of the user store."
                )));
            }
            let licence = self.existing(config)?;
            if licence["state"]
                .as_str()
                .unwrap_or(self.licence_state(licence))
                == "EXPIRED"
            {
                return Err(Refusal::precondition(format!(
                    "License config {config} is expired."
                )));
            }
            let total = text(&licence["licenseCount"]).parse().unwrap_or(0);
            if self.seats_used(store, config) + count > total {
                return Err(Refusal::invalid(format!(
                    "Subscription reaches the limit of {total} licenses for license config {config}."
                )));
            }
        }
        Ok(())
    }

    /// Returns what the finished operation says. It has no error, however many rows failed.
    fn write_seats(&mut self, store: &str, batch: &Value) -> Value {
        let (mut written, mut errors) = (Vec::new(), Vec::new());
        for sent in list(&batch["inlineSource"]["userLicenses"]) {
            let principal = principal(sent);
            if self.settings.failing_users.contains(&principal) {
                let message = format!("The user {principal} was not found.");
                errors.push(json!({"code": 3, "message": message}));
                continue;
            }
            let name = row_name(store, &principal);
            let row = self.row_after(self.resources.get(&name), sent, batch);
            if row[STATE] == "NO_LICENSE" && batch["deleteUnassignedUserLicenses"] == true {
                self.resources.remove(&name);
            } else {
                self.resources.insert(name, row.clone());
            }
            written.push(row);
        }
        let mut result = json!({"metadata": {}, "response": {}});
        for (count, field, rows) in [
            ("successCount", "userLicenses", written),
            ("failureCount", "errorSamples", errors),
        ] {
            if !rows.is_empty() {
                result["metadata"][count] = json!(rows.len().to_string());
                result["response"][field] = rows.into();
            }
        }
        result
    }

    fn row_after(&self, old: Option<&Value>, sent: &Value, batch: &Value) -> Value {
        let old = old.unwrap_or(&Value::Null);
        let latest = |field| match is_masked(batch, field) {
            true => text(&sent[field]),
            false => text(&old[field]),
        };
        let state = match (latest(STATE), latest("licenseConfig")) {
            ("BLOCKED", _) if is_masked(batch, STATE) => "BLOCKED",
            ("NO_LICENSE", _) if is_masked(batch, STATE) => "NO_LICENSE",
            (_, "") => "NO_LICENSE",
            _ => "ASSIGNED",
        };
        let now = json!(self.now());
        let created = old.get("createTime").unwrap_or(&now);
        let mut row = json!({"userPrincipal": principal(sent), STATE: state, "createTime": created, "updateTime": now});
        if state == "ASSIGNED" {
            row["licenseConfig"] = json!(latest("licenseConfig"));
        }
        row
    }
}
