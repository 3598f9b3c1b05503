//! The resources in a Terraform or OpenTofu state, and the blocks that make it forget them.
//!
//! A state holds secrets, so only names and a few plain switches are taken from it. The values are read from Google.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::FoundResource;
use crate::google::{Client, Error};
use crate::model::api::condition::Condition;
use crate::model::api::spec::DEFAULT_COLLECTION;
use crate::model::count::{MAX_VALUES, count_values};
use crate::model::json::{items, text};
use crate::model::kinds;
use crate::model::resource::kind::Kind;
use crate::model::resource::live::Live;
use crate::model::resource::name::{ResourceName, is_project};
use crate::model::resource::policy;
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
    plain
        .chars()
        .all(|c| c.is_alphanumeric() || "_-.".contains(c))
        .then(|| plain.into())
}

impl TerraformState {
    /// Takes a state file, or the output of `show -json`.
    pub fn read(content: &str) -> Result<Self, String> {
        // serde's own message could quote a secret.
        let not_json = |error: serde_json::Error| {
            format!(
                "is not JSON at line {}; give a state file, or the output of show -json",
                error.line()
            )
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
                let parts = [&resource["module"], &resource["type"], &resource["name"]];
                let address = parts
                    .iter()
                    .filter_map(|part| part.as_str())
                    .collect::<Vec<_>>()
                    .join(".");
                let current = items(&resource["instances"])
                    .iter()
                    .filter(|it| it["deposed"].is_null());
                current.for_each(|instance| state.add(&address, resource, &instance["attributes"]));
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
        for resource in items(&module["resources"])
            .iter()
            .filter(|it| it["deposed_key"].is_null())
        {
            self.add(text(&resource["address"]), resource, &resource["values"]);
        }
        items(&module["child_modules"])
            .iter()
            .for_each(|child| self.add_module(child));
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
            if !OUR_TYPES
                .iter()
                .any(|prefix| instances[0].r#type.starts_with(prefix))
            {
                others += 1;
                continue;
            }
            let reads = instances.iter().map(|instance| instance.read(google));
            match futures::future::try_join_all(reads).await {
                Ok(found) => {
                    found
                        .into_iter()
                        .flatten()
                        .for_each(|found| migration.add(found));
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
    /// Several Terraform resources may give members the same role.
    fn add(&mut self, found: FoundResource) {
        let is_the_same = |other: &&mut FoundResource| other.identity() == found.identity();
        let Some(other) = self.found.iter_mut().find(is_the_same) else {
            return self.found.push(found);
        };
        if let Some(members) = other
            .live
            .fields
            .get_mut("members")
            .and_then(Value::as_array_mut)
        {
            let new: Vec<_> = items(&found.live.fields["members"])
                .iter()
                .filter(|it| !members.contains(it))
                .cloned()
                .collect();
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
        let names = ["id", "name"]
            .into_iter()
            .filter_map(|attribute| self.text(attribute).parse::<ResourceName>().ok());
        let mut known =
            names.filter_map(|name| Some((kinds::of_collection(name.collection())?, name)));
        let (kind, name) = known.next().ok_or(NotMoved::Stays(
            "deop doesn't manage document imports, user licences or the provisioning of a project",
        ))?;
        let live = match (
            kind.read_request(&name, None),
            kind.listing(&kind.address.parent_of(&name)),
        ) {
            (Some(request), _) => Some(google.get(&request).await?),
            (None, Some(listing)) => google
                .list(&listing)
                .await?
                .into_iter()
                .find(|live| live.name.id() == name.id()),
            (None, None) => None,
        };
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
            let is_hidden = kind
                .spec()
                .member(field)
                .is_some_and(|schema| schema.rules.write_only && !schema.holds_secret());
            is_hidden && (*value == true || !text(value).is_empty())
        };
        attributes.filter(is_taken).collect()
    }

    fn grants(&self) -> Result<Vec<FoundResource>, NotMoved> {
        let kind = kinds::ALL
            .iter()
            .find(|kind| kind.is_iam_binding())
            .expect("there is a kind for grants");
        let owner = self
            .policy_owner()
            .ok_or(NotMoved::Stays("the state doesn't say whose policy it is"))?;
        let policy = match serde_json::from_str::<Value>(self.text("policy_data")) {
            Ok(policy) => policy,
            Err(_) => {
                let one = self.attributes.get("member").map(|member| json!([member]));
                let members = one.unwrap_or_else(|| self.attributes["members"].clone());
                json!({"bindings": [{"role": self.text("role"), "members": members, "condition": self.attributes["condition"][0]}]})
            }
        };
        let bindings = policy::bindings(kind, &owner, &policy);
        if bindings
            .iter()
            .any(|live| live.fields["isConditional"] == true)
        {
            return Err(NotMoved::Stays(
                "deop doesn't manage bindings with a condition",
            ));
        }
        let found = |live: Live| FoundResource {
            kind,
            live,
            project: self.project(&owner).into(),
            known: Map::new(),
        };
        Ok(bindings.into_iter().map(found).collect())
    }

    /// The attribute with its id may hold its whole name.
    fn policy_owner(&self) -> Option<ResourceName> {
        let places = [("engines", "engine_id"), ("dataStores", "data_store_id")];
        let (collection, id) = places
            .into_iter()
            .map(|(it, attribute)| (it, self.text(attribute)))
            .find(|(_, id)| !id.is_empty())?;
        if id.contains('/') {
            return id.parse().ok();
        }
        let within = self.attributes["collection_id"]
            .as_str()
            .unwrap_or(DEFAULT_COLLECTION);
        let root = ResourceName::root(self.text("project"), self.text("location")).ok()?;
        root.child("collections", within)
            .ok()?
            .child(collection, id)
            .ok()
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
