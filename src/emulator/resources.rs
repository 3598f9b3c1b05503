//! Create, get, list, patch and delete, as they are for every collection.

use serde_json::{Value, json};

use super::collections::{COLLECTIONS, Collection, Method};
use super::error::Refusal;
use super::operations::Effect;
use super::schema::in_version;
use super::{Answered, Reply, Request, World, mask, text};

/// The collections and singletons of a path, and whether it ends in a collection with no id.
fn levels(path: &str) -> (Vec<&str>, bool) {
    let mut words = path.split('/');
    let mut levels = Vec::new();
    while let Some(word) = words.next() {
        levels.push(word);
        if word.ends_with('s') && words.next().is_none() {
            return (levels, true);
        }
    }
    (levels, false)
}

/// The collection that a name, or a collection's path, ends in; `None` if it can't be where it is.
pub fn collection_of(path: &str) -> Option<&'static Collection> {
    let [.., parent, last] = levels(path).0[..] else {
        return None;
    };
    let well_formed = !path.split('/').any(str::is_empty);
    COLLECTIONS.iter().find(|collection| {
        well_formed && collection.name == last && collection.parents.contains(&parent)
    })
}

/// For a name that ends in an id.
pub fn parent_of(name: &str) -> &str {
    name.rsplitn(3, '/').nth(2).unwrap_or_default()
}

/// The data store that a target site or a sitemap is in.
pub fn website_of(path: &str) -> &str {
    path.split("/siteSearchEngine").next().unwrap_or_default()
}

impl World {
    pub(super) fn standard_method(&mut self, request: &Request, path: &str) -> Answered {
        let collection = collection_of(path).ok_or_else(Refusal::no_route)?;
        let method = match (request.method.as_str(), levels(path).1) {
            ("GET", true) => Method::List,
            ("POST", true) => Method::Create,
            ("GET", false) => Method::Get,
            ("PATCH", false) => Method::Update,
            ("DELETE", false) => Method::Delete,
            _ => return Err(Refusal::no_route()),
        };
        if !collection.methods.contains(&method) {
            return Err(Refusal::no_route());
        }
        if request.method != "GET" {
            self.count_write(collection, path)?;
        }
        self.with_automatic(path, |world| match method {
            Method::List => world.list(request, collection, path),
            Method::Create => world.create(request, collection, path),
            Method::Get => world.get(request, collection, path),
            Method::Update if collection.is_replaced => world.replace(request, collection, path),
            Method::Update => world.patch(request, collection, &world.unaliased(path)),
            Method::Delete => world.delete(request, collection, path),
        })
    }

    fn get(&self, request: &Request, collection: &Collection, path: &str) -> Answered {
        let found =
            self.existing(&self.unaliased(path))
                .map_err(|missing| match collection.message {
                    "Session" => Refusal::missing("Session", &request.path),
                    _ => missing,
                })?;
        Ok(Reply::Json(
            self.view(request, collection, found),
            Some(collection.message),
        ))
    }

    fn delete(
        &mut self,
        request: &Request,
        collection: &'static Collection,
        path: &str,
    ) -> Answered {
        self.check_delete(collection, self.existing(path)?, request)?;
        if collection.deletes_later {
            return Ok(self.start(collection, path, Effect::Delete, &request.version));
        }
        self.erase(collection, path);
        Ok(Reply::Json(json!({}), None))
    }

    /// Only a key's configuration can be made this way.
    fn replace(
        &mut self,
        request: &Request,
        collection: &'static Collection,
        name: &str,
    ) -> Answered {
        let mut resource = self.read_body(request, collection)?;
        resource["name"] = json!(name);
        if collection.message != "CmekConfig" {
            self.existing(name)?;
        }
        self.check(collection, &resource, Some(&[]))?;
        self.take_query(request, collection, &mut resource)?;
        self.fill(collection, &mut resource, false);
        if collection.updates_later {
            return Ok(self.start(
                collection,
                name,
                Effect::Replace(resource),
                &request.version,
            ));
        }
        Ok(self.stored(request, collection, name, resource))
    }

