//! The resources in a Terraform or OpenTofu state, and the blocks that make it forget them.
//!
//! A state holds secrets, so only names and a few plain switches are taken from it. The values are read from Google.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::FoundResource;
use crate::google::{Client, Error};
use crate::model::api::Condition;
use crate::model::api::spec::DEFAULT_COLLECTION;
use crate::model::count::{MAX_VALUES, count_values};
use crate::model::json::{items, text};
use crate::model::kinds;
use crate::model::resource::name::is_project;
use crate::model::resource::{Kind, Live, ResourceName, policy};
use crate::model::resource::{Members, seats};
use crate::model::text::camel_case;

const OUR_TYPES: [&str; 2] = ["google_discovery_engine_", "google_model_armor_template"];

/// The instances of each `resource` block, by its address without any `count` or `for_each` key.
pub struct TerraformState(BTreeMap<String, Vec<Instance>>);

struct Instance {
    r#type: String,
    attributes: Value,
}

#[derive(Default)]
pub struct Migration {
    pub found: Vec<FoundResource>,
    /// The blocks of which every instance is exported.
    moved: Vec<String>,
    pub notes: Vec<String>,
    pub is_incomplete: bool,
}

enum NotMoved {
    Stays(&'static str),
    Failed(Condition),
}

impl From<Error> for NotMoved {
    fn from(error: Error) -> Self {
        Self::Failed(error.into())
    }
}

/// `module.a["x"].b.c[0]` gives `module.a.b.c`. `None` unless all that is left is safe to print.
fn without_keys(address: &str) -> Option<String> {
    static KEYS: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
        regex::Regex::new(r#"\[(\d+|"(\\.|[^"\\])*")\]"#).expect("a valid pattern")
    });
    let plain = KEYS.replace_all(address, "");
    let is_safe = |c: char| c.is_alphanumeric() || "_-.".contains(c);
    plain.chars().all(is_safe).then(|| plain.into())
}

impl TerraformState {
    /// Takes a state file, or the output of `show -json`.
    pub fn read(content: &str) -> Result<Self, String> {
        // serde's own message could quote a secret.
        let not_json = |error: serde_json::Error| {
            let line = error.line();
            format!("is not JSON at line {line}; give a state file, or the output of show -json")
        };
        if count_values(content).map_err(not_json)? > MAX_VALUES {
            return Err(format!(
                "is over the limit of {MAX_VALUES} keys and values; give a state with fewer resources"
            ));
        }
        let whole: Value = serde_json::from_str(content).map_err(not_json)?;
        let mut state = Self(BTreeMap::new());
        if whole["version"] == 4 {
            for resource in items(&whole["resources"]) {
                let parts = ["module", "type", "name"].map(|part| resource[part].as_str());
                let address = Vec::from_iter(parts.into_iter().flatten()).join(".");
                for instance in items(&resource["instances"]) {
                    if instance["deposed"].is_null() {
                        state.add(&address, resource, &instance["attributes"]);
                    }
                }
            }
        } else if whole["format_version"].is_string() && whole.get("planned_values").is_none() {
            state.add_module(&whole["values"]["root_module"]);
        } else {
            return Err("is no state of version 4; give the output of state pull, or of show -json with no plan".into());
        }
        Ok(state)
    }

    #[cfg(any(test, feature = "fuzz"))]
    pub fn addresses(&self) -> impl Iterator<Item = &String> {
        self.0.keys()
    }

    fn add_module(&mut self, module: &Value) {
        for resource in items(&module["resources"]) {
            if resource["deposed_key"].is_null() {
                self.add(text(&resource["address"]), resource, &resource["values"]);
            }
        }
        for child in items(&module["child_modules"]) {
            self.add_module(child);
        }
    }

    fn add(&mut self, address: &str, resource: &Value, attributes: &Value) {
        if let Some(address) = without_keys(address).filter(|_| resource["mode"] == "managed") {
            let instance = Instance {
                r#type: text(&resource["type"]).into(),
                attributes: attributes.clone(),
            };
            self.0.entry(address).or_default().push(instance);
        }
    }

