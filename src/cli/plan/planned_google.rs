//! Google as it would be after the planned writes. Reads are real and made once; writes are only remembered.

use std::cell::{Cell, RefCell};
use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::read_ahead::ReadAhead;
use crate::google::{Client, Error};
use crate::model::json::text;
use crate::model::kinds;
use crate::model::resource::grant::read_policy;
use crate::model::resource::{Code, MemberChange, Read, seats};
use crate::model::resource::{Kind, Listing, Live, Request, ResourceName, policy};
use crate::reconcile::lifecycle::{Intent, Write};

/// The placeholder for an id that Google has yet to pick. A dot and a number follow it, which users never see.
pub const UNKNOWN_ID: &str = "known-after-create";

/// A planned IAM policy or list of users is stored whole, as a child of its resource with this name.
const WHOLE: &str = "memberList";

pub struct PlannedGoogle<'a> {
    pub client: &'a Client,
    pub read_ahead: ReadAhead,
    resources: Cache<Request, Live>,
    lists: Cache<Listing, Vec<Live>>,
    policies: Cache<Request, Value>,
    /// The first read in a collection adds an empty entry. The second lists the collection, which saves later reads.
    members: RefCell<HashMap<Listing, Rc<OnceCell<Members>>>>,
    /// The planned writes, oldest first, keyed by resource name without the project.
    versions: RefCell<BTreeMap<String, Vec<Version>>>,
    unknown_ids: Cell<usize>,
}

/// A resource after one planned write; `None` if the write deletes it.
type Version = (ResourceName, Option<Live>);

/// The resources of one collection, by id.
type Members = HashMap<String, Live>;
type Cache<Question, Answer> = RefCell<HashMap<Question, Result<Answer, Error>>>;

async fn cached<Q: Clone + Eq + std::hash::Hash, A: Clone>(
    cache: &Cache<Q, A>,
    question: &Q,
    ask: impl Future<Output = Result<A, Error>>,
) -> Result<A, Error> {
    if let Some(known) = cache.borrow().get(question) {
        return known.clone();
    }
    let answer = ask.await;
    let mut cache = cache.borrow_mut();
    cache.entry(question.clone()).or_insert(answer).clone()
}

pub fn not_found() -> Error {
    Error::from_status(&json!({"code": 404, "status": "NOT_FOUND"}))
}

impl<'a> PlannedGoogle<'a> {
    pub fn new(client: &'a Client, concurrency: usize) -> Self {
        Self {
            client,
            read_ahead: ReadAhead::new(client, concurrency),
            resources: Cache::default(),
            lists: Cache::default(),
            policies: Cache::default(),
            members: RefCell::default(),
            versions: RefCell::default(),
            unknown_ids: Cell::new(0),
        }
    }

    /// The resource after the planned writes: `None` if there are none, and `Some(None)` if it is deleted.
    pub fn planned(&self, name: &ResourceName) -> Option<Option<Live>> {
        let versions = self.versions.borrow();
        let at = |name: &ResourceName| {
            let mut newest_first = versions.get(name.local_path())?.iter().rev();
            let same =
                |it: &ResourceName| self.client.projects().same(it.project(), name.project());
            let (_, live) = newest_first.find(|(other, _)| same(other) != Some(false))?;
            Some(live.clone())
        };
        if name.ancestors().any(|above| at(&above) == Some(None)) {
            return Some(None);
        }
        at(name)
    }

    /// The resources that the plan creates or changes.
    pub fn planned_resources(&self) -> Vec<(&'static Kind, Live)> {
        let versions = self.versions.borrow();
        let mut seen = HashSet::new();
        versions
            .values()
            .flatten()
            .filter_map(|(name, _)| self.planned(name).flatten())
            .filter(|live| seen.insert(live.name.clone()))
            .filter_map(|live| Some((kinds::of_resource(&live)?, live)))
            .collect()
    }

    /// Whether Google has answered this read with a resource.
    pub fn has_read(&self, request: &Request) -> bool {
        matches!(self.resources.borrow().get(request), Some(Ok(_)))
    }

    pub fn is_deleted(&self, name: &ResourceName) -> bool {
        self.planned(name) == Some(None)
    }

    pub async fn get(&self, request: &Request) -> Result<Live, Error> {
        let name = request.subject();
        if let Some(planned) = self.planned_reply(request) {
            return planned;
        }
        let read = self.get_unplanned(request).await;
        let read = read.map_err(|error| self.once_provisioned(request, error));
        match (read, name) {
            (Err(error), Some(name)) if error.is_not_found() => Live::read(
                request,
                self.made_with_a_planned_parent(&name).ok_or(error)?,
            ),
            (read, _) => read,
        }
    }