    fn check_parent(&self, path: &str) -> Result<(), Refusal> {
        let parent = website_of(path.rsplit_once('/').map_or("", |(parent, _)| parent));
        if collection_of(parent).is_some() {
            self.existing(parent).map(drop)
        } else {
            Ok(())
        }
    }

    fn list(&self, request: &Request, collection: &Collection, path: &str) -> Answered {
        self.check_parent(path)?;
        let (default, max) = collection.page_sizes;
        let asked = request
            .parameter("pageSize")
            .parse()
            .ok()
            .filter(|size| *size > 0)
            .unwrap_or(default);
        let size = if max == usize::MAX {
            max
        } else {
            asked.min(max).min(self.settings.max_page_size.max(1))
        };
        let filter = request
            .parameter("filter")
            .split_once('=')
            .map(|(field, value)| {
                (
                    super::schema::camel_case(field.trim()),
                    value.trim().trim_matches('"'),
                )
            });
        let visible = |name: &String| {
            !self.settings.list_own_agents_only
                || self
                    .creators
                    .get(name)
                    .is_none_or(|user| Some(user) == request.user.as_ref())
        };
        let fits = |resource: &Value| {
            filter
                .as_ref()
                .is_none_or(|(field, value)| resource[field] == *value)
        };
        let mut members: Vec<_> = self
            .members(path)
            .filter(|(name, resource)| visible(name) && fits(resource))
            .collect();
        let after = format!("{path}/{}", request.parameter("pageToken"));
        if request.parameter("orderBy") == "create_time desc" {
            members.sort_by_key(|(_, session)| std::cmp::Reverse(text(&session["startTime"])));
            members.drain(
                ..members
                    .iter()
                    .position(|(name, _)| **name == after)
                    .map_or(0, |last| last + 1),
            );
        } else {
            members.retain(|(name, _)| **name > after);
        }
        let mut members = members.into_iter();
        let page: Vec<_> = members.by_ref().take(size).collect();
        let mut reply = json!({});
        if let Some((last, _)) = page.last() {
            reply[collection.name] = page
                .iter()
                .map(|(_, resource)| self.view(request, collection, resource))
                .collect();
            if members.next().is_some() {
                reply["nextPageToken"] = json!(last[path.len() + 1..]);
            }
        }
        Ok(Reply::Json(reply, Some(collection.message)))
    }

    fn create(
        &mut self,
        request: &Request,
        collection: &'static Collection,
        path: &str,
    ) -> Answered {
        let mut resource = self.read_body(request, collection)?;
        self.check_parent(path)?;
        let id = match collection
            .id_parameter
            .map(|parameter| request.parameter(parameter))
        {
            None if collection.parents == ["siteSearchEngine"] => self.next_hex_id(),
            None => self.next_id(),
            Some("") if collection.message == "Session" => self.next_id(),
            Some(id)
                if id.len() <= 63
                    && id.starts_with(|c: char| c.is_ascii_alphanumeric())
                    && id
                        .chars()
                        .all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-' | '_')) =>
            {
                id.into()
            }
            Some(id) => {
                return Err(Refusal::invalid(format!(
                    "The id \"{id}\" must follow RFC 1034, in at most 63 lower-case characters."
                )));
            }
        };
        let name = format!("{path}/{id}");
        if self.resources.contains_key(&name) || self.is_being_created(&name) {
            return Err(Refusal::new(
                409,
                "ALREADY_EXISTS",
                format!("{} \"{name}\" already exists.", collection.message),
            ));
        }
        resource["name"] = json!(name);
        self.check(collection, &resource, None)?;
        self.take_query(request, collection, &mut resource)?;
        self.fill(collection, &mut resource, true);
        if collection.creates_later {
            return Ok(self.start(
                collection,
                &name,
                Effect::Create(resource),
                &request.version,
            ));
        }
        if collection.message == "Agent" {
            self.count_agent_create(&name)?;
            self.creators
                .extend(request.user.clone().map(|user| (name.clone(), user)));
            self.deploy(collection, &name, &mut resource);
        }
        Ok(self.stored(request, collection, &name, resource))
    }