    /// A block moves whole or not at all, since `removed` can't name one instance.
    pub async fn migrate(&self, google: &Client) -> Migration {
        let mut migration = Migration::default();
        let mut others = 0;
        for (address, instances) in &self.0 {
            let is_its_type = |prefix: &&str| instances[0].r#type.starts_with(prefix);
            if !OUR_TYPES.iter().any(is_its_type) {
                others += 1;
                continue;
            }
            let reads = instances.iter().map(|instance| instance.read(google));
            match futures::future::try_join_all(reads).await {
                Ok(found) => {
                    for found in found.into_iter().flatten() {
                        migration.add(found);
                    }
                    migration.moved.push(address.clone());
                }
                Err(NotMoved::Stays(why)) => migration
                    .notes
                    .push(format!("{address} stays in Terraform: {why}")),
                Err(NotMoved::Failed(condition)) => {
                    migration.is_incomplete = true;
                    migration.notes.push(format!(
                        "{address} stays in Terraform, as it can't be read: {condition}"
                    ));
                }
            }
        }
        if others > 0 {
            migration.notes.push(format!(
                "Resource blocks of other products that stay in Terraform: {others}."
            ));
        }
        migration
    }
}

impl Migration {
    /// Several Terraform resources may give the same role, or seats of the same subscription.
    fn add(&mut self, found: FoundResource) {
        let is_the_same = |other: &&mut FoundResource| other.identity() == found.identity();
        let Some(other) = self.found.iter_mut().find(is_the_same) else {
            return self.found.push(found);
        };
        if let Some(field) = found.kind.members().map(Members::field)
            && let Value::Array(members) = &mut other.live.fields[field]
        {
            let mut new = items(&found.live.fields[field]).to_vec();
            new.retain(|member| !members.contains(member));
            members.extend(new);
        }
    }

    pub fn removed_blocks(&self) -> String {
        let block = |address| {
            format!(
                "\nremoved {{\n  from = {address}\n\n  lifecycle {{\n    destroy = false\n  }}\n}}\n"
            )
        };
        let blocks: String = self.moved.iter().map(block).collect();
        format!(
            "# Terraform forgets these resources, and leaves them in Google. Delete their resource blocks.\n{blocks}"
        )
    }
}

impl Instance {
    fn text(&self, attribute: &str) -> &str {
        text(&self.attributes[attribute])
    }

    fn project<'a>(&'a self, name: &'a ResourceName) -> &'a str {
        Some(self.text("project"))
            .filter(|it| is_project(it))
            .unwrap_or(name.project())
    }