    /// `None` if the plan has not touched what the read is about.
    fn planned_reply(&self, request: &Request) -> Option<Result<Live, Error>> {
        let name = request.subject()?;
        let read = request.stands_for.as_ref().map(|it| it.read);
        if !matches!(read, Some(Read::Policy | Read::Seats)) {
            return Some(self.planned(&name)?.ok_or_else(not_found));
        }
        let whole = self.planned(&name.parent().singleton(WHOLE).ok()?)?;
        let whole = whole.ok_or_else(not_found);
        Some(whole.and_then(|mut whole| Live::read(request, whole.fields[WHOLE].take())))
    }

    /// Reads the resource as it is now, without the planned writes.
    pub async fn get_unplanned(&self, request: &Request) -> Result<Live, Error> {
        let read = async {
            match self.read_from_a_list(request).await {
                Some(live) => Ok(live),
                // Absence from a list is no proof of absence.
                None => self.read_ahead.get(request).await,
            }
        };
        cached(&self.resources, request, read).await
    }

    async fn read_from_a_list(&self, request: &Request) -> Option<Live> {
        let name = request.subject()?;
        let listing = kinds::of_collection(name.collection())?.listing_in_place_of(request)?;
        let members = match self.members.borrow_mut().entry(listing.clone()) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(first) => {
                first.insert(Rc::default());
                return None;
            }
        };
        let list = async || {
            let members = self.client.list(&listing).await.unwrap_or_default();
            let by_id = |live: Live| (live.name.id().to_owned(), live);
            members.into_iter().map(by_id).collect()
        };
        members.get_or_init(list).await.get(name.id()).cloned()
    }

    /// Whether the plan writes to a resource of this collection at or below a name, in a project that may be its own.
    fn writes_to(&self, collection: &str, project: &str, below: &str) -> bool {
        let versions = self.versions.borrow();
        let paths = versions.range(below.to_owned()..);
        let mut all = paths
            .take_while(|(path, _)| path.starts_with(below))
            .flat_map(|(_, all)| all);
        all.any(|(name, live)| {
            live.is_some()
                && name.collection() == collection
                && self.client.projects().same(name.project(), project) != Some(false)
        })
    }

    /// Whether the project is new, and the plan provisions it.
    pub fn provisions(&self, project: &str) -> bool {
        let is_new = |(asked, reply): (&Request, &Result<Live, Error>)| {
            asked
                .stands_for
                .as_ref()
                .is_some_and(|it| it.read == Read::Project)
                && self.client.projects().same(&asked.project, project) != Some(false)
                && reply.as_ref().is_err_and(Error::is_not_found)
        };
        self.writes_to(kinds::provisions().address.collection(), project, "")
            && self.resources.borrow().iter().any(is_new)
    }

    /// A new project refuses to be read, and is empty once it is provisioned.
    fn once_provisioned(&self, request: &Request, error: Error) -> Error {
        match error.is(Code::FailedPrecondition) && self.provisions(&request.project) {
            true => not_found(),
            false => error,
        }
    }

    /// The fields of a resource that Google will make by itself.
    fn made_with_a_planned_parent(&self, name: &ResourceName) -> Option<Value> {
        let kind = kinds::of_collection(name.collection())?;
        let mut made = json!({"name": name.to_string()});
        if let Some(store) = name.ancestor("userStores") {
            let location = format!("{}/", store.parent().local_path());
            // A list of seats has no name.
            let made = if kind.gives_seats() { json!({}) } else { made };
            return self
                .writes_to("engines", name.project(), &location)
                .then_some(made);
        }
        if name.parent().collection() == "locations" {
            let is_made = kind.is_automatic(name, &Value::Null) && self.provisions(name.project());
            return is_made.then_some(made);
        }
        let parent = self.planned(&name.parent())??.fields;
        let solution_type = &parent["solutionType"];
        let is_skipped = kind.automatic.unless.is_some_and(|it| parent[it] == true);
        if is_skipped || !kind.is_automatic(name, solution_type) {
            return None;
        }
        if kind.spec().member("solutionType").is_some() && !solution_type.is_null() {
            made["solutionType"] = solution_type.clone();
        }
        Some(made)
    }

    pub async fn list(&self, listing: &Listing) -> Result<Vec<Live>, Error> {
        let request = &listing.first_page;
        let (parent, collection) = request.path.rsplit_once('/').unwrap_or_default();
        let parent: ResourceName = parent.parse().map_err(|_| not_found())?;
        let collection = collection.split(':').next().unwrap_or_default();
        let is_planned =
            self.planned(&parent).is_some() || self.planned(&parent.parent()).is_some();
        let listed = cached(&self.lists, listing, self.client.list(listing)).await;
        let is_empty = || is_planned || self.provisions(parent.project());
        let mut members = match listed.map_err(|error| self.once_provisioned(request, error)) {
            Err(error) if error.is_not_found() && is_empty() => Vec::new(),
            listed => listed?,
        };
        members.retain(|live| self.planned(&live.name).is_none());
        let prefix = format!("{}/{collection}/", parent.local_path());
        let versions = self.versions.borrow();
        let below = versions
            .range(prefix.clone()..)
            .map_while(|(path, _)| path.strip_prefix(&prefix));
        let names = below.filter_map(|id| parent.child(collection, id).ok());
        members.extend(names.filter_map(|name| self.planned(&name).flatten()));
        Ok(members)
    }

    /// Every operation is reported as not found, so that the plan relies on reading the resource.
    pub async fn fetch(&self, request: &Request) -> Result<Value, Error> {
        if request.path.contains("/operations/") {
            return Err(not_found());
        }
        cached(&self.policies, request, self.client.json(request)).await
    }

    /// Records a write, and returns what Google would answer. `read` is the resource as the reconcile last read it.
    pub fn write(&self, kind: &Kind, write: &Write, read: Option<&Live>) -> Result<Value, Error> {
        let request = &write.request;
        let mut body = request.body.clone().unwrap_or_default();
        let target = request.path.parse::<ResourceName>();
        match (&write.intent, target) {
            (Intent::Create(creation), _) => {
                for (field, text) in &request.query {
                    if kind.spec().member(field).is_some() {
                        body[field] = text.parse().map_or(json!(text), Value::Bool);
                    }
                }
                let name = creation
                    .name
                    .clone()
                    .or_else(|| self.unknown_name(kind, &creation.parent));
                return Ok(self.create(kind, name.ok_or_else(not_found)?, body));
            }
            (Intent::Update(update), _) if kind.gives_seats() => {
                self.put_seats(kind, read.ok_or_else(not_found)?, &update.patch.members);
            }
            (Intent::Update(_), _) if kind.is_iam_binding() => {
                self.put_policy(kind, read.ok_or_else(not_found)?, body);
            }
            (Intent::Update(update), _) => {
                let before = read.ok_or_else(not_found)?;
                let after = update.patch.applied_to(kind, &before.fields);
                self.put(before.name.clone(), Some(after));
            }
            (Intent::Detach(after), _) => self.put(after.name.clone(), Some(after.fields.clone())),
            (Intent::Import(_), _) => {}
            (Intent::Delete, Ok(name)) => self.put(name, None),
            _ => {
                let mut policies = self.policies.borrow_mut();
                policies.insert(read_policy(&request.project), Ok(body["policy"].take()));
            }
        }
        Ok(json!({}))
    }

    /// Stores the whole policy, which each IamGrant reads, and the one role's binding, which guardrails inspect.
    fn put_policy(&self, kind: &Kind, grant: &Live, body: Value) {
        let resource = grant.name.parent();
        let role = text(&grant.fields["role"]);
        if let Some(name) = policy::grant_name(kind, &resource, role) {
            let mut bindings = policy::bindings(kind, &resource, &body["policy"]).into_iter();
            let binding = bindings.find(|binding| binding.name == name);
            self.put(name, binding.map(|binding| binding.fields));
        }
        self.put_whole(&resource, body["policy"].clone());
    }

    /// As `put_policy`, for the users of a user store.
    fn put_seats(&self, kind: &Kind, assignment: &Live, change: &MemberChange) {
        let (store, all) = (assignment.name.parent(), seats::after(assignment, change));
        for live in seats::assignments(kind, &store, &all) {
            self.put(live.name, Some(live.fields));
        }
        self.put_whole(&store, all);
    }

    fn put_whole(&self, holder: &ResourceName, whole: Value) {
        let name = holder.singleton(WHOLE).expect("the word is a singleton's");
        self.put(name, Some(json!({WHOLE: whole})));
    }

    fn unknown_name(&self, kind: &Kind, parent: &ResourceName) -> Option<ResourceName> {
        let count = self.unknown_ids.replace(self.unknown_ids.get() + 1);
        let id = format!("{UNKNOWN_ID}.{count}");
        kind.address.name(parent, &id).ok()
    }

    fn create(&self, kind: &Kind, name: ResourceName, mut body: Value) -> Value {
        if let Some(predict) = kind.predict {
            predict(&name, &mut body);
        }
        if let Some(implied) = kind.implies.and_then(|implies| implies(&body))
            && let Ok(child) = name.child(implied.collection, implied.id)
        {
            self.put(child, Some(implied.resource));
        }
        let reply = json!({"name": name.to_string()});
        self.put(name, Some(body));
        reply
    }

    pub fn put(&self, name: ResourceName, fields: Option<Value>) {
        let live = fields.map(|mut fields| {
            fields["name"] = json!(name.to_string());
            let name = name.clone();
            Live { name, fields }
        });
        let mut versions = self.versions.borrow_mut();
        let of_path = versions.entry(name.local_path().into()).or_default();
        of_path.push((name, live));
    }
}