    fn patch(
        &mut self,
        request: &Request,
        collection: &'static Collection,
        name: &str,
    ) -> Answered {
        let body = self.read_body(request, collection)?;
        if collection.message == "DataConnector" {
            return self.patch_connector(request, collection, name, &body);
        }
        let mut paths = mask::paths(
            &self.schema,
            collection.message,
            request.parameter("updateMask"),
            &request.version,
        )?;
        let old = self.existing(name)?;
        let immutable = |path: &String| self.is_immutable(collection, path);
        if let Some(path) = paths.iter().find(|path| immutable(path)) {
            return Err(Refusal::immutable(path));
        }
        if let Some(path) = paths
            .iter()
            .find(|path| path.starts_with("customerPolicy.") && !self.settings.policy_masks)
        {
            return Err(mask::unknown(path));
        }
        self.check_mask(collection, &paths, &body)?;
        let writable = self.schema.writable(collection.message);
        if paths.is_empty()
            && self.settings.empty_mask_updates_all
            && collection.message != "Authorization"
        {
            paths = writable
                .iter()
                .filter(|field| {
                    !immutable(field) && in_version(collection.message, field, &request.version)
                })
                .cloned()
                .collect();
        }
        let mut resource = old.clone();
        paths.retain(|path| {
            writable
                .iter()
                .any(|field| path.split('.').next() == Some(field))
        });
        paths
            .iter()
            .for_each(|path| mask::apply(&mut resource, &body, path));
        super::apps::check_store_change(request, old, &resource)?;
        self.check(collection, &resource, Some(&paths))?;
        self.fill(collection, &mut resource, false);
        if collection.updates_later {
            return Ok(self.start(
                collection,
                name,
                Effect::Patch(body, paths),
                &request.version,
            ));
        }
        Ok(self.stored(request, collection, name, resource))
    }

    pub(super) fn stored(
        &mut self,
        request: &Request,
        collection: &Collection,
        name: &str,
        resource: Value,
    ) -> Reply {
        self.store(collection, name, resource);
        let mut shown = self.shown(collection, &self.resources[name], &request.version);
        self.trim_reply_to_a_write(collection, &mut shown);
        Reply::Json(shown, Some(collection.message))
    }

    pub(super) fn read_body(
        &mut self,
        request: &Request,
        collection: &Collection,
    ) -> Result<Value, Refusal> {
        let mut body = self
            .schema
            .read(collection.message, request.json()?, &request.version)?;
        if self.settings.rewrite_project_ids {
            self.number_projects(&mut body);
        }
        Ok(body)
    }

    /// A few kinds of name are known to keep the project's id.
    fn number_projects(&mut self, value: &mut Value) {
        match value {
            Value::String(name)
                if name.starts_with("projects/")
                    && ![
                        "/templates/",
                        "/documentProcessingConfig",
                        "/cryptoKeys/",
                        " ",
                    ]
                    .iter()
                    .any(|part| name.contains(part)) =>
            {
                *name = self.numbered(name)
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.number_projects(item)),
            Value::Object(fields) => {
                for (key, mut value) in std::mem::take(fields) {
                    self.number_projects(&mut value);
                    fields.insert(self.numbered(&key), value);
                }
            }
            _ => {}
        }
    }

    fn view(&self, request: &Request, collection: &Collection, resource: &Value) -> Value {
        let mut shown = self.shown(collection, resource, &request.version);
        if request.parameter("includeAnswerDetails") != "true" {
            for turn in shown
                .get_mut("turns")
                .and_then(Value::as_array_mut)
                .into_iter()
                .flatten()
                .filter_map(Value::as_object_mut)
            {
                turn.retain(|field, _| !field.starts_with("detailed"));
            }
        }
        shown
    }
}