    async fn read(&self, google: &Client) -> Result<Vec<FoundResource>, NotMoved> {
        if self.r#type.contains("_iam_") {
            return self.grants();
        }
        if self.r#type.ends_with("_document_import") {
            let found =
                super::terraform_import::read(&self.attributes, |it| self.project(it).into());
            return Ok(vec![found.ok_or(NotMoved::Stays(
                "deop imports only into the default branch",
            ))?]);
        }
        if self.r#type.ends_with("_user_license") {
            return self.seat();
        }
        let kind_and_name = |attribute| {
            let mut name: ResourceName = self.text(attribute).parse().ok()?;
            // Its id is only that of a location.
            if self.r#type.ends_with("_project_provision") {
                name = kinds::provisions().address.name(&name, "").ok()?;
            }
            Some((kinds::of_collection(name.collection())?, name))
        };
        let (kind, name) = kind_and_name("id")
            .or(kind_and_name("name"))
            .ok_or(NotMoved::Stays("deop has no kind for it"))?;
        let mut live = None;
        if let Some(request) = kind.read_request(&name, None) {
            live = Some(google.get(&request).await?);
        } else if let Some(listing) = kind.listing(&kind.address.parent_of(&name)) {
            let listed = google.list(&listing).await?;
            live = listed.into_iter().find(|live| live.name.id() == name.id());
        }
        let live = live.ok_or(NotMoved::Stays("Google doesn't have it"))?;
        let mut found = FoundResource::new(live, self.project(&name))
            .ok_or(NotMoved::Stays("deop has no kind for it"))?;
        found.known = self.plain_switches(found.kind);
        Ok(vec![found])
    }

    /// The top-level fields that Google doesn't show, and that hold no secret.
    fn plain_switches(&self, kind: &Kind) -> Map<String, Value> {
        let attributes = crate::model::json::entries(&self.attributes)
            .map(|(name, value)| (camel_case(name), value.clone()));
        let is_taken = |(field, value): &(String, Value)| {
            let schema = kind.spec().member(field);
            let is_hidden = schema.is_some_and(|it| it.rules.write_only && !it.holds_secret());
            is_hidden && (*value == true || !text(value).is_empty())
        };
        attributes.filter(is_taken).collect()
    }

    fn grants(&self) -> Result<Vec<FoundResource>, NotMoved> {
        let kind = kinds::ALL.iter().find(|kind| kind.is_iam_binding());
        let kind = kind.expect("there is a kind for grants");
        let owner = self.policy_owner();
        let owner = owner.ok_or(NotMoved::Stays("the state doesn't say whose policy it is"))?;
        let policy = serde_json::from_str(self.text("policy_data")).unwrap_or_else(|_| {
    let one = self.attributes.get("member").map(|member| json!([member]));
    let members = one.unwrap_or_else(|| self.attributes["members"].clone());
    json!({"bindings": [{"role": self.text("role"), "members": members, "condition": self.attributes["condition"][0]}]})
});
        let bindings = policy::bindings(kind, &owner, &policy);
        if bindings.iter().any(|it| it.fields["isConditional"] == true) {
            let why = "deop doesn't manage bindings with a condition";
            return Err(NotMoved::Stays(why));
        }
        let found = |live: Live| FoundResource {
            kind,
            live,
            project: self.project(&owner).into(),
            known: Map::new(),
        };
        Ok(bindings.into_iter().map(found).collect())
    }

    fn seat(&self) -> Result<Vec<FoundResource>, NotMoved> {
        let kind = kinds::ALL.iter().find(|kind| kind.gives_seats());
        let kind = kind.expect("there is a kind for seats");
        let config = self.text("license_config").parse::<ResourceName>();
        let why = "it keeps a user without a seat, and deop manages only those who have one";
        let config = config.map_err(|_| NotMoved::Stays(why))?;
        let store = config.parent().child("userStores", seats::USER_STORE);
        let store = store.expect("the id is valid");
        let all = json!({self.text("user_principal"): config.id()});
        let found = seats::assignments(kind, &store, &all).into_iter();
        let found = found.filter_map(|live| FoundResource::new(live, self.project(&config)));
        Ok(found.collect())
    }

    /// The engine or data store whose IAM policy it is. The attribute for its id may hold its whole name.
    fn policy_owner(&self) -> Option<ResourceName> {
        let (collection, id) = match self.text("engine_id") {
            "" => ("dataStores", self.text("data_store_id")),
            engine => ("engines", engine),
        };
        if id.contains('/') {
            return id.parse().ok();
        }
        let within = self.attributes["collection_id"].as_str();
        let root = ResourceName::root(self.text("project"), self.text("location")).ok()?;
        let parent = root.child("collections", within.unwrap_or(DEFAULT_COLLECTION));
        parent.ok()?.child(collection, id).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_loses_its_keys_and_is_refused_if_it_could_break_out_of_a_block() {
        assert_eq!(
            without_keys(r#"module.a["x].\"y"].b.c[0]"#).as_deref(),
            Some("module.a.b.c")
        );
        assert_eq!(without_keys("a.b }\nresource"), None);
    }
}
